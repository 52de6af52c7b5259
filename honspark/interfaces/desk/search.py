"""The search page, and the endpoints for hits and suggestions."""

from contextlib import suppress
from threading import Lock
from typing import Annotated, cast

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field, ValidationInfo, field_serializer, field_validator

from honspark.apps.search import Hit, SearchIndex, SearchResults, Suggestion
from honspark.apps.search.filters import FilterArguments, split_names
from honspark.apps.search.index import IndexNotFoundError
from honspark.core.verdicts import DISCLAIMER
from honspark.errors import HonsparkError
from honspark.interfaces.desk.listings import FormQuery, ListLinks
from honspark.interfaces.desk.state import DeskDependency
from honspark.interfaces.report.queries import NotFoundError
from honspark.languages import LANGUAGES
from honspark.storage.value_parsers import parse_criterion
from honspark.vocabulary.words import parse_language_code

router = APIRouter()
_index_lock = Lock()


class FilterRequest(FormQuery):
    min_trust: float | None = Field(None, description="Only sites with this much trust, from 0 to 100.")
    meets: list[str] = Field([], description="Only sites that meet these criteria: repeated, or separated by commas.")
    lacks: list[str] = Field([], description="Only sites that do not meet these criteria.")
    language: list[str] = Field([], description="Only pages in one of these languages.")
    since: str | None = Field(None, description="Only pages dated in this year, month or day, or later.")
    until: str | None = Field(None, description="Only pages dated then or earlier.")
    site: str | None = Field(None, description="Only this site and its subdomains.")
    concept: str | None = Field(None, description="Only pages that mention this concept, by any name or its id.")

    @field_validator("meets", "lacks", "language")
    @classmethod
    def _normalize_names(cls, values: list[str], info: ValidationInfo) -> list[str]:
        """Return the names as the form's checkboxes spell them. An invalid one is kept, for the search to refuse."""

        def normalize_name(name: str) -> str:
            with suppress(ValueError):
                return (parse_language_code if info.field_name == "language" else parse_criterion)(name) or name
            return name

        return list(dict.fromkeys(map(normalize_name, split_names(values))))

    @field_serializer("meets", "lacks", "language")
    def _join_names(self, names: list[str]) -> str:
        return ",".join(names)

    def get_filters(self) -> FilterArguments:
        values = {name: value for name in FilterRequest.model_fields if (value := getattr(self, name))}
        return cast(FilterArguments, values)


class SuggestionRequest(FilterRequest):
    q: str = Field(max_length=500, description="What has been typed so far.")


class SearchRequest(FilterRequest):
    q: str = Field("", description="The query.")
    like: str | None = Field(None, description="Instead of a query, the URL of a page to find similar pages to.")
    exact: bool = Field(False, description="No spelling correction, synonyms, translations or related pages.")
    limit: int = Field(10, description="Hits to return.")
    offset: int = Field(0, description="Hits to skip.")

    def run(self, index: SearchIndex) -> SearchResults:
        if self.like:
            return index.similar(self.like, limit=self.limit, offset=self.offset, **self.get_filters())
        return index.search(self.q, exact=self.exact, limit=self.limit, offset=self.offset, **self.get_filters())


class SearchResponse(BaseModel):
    hits: list[Hit]
    more: bool
    concepts: list[str]
    notes: list[str]
    total: int
    corrections: dict[str, str]
    disclaimer: str = DISCLAIMER


@router.get("/api/search", response_model=SearchResponse)
def search_pages(request: Request, filters: Annotated[SearchRequest, Query()]) -> object:
    """Pages of the search index, best first, each with a snippet, its site's trust and the criteria that it lacks."""
    return vars(filters.run(_get_index(request)))


@router.get("/api/search/suggest", response_model=list[Suggestion])
def suggest_terms(request: Request, filters: Annotated[SuggestionRequest, Query()]) -> object:
    """Completions of a query from the medical vocabulary that have hits under the filters."""
    return _get_index(request).suggest(filters.q, **filters.get_filters())


@router.get("/search", include_in_schema=False)
def render_search(request: Request, desk: DeskDependency, filters: Annotated[SearchRequest, Query()]) -> HTMLResponse:
    page_count, unindexed_count, results, message, status = None, 0, None, None, 200
    if filters.q:  # the form keeps `like` until a query is typed
        filters = filters.model_copy(update={"like": None})
    try:
        index = _get_index(request)
        page_count, unindexed_count = len(index), index.count_unindexed_pages()
        results = filters.run(index) if filters.q or filters.like or filters.get_filters() else None
    except HonsparkError as error:  # shown beside the form, so that what was typed is not lost
        message, status = str(error), 200 if page_count is None else 400
    links = ListLinks("/search", filters.model_copy(update={"offset": 0}))
    context = {"filters": filters, "links": links, "page_count": page_count, "results": results, "message": message}
    return desk.render_page("search.html", status, **context, languages=LANGUAGES, unindexed_count=unindexed_count)


def _get_index(request: Request) -> SearchIndex:
    """Return the search index, which is opened on first use and again after each `honspark index`."""
    state = request.app.state
    with _index_lock:
        if not (hasattr(state, "search_index") and state.search_index.is_current()):
            try:
                state.search_index = SearchIndex.open(state.desk.settings)
            except IndexNotFoundError as error:
                raise NotFoundError(str(error)) from None
        return state.search_index
