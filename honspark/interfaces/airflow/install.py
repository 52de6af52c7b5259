"""Installation of the DAGs and their pools into the Airflow of this environment."""

import shutil
from pathlib import Path
from typing import TypedDict

from honspark.core.resources import get_resource_path
from honspark.errors import HonsparkError


class InstallAction(TypedDict):
    kind: str
    name: str
    action: str


def install_dags(directory: Path | None) -> list[InstallAction]:
    """Copy the DAGs to `directory` (default: Airflow's `dags_folder`), and create the pools that are missing."""
    try:
        import airflow.providers.apache.spark  # noqa: F401
        from airflow.configuration import conf
        from sqlalchemy.exc import SQLAlchemyError
    except ImportError as error:
        raise HonsparkError("Airflow or its Spark provider is missing. Run: pip install 'honspark[airflow]'") from error

    try:
        pools = _create_pools()
    except SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise HonsparkError(
            f"Airflow's database is not ready ({cause}). Check AIRFLOW_HOME, and run: airflow db migrate"
        ) from error
    return [*_copy_dags(directory or Path(conf.get("core", "dags_folder")).expanduser()), *pools]


def _copy_dags(directory: Path) -> list[InstallAction]:
    directory.mkdir(parents=True, exist_ok=True)
    rows: list[InstallAction] = []
    for source in sorted(get_resource_path("dags").glob("*.py")):
        target, action = directory / source.name, "added"
        if target.exists() and target.read_bytes() == source.read_bytes():
            action = "up to date"
        else:
            if target.exists():  # it may contain local edits
                action = f"replaced; the old one is {target.replace(f'{target}.previous').name}"
            shutil.copyfile(source, target)
        rows.append({"kind": "DAG", "name": str(target), "action": action})
    return rows


def _create_pools() -> list[InstallAction]:
    from airflow.models.pool import Pool

    from honspark.interfaces.airflow.definitions import POOLS

    rows: list[InstallAction] = []
    for name, (slots, description) in POOLS.items():
        exists = Pool.get_pool(name) is not None
        if not exists:
            Pool.create_or_update_pool(name, slots, description, include_deferred=False)
        rows.append({"kind": "pool", "name": name, "action": "kept" if exists else "added"})
    return rows
