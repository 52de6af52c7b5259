"""The pages and the API of alerts: their list, and people's actions on them."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import Field

from honspark.apps.alerts.actions import ActionName, create_action, record_actions
from honspark.apps.alerts.listing import ALERT_CONDITIONS, ALERT_ORDER, STATE_CONDITIONS, add_actions
from honspark.core.rows import QueryFunction, QueryParameters
from honspark.interfaces.desk import api_models
from honspark.interfaces.desk.listings import CriterionName, ListFilter, ListLinks
from honspark.interfaces.desk.state import DeskDependency, DeskState, ReviewerDependency
from honspark.interfaces.report.queries import NotFoundError, RowPage, query_row_page

router = APIRouter(responses=api_models.ERROR_RESPONSES)

# With the rows that only close another alert, whose state is null.
_ALL_ALERTS = "(FROM alert_states UNION ALL BY NAME FROM alerts ANTI JOIN alert_states USING (alert_id))"


class AlertFilter(ListFilter):
    kind: str | None = Field(None, max_length=40, description="Such as `lost` or `unreachable`.")
    criterion: CriterionName | None = Field(None, description="Only alerts on this criterion.")
    state: Literal["open", "new", "acknowledged", "overdue", "resolved", "all"] = Field(
        "open", description="`open` unless given, which is `new` and `acknowledged` together."
    )
    assignee: str | None = Field(None, max_length=100, description="Only alerts assigned to this person.")
    run: str | None = Field(None, max_length=300, description="All alerts that this run raised, open or not.")

    def fetch_rows(self, query: QueryFunction) -> RowPage:
        state = "all" if self.run else self.state
        where, parameters = self.build_where_clause(STATE_CONDITIONS[state], **ALERT_CONDITIONS, run="run_id = $run")
        source = (_ALL_ALERTS if state == "all" else "alert_states") + where
        page = query_row_page(query, source, parameters, ALERT_ORDER, self.limit, self.offset)
        return RowPage(add_actions(query, page.rows), page.total)


class AlertActionRequest(api_models.RequestBody):
    action: Literal["acknowledge", "assign", "deadline", "comment", "resolve", "reopen"] = Field(
        description="What to do."
    )
    text: str | None = Field(None, description="A comment. `comment` needs one, and `resolve` needs its reason here.")
    assignee: str | None = Field(None, description="For `assign`: a name, or null for nobody.")
    deadline: str | None = Field(None, description="For `deadline`: a date, a number of days, or null for none.")


@router.get("/api/alerts", response_model=api_models.TableRows)
def list_alerts(desk: DeskDependency, filters: Annotated[AlertFilter, Query()]) -> object:
    """Rows of the table `alerts`, newest first, each with its state and its `actions`."""
    return filters.fetch_rows(desk.query)


@router.get("/api/alerts/{alert_id}")
def get_alert(desk: DeskDependency, alert_id: str) -> dict[str, object]:
    """One row of the view `alert_states`, with its `actions`."""
    rows = desk.query("FROM alert_states WHERE alert_id = $id", {"id": alert_id})
    if not rows:
        raise NotFoundError(f"There is no alert {alert_id[:40]}. /alerts lists them.")
    return add_actions(desk.query, rows)[0]


@router.post("/api/alerts/{alert_id}/actions", status_code=201)
def add_alert_action(
    desk: DeskDependency, user: ReviewerDependency, alert_id: str, body: AlertActionRequest
) -> dict[str, object]:
    """Store an action with your name and the time, and return the alert. If it was resolved meanwhile: 409."""

    def query_refreshed(statement: str, parameters: QueryParameters) -> list[Any]:
        desk.cache.refresh(runs=False)
        return desk.query(statement, parameters)

    get_alert(desk, alert_id)
    action = create_action(ActionName(body.action), body.text, body.assignee, body.deadline)
    record_actions(desk.cache.warehouse, query_refreshed, [alert_id], [action], user)
    desk.cache.refresh(runs=False)
    return get_alert(desk, alert_id)


@router.get("/alerts", include_in_schema=False)
def render_alerts(desk: DeskDependency, filters: Annotated[AlertFilter, Query()]) -> HTMLResponse:
    return desk.render_page(
        "alerts.html",
        listing=filters.fetch_rows(desk.query),
        links=ListLinks("/alerts", filters),
        kinds=[row["kind"] for row in desk.query("SELECT DISTINCT kind FROM alerts ORDER BY kind", {})],
        **_build_form_context(desk),
    )


@router.get("/alerts/{alert_id}", include_in_schema=False)
def render_alert(desk: DeskDependency, alert_id: str) -> HTMLResponse:
    alert = get_alert(desk, alert_id)
    entries = desk.query("FROM registry WHERE site = $site", {"site": alert["site"]})
    return desk.render_page("alert.html", alert=alert, entry=next(iter(entries), None), **_build_form_context(desk))


def _build_form_context(desk: DeskState) -> dict[str, object]:
    rows = desk.query("SELECT min(assignee) AS name FROM alert_states GROUP BY lower(assignee) ORDER BY name", {})
    return {"assignees": [row["name"] for row in rows if row["name"]], "today": datetime.now(UTC).date()}
