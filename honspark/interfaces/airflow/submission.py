"""What spark-submit needs so that a job gets its settings and credentials, for each master and deploy mode."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from honspark.errors import UsageError
from honspark.settings import Settings

_DRIVER_VARIABLE_PREFIXES = {"yarn": "spark.yarn.appMasterEnv.", "k8s": "spark.kubernetes.driverEnv."}
_CLUSTER_CONF = {
    # Airflow retries the task. YARN would also repeat a job that committed and then exited with status 3.
    "yarn": {"spark.yarn.maxAppAttempts": "1", "spark.yarn.submit.waitAppCompletion": "true"},
    "k8s": {"spark.kubernetes.submission.waitAppCompletion": "true"},
}
_REDACTED_NAMES = "(?i)secret|password|token|access[._]?key|proxy"


@dataclass(frozen=True)
class Submission:
    application: str
    conf: dict[str, str] = field(default_factory=dict)
    secret_conf: dict[str, str] = field(default_factory=dict)  # for a private file, since a command line is public
    variables: dict[str, str] = field(default_factory=dict)  # for spark-submit, whose child is a client-mode driver

    def format_properties(self) -> str:
        """Return `secret_conf` as a Java properties file."""
        return "".join(f"{key}={re.sub(r'[\\\n\r]', r'\\\g<0>', value)}\n" for key, value in self.secret_conf.items())


def plan_submission(
    application: Path, master: str, deploy_mode: str | None, settings: Settings, aws_variables: Mapping[str, str]
) -> Submission:
    """Return how to submit `application`. A driver in the cluster has neither the worker's variables nor its files."""
    manager = re.split(r"[:\[]", master)[0]
    if manager == "sc":
        raise UsageError("Spark Connect is not supported, since it has no RDDs. Give spark_default a master URL.")
    variables, proxy = _format_settings(settings), {"HONSPARK_PROXY": settings.proxy} if settings.proxy else {}
    secret_conf = {} if manager == "local" and not settings.master else _add_prefix("spark.executorEnv.", aws_variables)
    if deploy_mode != "cluster":
        return Submission(str(application), {}, secret_conf, variables | proxy)
    if manager not in _DRIVER_VARIABLE_PREFIXES:
        raise UsageError(f"Spark runs no Python job in cluster mode on {master}. Set deploy-mode to client.")
    prefix = _DRIVER_VARIABLE_PREFIXES[manager]
    variables.pop("HONSPARK_MASTER", None)
    secret_conf |= _add_prefix(prefix, {**aws_variables, **proxy})
    if proxy:
        secret_conf["spark.redaction.regex"] = _REDACTED_NAMES
    # With local://, Kubernetes takes the file from the image, and needs no place to upload it to.
    location = f"local://{application}" if manager == "k8s" else str(application)
    return Submission(location, _CLUSTER_CONF[manager] | _add_prefix(prefix, variables), secret_conf)


def _format_settings(settings: Settings) -> dict[str, str]:
    """Return the variables for the settings that are not secret and differ from their defaults."""
    return {
        f"HONSPARK_{setting.name.upper()}": str(value)
        for setting in fields(settings)
        if setting.repr and (value := getattr(settings, setting.name)) != setting.default
    }


def _add_prefix(prefix: str, variables: Mapping[str, str]) -> dict[str, str]:
    return {prefix + name: value for name, value in variables.items()}
