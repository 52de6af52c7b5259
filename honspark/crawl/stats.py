"""Records the outcome of each link of a site, and derives the coverage and its reason."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from honspark.core.verdicts import Coverage, GapScope, are_articles_unread
from honspark.crawl.failures import FailureCause, FetchFailure
from honspark.crawl.links import Link, LinkTier
from honspark.crawl.pages import FetchedPage
from honspark.crawl.results import FetchError, FetchOutcome
from honspark.pipeline.extract.availability import Availability
from honspark.pipeline.extract.policy_links import PolicyKind

MAX_CONSECUTIVE_FAILURES = 5
MAX_CONSECUTIVE_REFUSALS = 20  # fewer indicate a members' area, and this many a ban
TRAP_SKIP_REASON = "in a trap"
# Ordinary on a healthy site, so they are counted and are no errors.
_SKIP_CAUSES = {
    FailureCause.ROBOTS: "forbidden by robots.txt",
    FailureCause.PRIVATE: "at a private address",
    FailureCause.NOT_FOUND: "not found",
    FailureCause.REFUSED: "refused",
    FailureCause.NOT_A_PAGE: "neither HTML nor PDF",
    FailureCause.OFF_SITE: "redirected to another site",
}
_SKIPPED_PAGES = {
    Availability.LOGIN_WALL: "behind a login",
    Availability.CONSENT_WALL: "behind a consent wall",
    Availability.BLANK: "without text",
    Availability.NO_TEXT: "without text",
}
_BLOCKING_PAGES = (Availability.SHELL, Availability.CONSENT_WALL, Availability.LOGIN_WALL)
_NOT_FOUND_CAUSES = (FailureCause.NOT_FOUND, FailureCause.OFF_SITE)


class CrawlStats:
    def __init__(self) -> None:
        self.pages = 0
        self.unchanged = 0
        self.errors: list[FetchError] = []
        self.skipped: Counter[str] = Counter()
        self.outcomes: dict[str, FetchOutcome] = {}  # by page key
        self._problems: dict[str, str] = {}  # by page key: why the page is missing or incomplete
        self.gaps: dict[GapScope, str] | None = None  # set by `determine_coverage`
        self._interstitial_count = 0
        self._first_interstitial: tuple[Coverage, str] | None = None
        self._incomplete_pages: list[tuple[Link, str]] = []  # with the kinds of policy that they may hold
        self._article_problems: Counter[str] = Counter()
        self._read_article_count = 0
        self._has_read_policy = False
        self._failure_streak = 0
        self._refusal_streak = 0

    @property
    def should_abort(self) -> bool:
        return self._failure_streak >= MAX_CONSECUTIVE_FAILURES or self._refusal_streak >= MAX_CONSECUTIVE_REFUSALS

    def record_fetch(self, link: Link, page: FetchedPage | None) -> None:
        """Record that `link` was fetched. `page` is None if it led to a page that was already stored."""
        self.outcomes[link.key] = FetchOutcome.FETCHED
        if page is None:
            return
        self.pages += 1
        self.unchanged += page.response.original is not None and page.rendering is None
        if page.availability.problem and page.availability is not Availability.NOT_FOUND:
            self._interstitial_count += 1
            self._first_interstitial = self._first_interstitial or _describe_unavailable_site(page)
        if not (reason := page.incomplete_reason):
            self._failure_streak = self._refusal_streak = 0
            self._read_article_count += link.is_article and not page.availability.problem
            self._has_read_policy |= bool(link.kinds) and not page.availability.problem
        elif page.availability is Availability.PARTLY_SCRIPT_FILLED and link.depth:
            self._incomplete_pages.append((replace(link, kinds=link.kinds | PolicyKind.LEGAL), reason))
        else:
            self.record_missed_link(link, reason)
            if page.title_kinds & ~link.kinds:
                self._incomplete_pages.append((replace(link, kinds=page.title_kinds), reason))
            if link.tier is LinkTier.OTHER and page.availability in _SKIPPED_PAGES and not page.response.truncated:
                self.skipped[_SKIPPED_PAGES[page.availability]] += 1
            else:
                is_failure = page.availability.problem or page.response.truncated
                self._count_error(link, reason, counts_against_site=bool(is_failure))

    def record_failure(self, link: Link, failure: FetchFailure, is_inside: bool) -> None:
        if failure.cause in _NOT_FOUND_CAUSES:
            self.outcomes[link.key] = FetchOutcome.GONE
        else:
            is_article = link.is_article and failure.cause not in (FailureCause.NOT_A_PAGE, FailureCause.PRIVATE)
            self.record_missed_link(replace(link, is_article=is_article), failure.reason)
        self._refusal_streak += failure.cause is FailureCause.REFUSED
        is_refusal_error = failure.cause is FailureCause.REFUSED and (link.kinds or self.should_abort)
        if failure.cause in _SKIP_CAUSES and not is_refusal_error:
            self.skipped[_SKIP_CAUSES[failure.cause]] += 1
        else:
            self._count_error(link, failure.reason, counts_against_site=is_inside)

    def determine_coverage(self, essential: Iterable[Link], limit: str | None) -> tuple[Coverage, str]:
        """Return the coverage and its reason. `limit` describes the limit that ended the crawl, if one did."""
        if self._first_interstitial and self._interstitial_count == self.pages:
            return self._first_interstitial
        self.gaps = self._find_gaps(essential, limit)
        if self.gaps:
            return Coverage.PARTIAL, next(iter(self.gaps.values()))
        if limit:
            return Coverage.CAPPED, f"stopped at {limit}, after every likely policy page"
        skip_counts = ", ".join(f"{count} {reason}" for reason, count in self.skipped.most_common())
        suffix = f" (links left out: {skip_counts})" if skip_counts else ""
        return Coverage.COMPLETE, f"fetched every reachable page{suffix}"

    def record_missed_link(self, link: Link, reason: str) -> None:
        self.outcomes[link.key] = FetchOutcome.FAILED
        self._problems[link.key] = reason
        if link.is_article:
            self._article_problems[reason] += 1

    def _find_gaps(self, essential: Iterable[Link], limit: str | None) -> dict[GapScope, str]:
        """Return why each part of the site was not read, the most important first."""
        gaps: dict[GapScope, str] = {}
        # Unless a policy page was read, the links to the policies may be on the pages that failed.
        failed_scope = GapScope.ARTICLES if self._has_read_policy else GapScope.SITE
        if self.should_abort:
            gaps[failed_scope] = f"gave up after too many failures in a row: {self.errors[-1].reason}"
        missed: list[tuple[Link, str]] = []
        for link in essential:
            if link.key in self._problems:
                missed.append((link, f"{link.url} could not be read: {self._problems[link.key]}"))
            elif link.key not in self.outcomes:
                missed.append(
                    (link, f"stopped at {limit or 'repeated failures'}, before the likely policy page {link.url}")
                )
        missed += [(link, f"{link.url} could not be read: {reason}") for link, reason in self._incomplete_pages]
        for link, reason in missed:
            for scope in [GapScope[str(kind.name)] for kind in PolicyKind(link.kinds)] or [GapScope.SITE]:
                gaps.setdefault(scope, reason)
        unread_count = self._article_problems.total()
        if are_articles_unread(self._read_article_count, unread_count):
            reason, total = self._article_problems.most_common(1)[0][0], self._read_article_count + unread_count
            scope = failed_scope if unread_count > self.pages else GapScope.ARTICLES
            gaps.setdefault(scope, f"{unread_count} of {total} content pages could not be read: {reason}")
        return gaps

    def _count_error(self, link: Link, reason: str, counts_against_site: bool = True) -> None:
        self.errors.append(FetchError(link.url, reason))
        self._failure_streak += counts_against_site


def _describe_unavailable_site(home: FetchedPage) -> tuple[Coverage, str]:
    """Return the coverage and the reason of a site that shows only interstitials like `home`."""
    coverage = Coverage.BLOCKED if home.availability in _BLOCKING_PAGES else Coverage.UNREACHABLE
    return coverage, re.sub(r"^it\b", "the site", home.incomplete_reason or "")
