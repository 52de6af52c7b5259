"""The reasons for which a criterion without evidence is `unknown` rather than `not_met`.

A reason is a struct of `code` and `text`, which become the columns `reason_code` and `reason`.
"""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from honspark.checklists import Criterion
from honspark.core.verdicts import Coverage, GapScope, are_articles_unread
from honspark.pipeline.extract.policy_links import PolicyKind
from honspark.pipeline.judge.aggregates import PAGE_PROBLEMS, SiteAggregates, convert_to_numpy

_DEFAULT_CODE = "unread_pages"
_COVERAGE_REASONS = {
    Coverage.PARTIAL: "a likely policy page could not be fetched",
    Coverage.SAMPLED: "a web-wide crawl holds only a sample of the site",
    Coverage.BLOCKED: "the site does not admit the crawler",
    Coverage.MOVED: "the site has moved to another domain",
    Coverage.UNREACHABLE: "the site could not be reached",
}
_PROBLEM_REASONS = {
    "challenge": "the site answers with a bot challenge",
    "parked": "the domain is parked or for sale",
    "javascript_shell": "the site shows nothing without JavaScript",
    "consent_wall": "the site is behind a consent wall",
    "login_wall": "the site is behind a login",
    "maintenance": "the site shows a maintenance notice or a default server page",
    "empty": "the site's pages are blank",
    "error_page": "the site answers only with error pages",
    "unreadable": "the site's pages could not be parsed",
}
# Pages of these kinds may hold any disclosure that is made once for the site.
_GENERAL_POLICY_SCOPES = (GapScope.LEGAL, GapScope.EDITORIAL, GapScope.ABOUT)


@dataclass(frozen=True)
class UnknownReasons:
    """For each site, why a part of it was not read, or null."""

    sites: SiteAggregates
    coverage: pa.Array
    by_scope: dict[GapScope, pa.Array]

    @classmethod
    def from_sites(cls, sites: SiteAggregates, coverage: pa.Array, coverage_reason: pa.Array) -> Self:
        """Take the gaps from the crawler's record, which knows the links and the failed requests, or from the pages."""
        records = sites.rows["coverage_gaps"].take(sites.find_coverage_rows()).combine_chunks()
        gaps = [json.loads(record) for record in records.to_pylist() if record]
        indices = pa.array(
            np.cumsum(convert_to_numpy(records.is_valid())) - 1, mask=convert_to_numpy(records.is_null())
        )
        by_scope = {}
        for scope in GapScope:
            stated = pa.array([gap.get(scope) for gap in gaps], pa.string()).take(indices)
            texts = pc.if_else(records.is_valid(), stated, _find_unread_pages(sites, scope))
            by_scope[scope] = pc.coalesce(_attach_codes(texts, _DEFAULT_CODE), _find_unsupported_policies(sites, scope))
        # A partial crawl that names its gaps leaves the other criteria decidable.
        is_itemized = pc.and_(records.is_valid(), pc.equal(coverage, Coverage.PARTIAL.value))
        problems = _find_page_problems(sites)
        by_coverage = _get_coverage_reasons(coverage, coverage_reason, problems)
        stated = pc.if_else(is_itemized, by_scope[GapScope.SITE], by_coverage)
        by_scope[GapScope.SITE] = pc.coalesce(stated, problems, _find_site_problems(sites))
        return cls(sites, coverage, by_scope)

    def get_for_criterion(self, criterion: Criterion) -> pa.Array:
        """Return for each site the reason why `criterion` cannot be `not_met`, or null."""
        other_scopes = _GENERAL_POLICY_SCOPES if criterion.scope == "site" else (GapScope.ARTICLES,)
        scopes = [GapScope.SITE, *map(GapScope, criterion.policy_pages), *other_scopes]
        return pc.coalesce(*(self.by_scope[scope] for scope in scopes), self._find_absent_pages(criterion))

    def _find_absent_pages(self, criterion: Criterion) -> pa.Array:
        """Return a reason for each site of unstated coverage whose links show that `criterion` was not seen."""
        linked, seen = self.sites.get_total("links_policy"), self.sites.get_total("is_policy")
        if criterion.scope == "site":
            kinds = sum(PolicyKind[kind.upper()].value for kind in set(criterion.policy_pages))
            is_absent = linked & ~seen & kinds > 0
            reason = "the site links to a policy page that is not in the archive"
        else:
            is_absent = (linked > 0) & (linked & seen == 0) & (self.sites.get_total("valid") < 5)
            reason = "the archive holds too few of the site's pages"
        return select_reason(is_absent & convert_to_numpy(pc.equal(self.coverage, Coverage.UNSTATED.value)), reason)


def _get_coverage_reasons(coverage: pa.Array, coverage_reason: pa.Array, problems: pa.Array) -> pa.Array:
    """Return the reason that follows from `coverage`. That of an unavailable site takes the code of its `problems`."""
    stated = pc.take(pa.array(_COVERAGE_REASONS.values()), pc.index_in(coverage, pa.array(list(_COVERAGE_REASONS))))
    details = pc.if_else(pc.equal(coverage_reason, ""), None, coverage_reason)
    is_unavailable = pc.is_in(coverage, pa.array([Coverage.BLOCKED, Coverage.UNREACHABLE]))
    codes = pc.coalesce(pc.if_else(is_unavailable, pc.struct_field(problems, "code"), None), coverage)
    return _attach_codes(pc.coalesce(pc.binary_join_element_wise(stated, details, ": "), stated), codes)


def _find_page_problems(sites: SiteAggregates) -> pa.Array:
    """Return a reason for each site whose pages mostly have one of `PAGE_PROBLEMS`."""
    valid_count = sites.get_total("valid")
    # One stray shell or challenge does not count, nor do any number of error or login pages beside real ones.
    limits = dict.fromkeys(PAGE_PROBLEMS, valid_count)
    limits |= dict.fromkeys(["error_page", "login_wall", "empty"], valid_count << 20)
    return pc.coalesce(
        *(select_reason(sites.get_total(name) > limit, _PROBLEM_REASONS[name], name) for name, limit in limits.items())
    )


def _find_site_problems(sites: SiteAggregates) -> pa.Array:
    valid_count, untruncated_count, fully_read_count = map(sites.get_total, ("valid", "untruncated", "fully_read"))
    is_unsupported = sites.is_unsupported_language()
    return pc.coalesce(
        select_reason(valid_count == 0, "no page could be read"),
        select_reason(is_unsupported, "the site is in a language that the model does not know", "language"),
        select_reason(untruncated_count * 2 < valid_count, "the archive holds only the start of most pages"),
        select_reason(fully_read_count == 0, "no page shows its content, but only a notice, a frame or a script"),
    )


def _find_unread_pages(sites: SiteAggregates, scope: GapScope) -> pa.Array:
    """Return the text of a reason for each site whose stored pages of `scope` do not show their content."""
    if scope is GapScope.SITE:
        return pa.nulls(len(sites.starts), pa.string())
    kind = PolicyKind[scope.name].value if scope is not GapScope.ARTICLES else 0
    rows = sites.rows.select(["url", "unread_reason"]).take(sites.find_unread_rows(kind)).combine_chunks()
    reasons = pc.binary_join_element_wise(rows["url"], rows["unread_reason"], " could not be read: ").combine_chunks()
    if kind:
        is_gap = sites.get_total("unread_kinds") & kind > 0
    else:
        is_gap = are_articles_unread(sites.get_total("read_articles"), sites.get_total("unread_articles"))
    return pc.if_else(pa.array(is_gap), reasons, None)


def _find_unsupported_policies(sites: SiteAggregates, scope: GapScope) -> pa.Array:
    """Return a reason for each site whose policy pages of `scope` are all in languages that the model does not know."""
    kind = PolicyKind[scope.name].value if scope.name in PolicyKind.__members__ else 0
    is_gap = sites.get_total("unsupported_kinds") & ~sites.get_total("supported_kinds") & kind > 0
    return select_reason(is_gap, f"the {scope} page is in a language that the model does not know", "language")


def select_reason(mask: np.ndarray, text: str, code: str = _DEFAULT_CODE) -> pa.Array:
    """Return the reason for each site in `mask`, and null for the others."""
    return _attach_codes(pc.if_else(pa.array(mask), text, pa.scalar(None, pa.string())), code)


def _attach_codes(texts: pa.Array, codes: pa.Array | str) -> pa.Array:
    return pc.if_else(texts.is_valid(), pc.make_struct(codes, texts, field_names=["code", "text"]), None)
