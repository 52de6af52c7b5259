import logging
from typing import Annotated, Unpack

from typer import Argument, Option

from honspark.core.verdicts import DISCLAIMER
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import exit_if_incomplete, print_rows
from honspark.settings import SettingOverrides

logger = logging.getLogger(__name__)


_FINDING_COLUMNS = ("site", "criterion", "verdict", "score", "reason", "evidence_url", "evidence_text", "reviewer")
_SITE_COLUMNS = ("trust", "pages", "coverage", "language", "run_id", "report")
_CHECKLIST_COLUMNS = ("checklist", "checklist_version", "rating")


@options.add_setting_options(
    *options.CRAWL_SETTINGS, "path_sites", "warehouse", *options.ENGINE_SETTINGS, "model", "checklist"
)
@options.skip_pandas_import()
def check(
    sites: Annotated[list[str], Argument(metavar="URL...", help="Addresses, or files that list them.")],
    run_id: options.RunIdOption = None,
    report: Annotated[bool, Option(help="Write an HTML report on each site.")] = True,
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Crawl a site, and print which criteria it meets, with the proof."""
    from honspark import api
    from honspark.interfaces.cli.verdicts import print_verdicts

    assessment = api.check(sites, run_id=run_id, report=report, **overrides)
    if output == "table":
        print_verdicts(assessment.sites, assessment.checklists)
    else:
        rows = (
            vars(result) | vars(finding) | {"run_id": assessment.run_id}
            for result in assessment.sites
            for finding in result.findings.values()
        )
        print_rows(rows, _FINDING_COLUMNS + _SITE_COLUMNS + _CHECKLIST_COLUMNS, output)
        logger.info(DISCLAIMER)
    exit_if_incomplete(assessment.summary, "Once that is fixed, run the check again.")
