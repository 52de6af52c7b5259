"""The application state and the dependencies that all requests share."""

from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment

from honspark.apps.review.decisions import get_name_key, normalize_name
from honspark.core.rows import QueryFunction
from honspark.interfaces.desk.assignments import Assignments
from honspark.interfaces.desk.authentication import CURRENT_LOGIN, Authenticator, Login
from honspark.interfaces.desk.checks import CheckQueue
from honspark.interfaces.desk.warehouse_cache import WarehouseCache
from honspark.settings import Settings, get_login_name


@dataclass(frozen=True)
class DeskState:
    settings: Settings
    cache: WarehouseCache
    query: QueryFunction  # on the cache
    checks: CheckQueue
    templates: Environment
    authenticator: Authenticator
    assignments: Assignments = field(default_factory=Assignments)

    def refresh_journals(self) -> None:
        self.cache.refresh(runs=False)

    def render_page(self, template: str, status: int = 200, /, **context: object) -> HTMLResponse:
        context["login"] = CURRENT_LOGIN.get()
        return HTMLResponse(self.templates.get_template(template).render(context).encode(errors="replace"), status)


async def _get_desk(request: Request) -> DeskState:
    return request.app.state.desk


async def _get_login() -> Login:
    return CURRENT_LOGIN.get()


def _get_reviewer(request: Request) -> str:
    """Return the first of: the login's name, the cookie, the setting `reviewer` and the OS login name."""
    if name := CURRENT_LOGIN.get().name:
        return name
    desk: DeskState = request.app.state.desk
    name = unquote(request.cookies.get("honspark_reviewer", "")).strip()
    name = normalize_name(name or desk.settings.reviewer or get_login_name())
    # The shared password must not act under the name of an account.
    return f"{name} (unverified)" if get_name_key(name) in desk.authenticator.get_accounts() else name


DeskDependency = Annotated[DeskState, Depends(_get_desk)]
LoginDependency = Annotated[Login, Depends(_get_login)]
ReviewerDependency = Annotated[str, Depends(_get_reviewer)]
