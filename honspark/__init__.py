"""Tells whether health websites disclose what the HONcode asks of them, and shows the proof."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from honspark.api import audit, check, export, prune, query, read_audit, score, screen_archives
    from honspark.apps.check import Assessment, Finding, SiteResult
    from honspark.apps.search import build_index, open_index
    from honspark.apps.watch import Round, watch_registry
    from honspark.apps.wiki import grade_article, grade_articles, store_grades
    from honspark.core.verdicts import Coverage, Verdict
    from honspark.errors import HonsparkError, UsageError
    from honspark.interfaces.report import write_run_report, write_site_report
    from honspark.interfaces.report.audit import Audit
    from honspark.interfaces.report.documents import write_compliance_report, write_letter
    from honspark.pipeline.job import Summary
    from honspark.pipeline.read import read_page
    from honspark.warehouse import Warehouse

__version__ = "0.1.0"

__all__ = [
    "Assessment",
    "Audit",
    "Coverage",
    "Finding",
    "HonsparkError",
    "Round",
    "SiteResult",
    "Summary",
    "UsageError",
    "Verdict",
    "Warehouse",
    "audit",
    "build_index",
    "check",
    "export",
    "grade_article",
    "grade_articles",
    "open_index",
    "prune",
    "query",
    "read_audit",
    "read_page",
    "score",
    "screen_archives",
    "store_grades",
    "watch_registry",
    "write_compliance_report",
    "write_letter",
    "write_run_report",
    "write_site_report",
]

_LAZY_EXPORTS = {
    "api": ("audit", "read_audit", "check", "export", "prune", "query", "score", "screen_archives"),
    "pipeline.read": ("read_page",),
    "apps.check": ("Assessment", "Finding", "SiteResult"),
    "core.verdicts": ("Coverage", "Verdict"),
    "errors": ("HonsparkError", "UsageError"),
    "interfaces.report": ("write_run_report", "write_site_report"),
    "interfaces.report.audit": ("Audit",),
    "interfaces.report.documents": ("write_compliance_report", "write_letter"),
    "pipeline.job": ("Summary",),
    "apps.search": ("build_index", "open_index"),
    "warehouse": ("Warehouse",),
    "apps.watch": ("Round", "watch_registry"),
    "apps.wiki": ("grade_article", "grade_articles", "store_grades"),
}

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

    def __getattr__(name: str) -> object:
        """Import a public name on first use, so that `honspark --help` and Spark's workers start quickly."""
        for module, names in _LAZY_EXPORTS.items():
            if name in names:
                import_module(f"{__name__}.core.logging").configure_fallback_logging()
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
