"""Verdict and coverage values."""

from enum import StrEnum
from typing import Any

DISCLAIMER = "honspark measures what a site discloses, not whether its medicine is right. This is not a certificate."


class Verdict(StrEnum):
    MET = "met"
    NOT_MET = "not_met"
    NOT_APPLICABLE = "not_applicable"
    UNKNOWN = "unknown"


class Coverage(StrEnum):
    """How much of a site was seen, from most to least. What was not seen is `unknown`, never `not_met`."""

    COMPLETE = "complete"  # every reachable page
    CAPPED = "capped"  # stopped at the page budget, after every likely policy page
    UNSTATED = "unstated"  # somebody else's archive: the site's own links tell what is missing
    PARTIAL = "partial"  # a likely policy page, or too many other pages, could not be read
    SAMPLED = "sampled"  # a web-wide crawl
    BLOCKED = "blocked"  # robots.txt, a bot challenge or a refusal
    MOVED = "moved"  # the home page leads to another domain
    UNREACHABLE = "unreachable"

    @property
    def is_unavailable(self) -> bool:
        return self in (Coverage.BLOCKED, Coverage.MOVED, Coverage.UNREACHABLE)


class GapScope(StrEnum):
    """A part of a site that was not read. It makes only the criteria that it could meet `unknown`."""

    SITE = "site"
    ARTICLES = "articles"  # the pages that are no policy pages
    PRIVACY = "privacy"
    ABOUT = "about"
    LEGAL = "legal"
    CONTACT = "contact"
    EDITORIAL = "editorial"


def are_articles_unread(read_count: Any, unread_count: Any) -> Any:
    """Return whether a quarter or more of a site's articles are unread. The counts are integers, or arrays of them."""
    return (unread_count > 0) & (3 * unread_count >= read_count)
