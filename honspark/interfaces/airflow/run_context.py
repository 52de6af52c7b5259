"""The run id, settings and S3 credentials of a DAG run, which are the same for every task and every attempt."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

from airflow.sdk import Connection, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException

from honspark.errors import UsageError
from honspark.settings import Settings, load_settings, set_variables

if TYPE_CHECKING:
    from honspark.warehouse import Staging, Warehouse

# The settings that params may override. Passwords, programs and the address guard stay with the administrator.
_OVERRIDABLE_SETTINGS = ("warehouse", "registry", "model", "max_pages", "delay", "proxy")
_EXPORT_DIRECTORY = "export"
_PROMOTED_MODEL_PATH = "models/promoted.npz"

# The keys of the extra are those of the Amazon provider's connections.
_AWS_VARIABLES_BY_KEY = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "region_name": "AWS_REGION",
    "endpoint_url": "AWS_ENDPOINT_URL",
    "profile_name": "AWS_PROFILE",
    "verify": "AWS_CA_BUNDLE",
}


class EventExtra(TypedDict, total=False):
    warehouse: str
    archives: str | list[str]


@dataclass(frozen=True)
class DagRunContext:
    run_id: str
    params: Mapping[str, Any]  # validated by Airflow
    events: list[EventExtra]  # the extras of the asset events that started the run, oldest first
    overrides: Mapping[str, Any]  # by setting name
    aws_variables: Mapping[str, str] = field(repr=False)

    @property
    def settings(self) -> Settings:
        return load_settings(**self.overrides)

    @property
    def warehouse(self) -> Warehouse:
        from honspark.warehouse import Warehouse

        return Warehouse(self.settings.warehouse)

    @property
    def staging(self) -> Staging:
        from honspark.warehouse import Staging

        return Staging(self.warehouse.store, self.run_id)

    @property
    def crawl_directory(self) -> str:
        """The name in the warehouse."""
        return f"crawls/{self.run_id}"

    def refresh_outputs(self) -> str:
        """Refresh the export and, if there is one, the search index. Return the location of the export."""
        from honspark.apps.search.building import update_existing_index
        from honspark.warehouse.export import export_views

        store = self.warehouse.store
        export_views(store, directory := self.settings.export_directory or store.get_path(_EXPORT_DIRECTORY))
        update_existing_index(self.settings)
        return directory

    def get_run_summary(self) -> dict[str, str | int]:
        """Return the committed run's summary, as the extra of an asset event."""
        (run,) = self.warehouse.rows(
            "SELECT run_id, status, sites, pages, errors FROM runs WHERE run_id = ?", [self.run_id]
        )
        return {"warehouse": self.warehouse.location, **run}


def get_active_model_path(settings: Settings) -> str:
    """Return the model file that retraining replaces. It may not exist yet."""
    from honspark.storage.store import Store

    return settings.model or Store.from_location(settings.warehouse).get_path(_PROMOTED_MODEL_PATH)


@contextmanager
def open_dag_run_context() -> Iterator[DagRunContext]:
    """Yield the current task's context. A UsageError in the block fails the task without retries."""
    from honspark.warehouse.crawl_mirror import delete_mirrors

    try:
        with set_variables(aws_variables := read_aws_variables(load_settings().aws_connection)):
            yield _build_run_context(get_current_context(), aws_variables)
    except UsageError as error:
        raise AirflowFailException(str(error)) from error
    finally:
        delete_mirrors()


def _build_run_context(context: Any, aws_variables: Mapping[str, str]) -> DagRunContext:
    from honspark.storage.store import Store

    dag, params = context["dag"], dict(context["params"])
    if unknown := sorted(params.keys() - dag.params.keys()):
        raise UsageError(f"{dag.dag_id} has no param {unknown[0]!r}. It takes {', '.join(dag.params)}.")
    triggers = [event for events in context["triggering_asset_events"].values() for event in events]
    events = [event.extra for event in sorted(triggers, key=lambda event: event.timestamp)]
    warehouses = [event["warehouse"] for event in events if event.get("warehouse")]
    overrides = {"warehouse": warehouses[-1]} if warehouses else {}
    overrides |= {name: params[name] for name in _OVERRIDABLE_SETTINGS if params.get(name) not in (None, "")}
    settings = load_settings(**overrides)
    if not settings.model and Store.from_location(settings.warehouse).get_file_info(_PROMOTED_MODEL_PATH).size:
        overrides["model"] = get_active_model_path(settings)
    return DagRunContext(_build_run_id(dag.dag_id, context["run_id"]), params, events, overrides, aws_variables)


def _build_run_id(dag_id: str, airflow_run_id: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9]+", "-", re.sub(r"(?<=:\d\d)[.+]\d.*|:", "", airflow_run_id))[:80].strip("-")
    return f"{dag_id.removeprefix('honspark_')}-{slug}-{hashlib.sha256(airflow_run_id.encode()).hexdigest()[:6]}"


def read_aws_variables(connection_id: str | None) -> dict[str, str]:
    """Return the `AWS_*` variables for `connection_id`, or none if it is None."""
    if not connection_id:
        return {}
    try:
        connection = Connection.get(connection_id)
    except AirflowNotFoundException as error:
        raise UsageError(f"Airflow has no connection {connection_id!r}. Add it, or change `aws_connection`.") from error
    values = dict(connection.extra_dejson)
    if values.get("role_arn"):
        raise UsageError(f"The role_arn of {connection_id!r} is not assumed. Put it in an AWS profile: `profile_name`.")
    if connection.login:
        values |= {"aws_access_key_id": connection.login, "aws_secret_access_key": connection.password}
    variables = {
        name: value for key, name in _AWS_VARIABLES_BY_KEY.items() if isinstance(value := values.get(key), str)
    }
    # An empty token keeps the worker's own from being combined with the connection's key.
    return ({"AWS_SESSION_TOKEN": ""} if "AWS_ACCESS_KEY_ID" in variables else {}) | variables
