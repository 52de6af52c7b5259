"""Every row of a filtered list, as a CSV file or a workbook."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response

from honspark.apps.registry.entries import FIELD_NAMES
from honspark.apps.registry.listing import flatten_other_columns
from honspark.checklists import CRITERION_NAMES
from honspark.core.schemas import get_table_definition
from honspark.interfaces.desk.alerts import AlertFilter
from honspark.interfaces.desk.api_models import ERROR_RESPONSES
from honspark.interfaces.desk.listings import CandidateFilter, ReviewFilter, SiteFilter
from honspark.interfaces.desk.registry import RegistryFilter
from honspark.interfaces.desk.state import DeskDependency
from honspark.storage.table_output import Worksheet, write_csv, write_workbook

router = APIRouter(responses=ERROR_RESPONSES)
type DownloadFilter = SiteFilter | CandidateFilter | AlertFilter | ReviewFilter | RegistryFilter
_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "json": "application/json",
    "pdf": "application/pdf",
    "png": "image/png",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_SITE_COLUMNS = (
    "site",
    "trust",
    *CRITERION_NAMES,
    "language",
    "coverage",
    "pages",
    "fetched_at",
    "last_failed",
    "run_id",
)
_ALERT_STATE_COLUMNS = ("state", "assignee", "deadline", "resolved_at", "resolved_by", "resolution")


def create_attachment(content: bytes, file_name: str) -> Response:
    disposition = f'attachment; filename="{quote(file_name)}"'
    return Response(
        content, media_type=_MEDIA_TYPES[file_name.rpartition(".")[2]], headers={"Content-Disposition": disposition}
    )


def _add_download_route(name: str, filter_type: type[DownloadFilter], fixed_columns: Sequence[str]) -> None:
    def download_list(desk: DeskDependency, extension: Literal["csv", "xlsx"], filters: DownloadFilter) -> Response:
        rows = filters.model_copy(update={"limit": 1 << 40, "offset": 0}).fetch_rows(desk.query).rows
        rows, other_columns = flatten_other_columns(rows) if filter_type is RegistryFilter else (rows, [])
        content, columns = io.BytesIO(), [*fixed_columns, *other_columns]
        if extension == "xlsx":
            write_workbook(content, [Worksheet(name, rows, columns)])
        else:
            # Without the byte order mark, Excel reads the file in a legacy encoding.
            text = io.TextIOWrapper(content, "utf-8-sig", "replace", newline="")
            write_csv(text, rows, columns)
            text.detach()
        return create_attachment(content.getvalue(), f"{name}-{datetime.now(UTC):%Y-%m-%d}.{extension}")

    download_list.__annotations__["filters"] = Annotated[filter_type, Query()]  # which FastAPI parses
    description = f"As a `csv` or `xlsx` file: every row that `/api/{name}` lists with the same filters."
    router.get(f"/api/{name}.{{extension}}", description=description, response_class=Response, name=f"download_{name}")(
        download_list
    )


def _list_columns(table: str) -> list[str]:
    return get_table_definition(table).arrow_schema.names


_add_download_route("sites", SiteFilter, _SITE_COLUMNS)
_add_download_route("candidates", CandidateFilter, _list_columns("candidates"))
_add_download_route("alerts", AlertFilter, [*_list_columns("alerts"), *_ALERT_STATE_COLUMNS])
_add_download_route("registry", RegistryFilter, FIELD_NAMES)  # so that the file can be imported again
_add_download_route("reviews", ReviewFilter, _list_columns("reviews"))
