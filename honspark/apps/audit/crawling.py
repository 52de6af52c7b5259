"""Fetch the listed pages, with the policy pages of their sites."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from honspark.apps.audit.sheet import parse_page_address
from honspark.core.terminal import show_progress
from honspark.crawl import CrawlResult, CrawlTask, crawl_sites
from honspark.settings import Settings
from honspark.sites import Seed, get_hostname

type ProgressCallback = Callable[[int, int], None]  # receives the number of finished sites, and of all


def crawl_pages(
    pages: Sequence[Seed],
    directory: Path,
    settings: Settings,
    trusted: bool,
    on_progress: ProgressCallback | None = None,
) -> list[str]:
    """Write a WARC for each site of `pages` under `directory`, and return their paths.

    A page that redirects to another site is fetched again in a second round, with the policy pages of that site.
    """
    trusted_hosts = {get_hostname(page.site) for page in pages} if trusted else set()

    def crawl_tasks(tasks: Sequence[CrawlTask], output_directory: Path) -> list[CrawlResult]:
        finished_counts = iter(range(1, len(tasks) + 1))
        with show_progress("Sites fetched", len(tasks)) as advance:

            def report_site(_: CrawlResult) -> None:
                advance(1)
                if on_progress:
                    on_progress(next(finished_counts), len(tasks))

            tasks = [replace(task, trusted=get_hostname(task.seed.site) in trusted_hosts) for task in tasks]
            return crawl_sites(tasks, output_directory, settings, on_site=report_site) if tasks else []

    results = crawl_tasks(_group_by_site(pages), directory)
    outcomes = [outcome for result in results for outcome in result.listed.values()]
    targets = [parse_page_address(outcome.final_url or "") for outcome in outcomes if outcome.is_on_other_site]
    tasks = [replace(task, is_redirect_target=True) for task in _group_by_site(filter(None, targets))]
    return [str(result.path) for result in results + crawl_tasks(tasks, directory / "redirected")]


def _group_by_site(pages: Iterable[Seed]) -> list[CrawlTask]:
    pages_by_site: dict[str, list[Seed]] = defaultdict(list)
    for page in dict.fromkeys(pages):
        pages_by_site[page.site].append(page)
    return [CrawlTask(listed[0], listed=tuple(listed)) for listed in pages_by_site.values()]
