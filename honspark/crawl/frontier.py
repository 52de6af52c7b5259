"""The crawl frontier: a priority queue of links, with policy pages first."""

import heapq
from collections import Counter
from itertools import chain, count
from urllib.parse import quote

from honspark.core.urls import (
    compute_loose_key,
    compute_page_key,
    get_fragment_route,
    get_origin,
    resolve_url,
    split_host,
    strip_session_parameters,
)
from honspark.crawl.documents import HtmlDocument, LinkCache
from honspark.crawl.history import PreviousCrawl
from honspark.crawl.links import Link, LinkTier, compute_url_pattern
from honspark.crawl.ranking import compute_link_priority, is_section_link, is_site_map, is_worth_fetching
from honspark.crawl.scope import CrawlScope
from honspark.crawl.script_links import find_policy_controls
from honspark.pipeline.extract.consent import is_consent_label
from honspark.pipeline.extract.policy_links import PolicyKind, classify_policy_link, normalize_words

MAX_POLICY_PAGES_PER_KIND = 4  # a site in twenty languages has twenty privacy pages
MAX_QUEUED_LINKS = 5000
_MAX_REMEMBERED_LINKS = 20_000
_MAX_FRAMES = 8
_MAX_SCRIPT_LINK_ATTEMPTS = 12
_MAX_ESSENTIAL_LINKS = 40  # bounds the recursion of nested frames
_DIVERSITY_PENALTY = 0.35  # priority lost each time that the number of pages popped from a group doubles


class Frontier:
    def __init__(self, scope: CrawlScope, history: PreviousCrawl, max_queued_links: int) -> None:
        self.essential_links: list[Link] = []  # coverage is partial unless all of these are fetched
        self.has_overflowed = False
        self.is_policy_only = False
        # By key: if `is_policy_only`, the links that may lead to contact details.
        self.section_links: dict[str, Link] = {}
        self._scope = scope
        self._history = history
        self._max_queued_links = max(max_queued_links, MAX_QUEUED_LINKS)
        self._heap: list[tuple[LinkTier, float, int, Link]] = []
        self._sequence = count()
        self._tiers: dict[str, LinkTier] = {}
        self._anchors: LinkCache = {}
        self._link_hashes: set[int] = set()
        self._policy_labels: set[tuple[str, ...]] = set()
        self._kind_counts: Counter[tuple[LinkTier, PolicyKind]] = Counter()
        self._group_counts: Counter[str] = Counter()
        self._popped: set[str] = set()
        self._site_map: Link | None = None
        self._script_link_attempts = _MAX_SCRIPT_LINK_ATTEMPTS

    @property
    def has_queued_policy(self) -> bool:
        return bool(self._heap) and self._heap[0][0] <= LinkTier.POLICY

    def add_document(self, document: HtmlDocument, parent: Link) -> None:
        self._add_frames(document, parent)
        origin = get_origin(document.url)
        plain_origin = origin.replace("https://", "http://", 1)
        if len(self._anchors) + len(self._link_hashes) > _MAX_REMEMBERED_LINKS:
            self._anchors.clear()
            self._link_hashes.clear()
        # A site whose first pages have no navigation by script is not searched for it further.
        script_links = list(document.extract_script_links()) if self._script_link_attempts else []
        self._script_link_attempts -= bool(self._script_link_attempts and not script_links)
        for reference, text in chain(document.extract_links(self._anchors), script_links):
            if reference[0] == "#" and not document.is_rendered:
                continue
            if url := resolve_url(document.base, reference):
                if url.startswith(f"{plain_origin}/"):  # saves a redirect
                    url = origin + url.removeprefix(plain_origin)
                url += get_fragment_route(reference) if document.is_rendered else ""
                if (link_hash := hash((url, text))) not in self._link_hashes:
                    self._link_hashes.add(link_hash)
                    self.add(url, text, parent)
        if parent.depth == 0:
            self._add_policy_controls(document)

    def find_essential_link(self, key: str) -> Link | None:
        return next((link for link in self.essential_links if link.key == key), None)

    def add(self, url: str, text: str, parent: Link) -> None:
        """Queue the link from `parent` to `url` with the anchor `text`, unless it is known or out of scope."""
        depth = parent.depth + 1
        is_inside = self._scope.contains(url)
        if not is_inside and not classify_policy_link("", text):
            return
        key = compute_page_key(url)
        # A known URL is queued again only if its new text identifies a policy.
        if key in self._tiers and (self._tiers[key] is not LinkTier.OTHER or not classify_policy_link("", text)):
            return
        url = strip_session_parameters(url)
        path = split_host(url)[1]
        kinds = classify_policy_link(path.rpartition("#")[2], text)
        if not is_worth_fetching(path, bool(kinds)) or is_consent_label(text):
            return
        if is_inside or self._scope.is_related(url):
            tier = LinkTier.POLICY
        elif parent.depth == 0 and self._scope.may_host_policy(url, text):
            tier = LinkTier.EXTERNAL_POLICY
        else:
            return
        rank = self._rank_among_policies(tier, kinds, key, text) if kinds else None
        if rank is not None:
            self._push(Link(url, key, depth, tier, kinds), rank)
        elif self.is_policy_only:
            if is_inside and not parent.depth and is_section_link(path, text):
                self.section_links.setdefault(key, Link(url, key, depth))
        elif is_inside and len(self._heap) >= self._max_queued_links:
            self.has_overflowed = True
        elif is_inside:
            # Preferring the pages of the previous crawl keeps crawls comparable, and allows conditional requests.
            relevance = compute_link_priority(path, text)
            priority = relevance + bool(kinds) + 2 * (url in self._history) - 0.25 * depth
            link = Link(url, key, depth, LinkTier.OTHER, kinds, priority, parent.key, relevance >= 0 and not kinds)
            self._push(link, -priority)
            if not self._site_map and is_site_map(path, text):
                self._site_map = link

    def pop(self) -> Link | None:
        # A site map holds no evidence, but may be the only page that links to the privacy policy.
        lacks_policy = not self.has_queued_policy and not self._kind_counts[LinkTier.POLICY, PolicyKind.PRIVACY]
        if lacks_policy and self._site_map and self._site_map.key not in self._popped:
            self._popped.add(self._site_map.key)
            return self._site_map
        while self._heap:
            tier, cost, sequence, link = heapq.heappop(self._heap)
            if link.key in self._popped:
                continue
            if tier is LinkTier.OTHER:
                # Each page popped from a directory penalizes the others in it, which spreads the budget over the site.
                current_cost = self._compute_diversity_penalty(link) - link.priority
                if current_cost > cost:
                    heapq.heappush(self._heap, (tier, current_cost, sequence, link))
                    continue
                self._group_counts.update(set(link.groups))
            self._popped.add(link.key)
            return link
        return None

    def add_content_frames(self, document: HtmlDocument, parent: Link) -> None:
        """Queue the frames, on any host, of a `document` that has little text of its own."""
        is_essential = parent.kinds or not parent.depth
        for url in document.content_frames[:_MAX_FRAMES]:
            key = compute_page_key(url)
            if not is_essential:
                self._push(Link(url, key, parent.depth + 1, priority=parent.priority), -parent.priority)
            elif len(self.essential_links) < _MAX_ESSENTIAL_LINKS and key != parent.key:
                self._push(Link(url, key, parent.depth, LinkTier.FRAME, parent.kinds), 0)

    def _add_policy_controls(self, document: HtmlDocument) -> None:
        """Queue the script-driven controls that name a kind of policy to which no link is known."""
        outline = document.outline
        for label, kinds in find_policy_controls(outline, document.is_rendered or outline.has_script).items():
            if not any(self._kind_counts[tier, kind] for tier in LinkTier for kind in PolicyKind(kinds)):
                self._kind_counts.update((LinkTier.POLICY, kind) for kind in PolicyKind(kinds))
                url = f"{document.url.partition('#')[0]}#{quote(label.replace(' ', '-'))}"
                self._push(Link(url, compute_page_key(url), 1, LinkTier.POLICY, kinds, control_label=label), 0)

    def _add_frames(self, document: HtmlDocument, parent: Link) -> None:
        is_essential = parent.tier is not LinkTier.OTHER
        for url in document.frames[:_MAX_FRAMES]:
            if self._scope.contains(url) and is_essential and len(self.essential_links) < _MAX_ESSENTIAL_LINKS:
                # Keyed by the whole URL, for `clinic.example` may frame `www.clinic.example`.
                key = url if compute_page_key(url) == parent.key else compute_page_key(url)
                self._push(Link(url, key, parent.depth, LinkTier.FRAME, parent.kinds), 0)
        for url in (*document.frames, *document.iframes)[:_MAX_FRAMES]:
            # A policy page may only embed the policy, from a service that writes them.
            is_embedded_policy = parent.tier is LinkTier.POLICY and parent.kinds & classify_policy_link(url)
            if is_embedded_policy and self._scope.may_host_policy(url):
                self._push(Link(url, compute_page_key(url), parent.depth + 1, LinkTier.FRAME, parent.kinds), 0)
            else:
                self.add(url, "", parent)

    def _compute_diversity_penalty(self, link: Link) -> float:
        return _DIVERSITY_PENALTY * sum(self._group_counts[group].bit_length() for group in link.groups)

    def _rank_among_policies(self, tier: LinkTier, kinds: int, key: str, text: str) -> int | None:
        """Return the link's index among policies of its `kinds`, or None if it is a duplicate or over the limit."""
        label = (compute_url_pattern(compute_loose_key(key)), str(kinds), *normalize_words(text))
        rank = min(self._kind_counts[tier, kind] for kind in PolicyKind(kinds))
        if rank >= MAX_POLICY_PAGES_PER_KIND or label in self._policy_labels:
            return None
        self._policy_labels.add(label)
        self._kind_counts.update((tier, kind) for kind in PolicyKind(kinds))
        return rank

    def _push(self, link: Link, cost: float) -> None:
        if link.key in self._tiers and self._tiers[link.key] <= link.tier:
            return
        self._tiers[link.key] = link.tier
        heapq.heappush(self._heap, (link.tier, cost, next(self._sequence), link))
        if link.tier is not LinkTier.OTHER:
            self.essential_links.append(link)
