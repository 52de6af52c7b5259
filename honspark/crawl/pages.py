"""Fetches one page: follows HTTP, refresh and script redirects, and renders it if it needs a browser."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from honspark.core.urls import compute_loose_key, compute_page_key, resolve_url
from honspark.crawl.client import MAX_REDIRECTS, PoliteClient
from honspark.crawl.documents import HtmlDocument, parse_refresh_target
from honspark.crawl.failures import FailureCause, FetchFailure, classify_status
from honspark.crawl.linked_styles import LinkedStyles
from honspark.crawl.links import Link, LinkTier
from honspark.crawl.patterns import CRAWL_PATTERNS
from honspark.crawl.rendering import Renderer, RenderError
from honspark.crawl.responses import Response, compute_digest, may_be_page
from honspark.crawl.transport import MAX_BODY_BYTES
from honspark.pipeline.extract.availability import (
    MAX_NOTICE_WORDS,
    MAX_TEASER_WORDS,
    Availability,
    classify_availability,
    classify_policy_title,
)
from honspark.pipeline.extract.policy_links import PolicyKind

_TRUNCATION_REASONS = {
    "length": f"it was cut at the limit of {MAX_BODY_BYTES // 2**20} MB",
    "time": "it was still arriving when the time-out ended it",
    "disconnect": "the transfer broke off",
}
_WALL_URL = re.compile(rf"\b{CRAWL_PATTERNS['walls']}\b", re.IGNORECASE)
_MAX_TEMPLATE_SAMPLES = 3
_MAX_INEFFECTIVE_RENDERS = 3  # that add no text, after which a site's other short articles are not rendered


@dataclass
class FetchedPage:
    response: Response
    document: HtmlDocument | None = None  # None for a PDF
    rendering: bytes | None = None
    availability: Availability = Availability.CONTENT
    render_error: str | None = None  # set if the page needs a browser and was not rendered
    style_rules: str | None = None  # of the linked style sheets

    @property
    def incomplete_reason(self) -> str | None:
        """Why the stored page may lack content that a visitor sees, or None. Frames are fetched as pages."""
        if self.response.truncated in _TRUNCATION_REASONS:
            return _TRUNCATION_REASONS[self.response.truncated]
        if self.render_error:
            return f"{self.availability.reason}, and {self.render_error}"
        return None if self.availability is Availability.FRAMED else self.availability.reason

    @property
    def title_kinds(self) -> int:
        """The `PolicyKind` bits that the title or the first heading suggests."""
        return classify_policy_title(self.document.outline) if self.document else 0

    @property
    def digest(self) -> str:
        return compute_digest(self.rendering) if self.rendering else self.response.digest


class PageFetcher:
    def __init__(self, client: PoliteClient, renderer: Renderer) -> None:
        self._stored_reasons: dict[str, str | None] = {}  # each stored page's `incomplete_reason`, by loose key
        self._article_count = 0
        self._seen_texts: set[int] = set()
        self._ineffective_render_count = 0
        self.last_url = ""
        self._client = client
        self._renderer = renderer
        self._scripts: dict[str, Response] = {}
        self._styles = LinkedStyles(client)

    def store_page(self, page: FetchedPage) -> None:
        self._client.archive.write_response(
            page.response, is_page=True, rendering=page.rendering, style_rules=page.style_rules
        )
        self._stored_reasons[compute_loose_key(compute_page_key(page.response.url))] = page.incomplete_reason

    def has_stored(self, key: str) -> bool:
        return compute_loose_key(key) in self._stored_reasons

    def get_incomplete_reason(self, key: str) -> str | None:
        return self._stored_reasons.get(compute_loose_key(key))

    async def fetch_page(
        self, url: str, may_follow: Callable[[str], bool], link: Link | None = None
    ) -> FetchedPage | None:
        """Fetch `url`, or return None if it redirects to a stored page. Archive every response except the page's."""
        link = link or Link(url, compute_page_key(url), tier=LinkTier.FRAME)
        for _ in range(MAX_REDIRECTS + 1):
            self.last_url = url = await self._client.resolve_certified_url(url)
            response = await self._client.get(url, lambda media_type: MAX_BODY_BYTES if may_be_page(media_type) else 0)
            try:
                outcome = await self._parse_response(response, link)
            except FetchFailure:
                self._client.archive.write_response(response)
                raise
            if isinstance(outcome, FetchedPage):
                await self._attach_style_rules(outcome)
                return outcome
            self._client.archive.write_response(response)
            url, link = outcome, replace(link, control_label=None)
            if self.has_stored(compute_page_key(url)):
                if reason := self.get_incomplete_reason(compute_page_key(url)):
                    raise FetchFailure(FailureCause.REFUSED, f"it redirects to {url}, and {reason}")
                return None
            if not may_follow(url):
                if _WALL_URL.search(url.partition("?")[0]):
                    raise FetchFailure(FailureCause.REFUSED, "it redirects to a login or consent page of another site")
                raise FetchFailure(FailureCause.OFF_SITE, f"it redirects to another site, {url}")
        raise FetchFailure(FailureCause.REDIRECT_LOOP, "it redirects without end")

    async def _attach_style_rules(self, page: FetchedPage) -> None:
        if page.document and not page.availability.problem:
            page.style_rules = await self._styles.select_rules(page.document, page.rendering or page.response.body)
        response = page.response
        if response.original and not page.rendering and response.original.style_rules != page.style_rules:
            # A revisit is scored with the rules of its original, so the page is stored in full.
            response.original, response.status, response.status_line = None, 200, "HTTP/1.1 200 OK"
            headers = {name: value for name, value in response.headers.items() if name.lower() != "content-type"}
            response.headers = headers | {"Content-Type": response.content_type}

    async def _parse_response(self, response: Response, link: Link) -> FetchedPage | str:
        """Return the page in `response`, or its redirect target."""
        if response.location:
            if target := resolve_url(response.url, response.location):
                return target
            raise FetchFailure(FailureCause.NOT_A_PAGE, "it redirects to something that is not a web address")
        if response.status in (404, 410):
            raise classify_status(response.status)
        document = HtmlDocument(response.url, response.body, response.charset) if response.is_html else None
        availability = self._classify_document(document, link) if document else Availability.CONTENT
        is_plain_refusal = response.status == 403 and b"<script" not in response.body.lower()
        is_challenge = availability is Availability.CHALLENGE and not is_plain_refusal
        if is_challenge or response.headers.get("cf-mitigated") == "challenge":
            raise FetchFailure(FailureCause.CHALLENGE, "the server answered with a bot challenge")
        if not response.ok:
            raise classify_status(response.status)
        if target := parse_refresh_target(response.url, response.headers.get("Refresh", "")):
            return target
        if not response.body and response.truncated != "unspecified":
            cause = FailureCause.BODY_TIMEOUT if response.truncated == "time" else FailureCause.TRANSIENT
            raise FetchFailure(cause, _TRUNCATION_REASONS.get(response.truncated or "", "the answer was empty"))
        if response.is_pdf:
            return FetchedPage(response)
        if not document or not response.body:
            media_type = ascii(response.content_type.partition(";")[0][:60])
            raise FetchFailure(FailureCause.NOT_A_PAGE, f"it is neither HTML nor PDF, but {media_type}")
        if document.redirect_url:
            return document.redirect_url
        if availability is not Availability.PARKED and (target := document.find_script_redirect()):
            return target
        page = FetchedPage(response, document, availability=availability)
        return await self._render_page(page, link) if availability.needs_browser or link.control_label else page

    def _classify_document(self, document: HtmlDocument, link: Link) -> Availability:
        """Classify `document`. After a site's first pages, whose template the rest share, a long article is content."""
        self._article_count += link.tier is LinkTier.OTHER
        is_routine = link.tier is LinkTier.OTHER and self._article_count > _MAX_TEMPLATE_SAMPLES
        if self._has_article_text(document) and is_routine:
            return Availability.CONTENT
        availability = classify_availability(document.outline, link.kinds)
        if availability is Availability.FRAMED and not document.content_frames:  # only a video or a map
            return Availability.NO_TEXT if link.kinds & PolicyKind.PRIVACY else Availability.CONTENT
        is_exempt = is_routine and (
            availability is Availability.PARTLY_SCRIPT_FILLED
            or (
                availability is Availability.SCRIPT_FILLED
                and self._ineffective_render_count >= _MAX_INEFFECTIVE_RENDERS
            )
        )
        return Availability.CONTENT if is_exempt else availability

    def _has_article_text(self, document: HtmlDocument) -> bool:
        """Return whether `document` has more text than a notice, or more than a teaser that earlier pages lacked."""
        word_count = new_word_count = 0
        for run in document.outline.iter_long_runs():
            run_word_count = len(run.split())
            word_count += run_word_count
            new_word_count += 0 if hash(run) in self._seen_texts else run_word_count
            self._seen_texts.add(hash(run))
            if word_count >= MAX_NOTICE_WORDS or new_word_count >= MAX_TEASER_WORDS:
                return True
        return False

    async def _render_page(self, page: FetchedPage, link: Link) -> FetchedPage | str:
        try:
            rendering = await self._renderer.render(page.response, link, self._client, self._scripts)
        except RenderError as error:
            if link.control_label:
                raise FetchFailure(FailureCause.TRANSIENT, f"it is opened by JavaScript, and {error}") from error
            return replace(page, render_error=str(error))
        if isinstance(rendering, str):
            return rendering
        document = HtmlDocument(page.response.url, rendering, "utf-8", is_rendered=True)
        self._ineffective_render_count += bool(page.document and page.document.outline.text == document.outline.text)
        return FetchedPage(page.response, document, rendering, self._classify_document(document, link))
