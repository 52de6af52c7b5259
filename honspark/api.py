"""The commands as Python functions. Keyword arguments beyond those named are settings, such as `warehouse=`.

Each function imports what it needs, so that `query` does not wait for the crawler and the model to load.
"""

import os
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Unpack

from honspark.core.terminal import show_progress
from honspark.core.verdicts import Coverage
from honspark.errors import UsageError
from honspark.settings import PathArgument, PathArguments, SettingOverrides, load_settings, normalize_paths

if TYPE_CHECKING:
    import pyarrow as pa

    from honspark.apps.check import Assessment
    from honspark.apps.screen import ScreeningSummary
    from honspark.interfaces.report.audit import Audit
    from honspark.pipeline.job import Summary
    from honspark.warehouse import Warehouse
    from honspark.warehouse.export import ExportedView
    from honspark.warehouse.pruning import PrunedItem
    from honspark.warehouse.sql import Parameters


def check(
    sites: PathArguments, *, run_id: str | None = None, report: bool = True, **settings: Unpack[SettingOverrides]
) -> Assessment:
    """Crawl and judge `sites`, given as URLs or as files that list them, and write a report on each."""
    from honspark.storage.site_lists import collect_seeds

    resolved = load_settings(**settings)
    seeds = collect_seeds(_require_paths(sites, "site"))

    from honspark.apps.check import assess_sites
    from honspark.apps.known_sites import assign_known_sites
    from honspark.interfaces.report import write_site_reports
    from honspark.warehouse import Warehouse

    seeds = assign_known_sites(Warehouse(resolved.warehouse), seeds, resolved.path_sites)
    with show_progress("Pages fetched") as advance:
        assessment = assess_sites(seeds, resolved, trusted=True, run_id=run_id, on_page=lambda site, url: advance(1))
    if not report:
        return assessment
    names = [result.site for result in assessment.sites]
    paths = write_site_reports(Warehouse(resolved.warehouse), names, run_id=assessment.run_id)
    reported = [replace(result, report=path) for result, path in zip(assessment.sites, paths, strict=True)]
    return replace(assessment, sites=reported)


def audit(
    urls: PathArguments | None = None,
    *,
    by: str | None = None,
    out: PathArguments | None = None,
    archives: PathArguments | None = None,
    coverage: Coverage | str | None = None,
    url_column: str | None = None,
    run_id: str | None = None,
    report: bool = True,
    **settings: Unpack[SettingOverrides],
) -> Audit:
    """Judge each page of `urls`, a sheet or a list of addresses, live or in `archives`. A dead page does not raise.

    The setting `checklist` names the checklists, by default `honcode`. `by` is a column whose groups are compared.
    """
    from honspark.apps.audit.inputs import resolve_inputs, validate_columns
    from honspark.apps.audit.job import run_audit
    from honspark.checklists.files import load_checklists
    from honspark.interfaces.report.audit import validate_output_path

    resolved, arguments = load_settings(**settings), [] if urls is None else _require_paths(urls, "address")
    checklists = load_checklists(resolved.checklist or "honcode")
    sheet, inputs = resolve_inputs(arguments, url_column)
    inputs += _require_paths(archives, "archive") if archives else []
    paths = [validate_output_path(path) for path in _require_paths(out, "file")] if out else []
    if any(path.exists() and os.path.exists(name) and path.samefile(name) for path in paths for name in arguments):  # noqa: PTH110
        raise UsageError("--out would overwrite the input sheet. Name another file.")
    validate_columns(sheet, checklists, by)
    run_id = run_audit(
        sheet, checklists, resolved, trusted=True, archives=inputs, coverage=_parse_coverage(coverage), run_id=run_id
    )
    return read_audit(run_id, by=by, out=paths, report=report, **settings)


def read_audit(
    run_id: str,
    *,
    by: str | None = None,
    out: PathArguments | None = None,
    report: bool = False,
    **settings: Unpack[SettingOverrides],
) -> Audit:
    """Return the stored audit `run_id`, with its reviewers' answers, and write it to the files `out`."""
    from honspark.apps.audit.results import AuditResults
    from honspark.interfaces.report.audit import Audit

    warehouse = _open_existing_warehouse(settings)
    result = Audit(AuditResults.from_warehouse(warehouse, run_id), by)
    for path in _require_paths(out, "file") if out else ():
        result.write_file(path)
    if report and warehouse.store.is_local:
        result.store_report()
    return result


def score(
    archives: PathArguments,
    *,
    run_id: str | None = None,
    coverage: Coverage | str | None = None,
    registry: PathArguments | None = None,
    **settings: Unpack[SettingOverrides],
) -> Summary:
    """Score `archives` into the warehouse. Unreadable input does not raise: check `complete` in the result."""
    resolved, parsed_coverage = load_settings(**settings), _parse_coverage(coverage)

    from honspark.pipeline.job import score_archives

    inputs = _require_paths(archives, "archive")
    return score_archives(
        inputs, resolved, run_id=run_id, coverage=parsed_coverage, sites=_read_registry_sites(registry)
    )


def screen_archives(
    archives: PathArguments,
    *,
    run_id: str | None = None,
    coverage: Coverage | str | None = None,
    registry: PathArguments | None = None,
    confirm: int = 0,
    **settings: Unpack[SettingOverrides],
) -> ScreeningSummary:
    """Rank the health sites that are not in `registry`, and crawl the best `confirm`. See `current_candidates`."""
    resolved, parsed_coverage = load_settings(**settings), _parse_coverage(coverage)
    from honspark.apps import screen

    inputs = _require_paths(archives, "archive")
    return screen.screen_archives(
        inputs,
        resolved,
        registry=_read_registry_sites(registry),
        confirm=confirm,
        coverage=parsed_coverage,
        run_id=run_id,
    )


def query(sql: str, parameters: Parameters = (), **settings: Unpack[SettingOverrides]) -> pa.Table:
    """Run one SELECT on the committed runs. Parameters are written `?` or `$name`."""
    return _open_existing_warehouse(settings).query(sql, parameters)


def export(directory: PathArgument, **settings: Unpack[SettingOverrides]) -> list[ExportedView]:
    """Write every view as Parquet in `directory`/VIEW/, with the DDL for Spark SQL and Trino."""
    from honspark.warehouse.export import export_views

    return export_views(_open_existing_warehouse(settings).store, directory)


def prune(
    older_than_days: float, *, keep: int = 1, dry_run: bool = False, **settings: Unpack[SettingOverrides]
) -> list[PrunedItem]:
    """Delete old runs and crawls, except those still referenced and the newest `keep` runs of each command."""
    from honspark.warehouse.pruning import prune_warehouse

    if not 0 <= older_than_days <= 36_500 or keep < 0:
        raise UsageError("The age must be from 0 to 36,500 days, and the number of runs to keep 0 or more.")
    warehouse = _open_existing_warehouse(settings)
    return prune_warehouse(warehouse, timedelta(days=older_than_days), keep, dry_run)


def _open_existing_warehouse(settings: SettingOverrides) -> Warehouse:
    from honspark.warehouse import Warehouse

    return Warehouse(load_settings(**settings).warehouse).require_existing()


def _parse_coverage(value: Coverage | str | None) -> Coverage | None:
    if value is not None and value not in list(Coverage):
        raise UsageError(f"The coverage must be one of {', '.join(Coverage)}, not {value!r}.")
    return Coverage(value) if value else None


def _read_registry_sites(registry: PathArguments | None) -> list[str]:
    """Return the site names in `registry`: one file, or a list of files and URLs."""
    from honspark.storage.site_lists import collect_seeds, read_sites

    if not registry:
        return []
    if isinstance(registry, str | os.PathLike):
        return [seed.site for seed in read_sites(os.fspath(registry))]
    return [seed.site for seed in collect_seeds(_require_paths(registry, "site"))]


def _require_paths(paths: PathArguments, noun: str) -> list[str]:
    if not (normalized := normalize_paths(paths)):
        raise UsageError(f"Name at least one {noun}.")
    return normalized
