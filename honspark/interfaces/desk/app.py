"""The desk's ASGI application, its error handlers and its server."""

import logging
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment
from markupsafe import Markup, escape
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from honspark import __version__
from honspark.apps.alerts.actions import AlertStateError
from honspark.apps.alerts.listing import describe_action
from honspark.core.verdicts import DISCLAIMER
from honspark.errors import HonsparkError, UsageError
from honspark.interfaces.desk import (
    account_routes,
    alerts,
    api,
    audits,
    document_routes,
    downloads,
    pages,
    registry,
    review_routes,
    search,
)
from honspark.interfaces.desk.access_control import MAX_REQUEST_BYTES, REQUEST_TOO_LARGE_MESSAGE, RequestGuard
from honspark.interfaces.desk.authentication import ForbiddenError, ThrottledError, UnauthenticatedError
from honspark.interfaces.desk.checks import CheckQueue
from honspark.interfaces.desk.job_queue import QueueFullError
from honspark.interfaces.desk.reviewing import StaleReviewError
from honspark.interfaces.desk.state import DeskState
from honspark.interfaces.desk.warehouse_cache import WarehouseCache
from honspark.interfaces.report.queries import NotFoundError
from honspark.interfaces.report.rendering import ASSETS_DIRECTORY, build_environment
from honspark.languages import LANGUAGES
from honspark.pipeline.extract import read_passages
from honspark.pipeline.score.model import load_model
from honspark.settings import Settings
from honspark.warehouse import Warehouse

logger = logging.getLogger(__name__)

_PACKAGE_DIRECTORY = Path(__file__).parent
_STATUSES = {
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    ThrottledError: 429,
    NotFoundError: 404,
    StaleReviewError: 409,
    AlertStateError: 409,
    QueueFullError: 429,
    UsageError: 400,
}


def serve_desk(settings: Settings) -> None:
    """Serve the desk at the host and port in `settings` until it is interrupted."""
    # Validate the settings, the model and the port before loading a large warehouse.
    guard = RequestGuard.from_settings(settings)
    load_model(settings.model)
    with _open_listener(settings.desk_host.strip("[]"), settings.desk_port) as listener:
        warehouse = Warehouse(settings.warehouse)
        logger.info("Reading %s" if warehouse.exists() else "%s holds no results yet.", warehouse.location)
        app = create_app(settings)
        read_passages(b"<p>Load the compiled extractor before the first request.")
        if guard.is_public:
            logger.warning(
                "The desk speaks plain HTTP. On a network that others share, put a TLS proxy in front of it."
            )
        host, port = listener.getsockname()[:2]
        logger.info("The desk is at http://%s:%d/ (Ctrl-C stops it)", f"[{host}]" if ":" in host else host, port)
        config = uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=3)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def create_app(settings: Settings) -> FastAPI:
    """Create the application, and load the warehouse in `settings` into its cache."""
    guard = RequestGuard.from_settings(settings)
    cache = WarehouseCache(Warehouse(settings.warehouse))
    desk = DeskState(
        settings,
        cache,
        cache.query_rows,
        CheckQueue(settings, cache),
        _build_template_environment(cache),
        guard.authenticator,
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        cache.close()

    app = FastAPI(
        title="honspark",
        version=__version__,
        description=DISCLAIMER,
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own documentation pages load their scripts from the network
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=lifespan,
    )
    app.state.desk = desk
    for router in (
        api.router,
        review_routes.router,
        account_routes.router,
        downloads.router,
        document_routes.router,
        alerts.router,
        audits.router,
        registry.router,
        pages.router,
        search.router,
    ):
        app.include_router(router)
    app.mount("/assets/report", StaticFiles(directory=ASSETS_DIRECTORY))
    app.mount("/assets/desk", StaticFiles(directory=_PACKAGE_DIRECTORY / "assets"))
    for error_type in (HonsparkError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, _handle_error)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)  # for a body of unstated length
    app.middleware("http")(guard)
    return app


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise HonsparkError(f"Cannot listen on {host} port {port}: {cause}. Give another --port or --host.") from error
    # Otherwise each response on a keep-alive connection waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _build_template_environment(cache: WarehouseCache) -> Environment:
    environment = build_environment(_PACKAGE_DIRECTORY / "templates")
    environment.filters.update(
        get_site_path=pages.get_site_path, format_inline_code=_format_inline_code, describe_action=describe_action
    )
    environment.globals.update(live=True, cache=cache, LANGUAGES=LANGUAGES)
    for name in environment.list_templates():  # compile before the first request
        environment.get_template(name)
    return environment


def _format_inline_code(description: str | None) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(description or ""))))


def _handle_error(request: Request, error: Exception) -> Response:
    status, message = _describe_error(error)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
    return request.app.state.desk.render_page("failure.html", status, message=message, is_missing=status == 404)


def _describe_error(error: Exception) -> tuple[int, str]:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = "The body" if first["type"] == "json_invalid" else ".".join(map(str, first["loc"][1:])) or "The body"
        return 400, f"{field}: {first['msg']}. /api lists what is accepted."
    if isinstance(error, HTTPException):
        messages = {404: "There is nothing at this address.", 413: REQUEST_TOO_LARGE_MESSAGE}
        return error.status_code, messages.get(error.status_code, error.detail)
    if isinstance(error, OSError):
        return 500, f"{error.strerror or error}. Check the warehouse's permissions and the free space."
    return next((status for error_type, status in _STATUSES.items() if isinstance(error, error_type)), 500), str(error)
