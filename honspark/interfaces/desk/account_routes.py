"""Signing in and out, and the management of accounts."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from honspark.apps.review import accounts
from honspark.apps.review.accounts import MAX_PASSWORD_LENGTH, MIN_PASSWORD_LENGTH, Account, AccountRole
from honspark.apps.review.decisions import MAX_REVIEWER_LENGTH, get_name_key
from honspark.errors import UsageError
from honspark.interfaces.desk.access_control import get_client_address
from honspark.interfaces.desk.api_models import ERROR_RESPONSES, RequestBody, RowsResponse
from honspark.interfaces.desk.authentication import SESSION_COOKIE, ForbiddenError, Login
from honspark.interfaces.desk.state import DeskDependency, LoginDependency

router = APIRouter(responses=ERROR_RESPONSES)
NameField = Annotated[str, Field(min_length=1, max_length=MAX_REVIEWER_LENGTH, description="In any letter case.")]
PasswordField = Annotated[
    str, Field(max_length=MAX_PASSWORD_LENGTH, description=f"At least {MIN_PASSWORD_LENGTH} characters.")
]


class Credentials(RequestBody):
    name: NameField
    password: PasswordField


class NewAccount(Credentials):
    role: AccountRole = Field(AccountRole.REVIEWER, description="`reviewer` (the default), `adjudicator` or `admin`.")


class AccountChange(RequestBody):
    password: PasswordField | None = Field(None, description="The new password. It ends the account's sessions.")
    role: AccountRole | None = Field(None, description="The new role.")


class PasswordChange(RequestBody):
    password: PasswordField = Field(description="Your current password.")
    new_password: PasswordField


class AccountRow(BaseModel):
    name: str
    role: AccountRole | None = Field(description="Null for a name that is used with the shared password.")


def _require_admin(login: LoginDependency) -> Account:
    if login.account and login.account.role == AccountRole.ADMIN:
        return login.account
    raise ForbiddenError("Only an account with the role admin manages accounts here. `honspark accounts` can too.")


AdminDependency = Annotated[Account, Depends(_require_admin)]


@router.get("/sign-in", include_in_schema=False)
def render_sign_in(desk: DeskDependency) -> HTMLResponse:
    return desk.render_page("sign_in.html")


@router.get("/account", include_in_schema=False)
def render_account(desk: DeskDependency) -> HTMLResponse:
    rows = [account for _, account in sorted(desk.authenticator.get_accounts().items())]
    return desk.render_page("account.html", accounts=rows, roles=list(AccountRole), min_length=MIN_PASSWORD_LENGTH)


@router.post("/api/session", response_model=AccountRow)
def sign_in(desk: DeskDependency, request: Request, response: Response, body: Credentials) -> object:
    """Start a browser session, which a cookie names. Programs can use Basic authentication instead."""
    login = desk.authenticator.verify_credentials(get_client_address(request), body.name, body.password)
    _set_session_cookie(request, response, desk.authenticator.start_session(login))
    return {"name": login.name or "", "role": login.account and login.account.role}


@router.delete("/api/session", status_code=204)
def sign_out(desk: DeskDependency, login: LoginDependency, request: Request, response: Response) -> None:
    """End the browser session."""
    desk.authenticator.end_session(request.cookies.get(SESSION_COOKIE, ""))
    desk.assignments.release(login.name or "")
    response.delete_cookie(SESSION_COOKIE)


@router.post("/api/password", response_model=AccountRow)
def change_password(
    desk: DeskDependency, login: LoginDependency, request: Request, response: Response, body: PasswordChange
) -> object:
    """Change your own password. It ends your other sessions."""
    if login.account is None:
        raise UsageError("You have no account. Ask for one, or create it with `honspark accounts add`.")
    desk.authenticator.verify_credentials(get_client_address(request), login.name, body.password)
    account = accounts.update_account(desk.authenticator.store, login.account.name, password=body.new_password)
    desk.authenticator.get_accounts(reload=True)
    _set_session_cookie(request, response, desk.authenticator.start_session(Login(account.name, account)))
    return account


@router.get("/api/accounts", response_model=RowsResponse[AccountRow])
def list_accounts(desk: DeskDependency) -> object:
    """The reviewers who have accounts."""
    rows = [account for _, account in sorted(desk.authenticator.get_accounts().items())]
    return {"total": len(rows), "rows": rows}


@router.post("/api/accounts", status_code=201, response_model=AccountRow)
def add_account(desk: DeskDependency, _: AdminDependency, body: NewAccount) -> object:
    """Create an account. For an `admin` only."""
    account = accounts.add_account(desk.authenticator.store, body.name, body.password, body.role)
    desk.authenticator.get_accounts(reload=True)
    return account


@router.post("/api/accounts/{name:path}", response_model=AccountRow)
def update_account(desk: DeskDependency, admin: AdminDependency, name: str, body: AccountChange) -> object:
    """Change another account's password or role. For an `admin` only."""
    _reject_own_account(admin, name)
    account = accounts.update_account(desk.authenticator.store, name, password=body.password, role=body.role)
    desk.authenticator.get_accounts(reload=True)
    return account


@router.delete("/api/accounts/{name:path}", status_code=204)
def remove_account(desk: DeskDependency, admin: AdminDependency, name: str) -> None:
    """Remove another account; its decisions stay. For an `admin` only."""
    _reject_own_account(admin, name)
    accounts.remove_account(desk.authenticator.store, name)
    desk.authenticator.get_accounts(reload=True)


def _reject_own_account(admin: Account, name: str) -> None:
    if get_name_key(admin.name) == get_name_key(name):
        raise UsageError("That is your own account. Change your password with /api/password, or ask another admin.")


def _set_session_cookie(request: Request, response: Response, token: str) -> None:
    is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    # Lax, so that a link in a mail opens the desk signed in. Every write has its origin checked.
    response.set_cookie(SESSION_COOKIE, token, httponly=True, samesite="lax", secure=is_secure)
