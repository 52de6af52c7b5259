"""The operator that submits a file of jobs/ for the current DAG run, and the callbacks of the screening job."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import Connection, Context
from airflow.sdk.exceptions import AirflowException, AirflowNotFoundException

from honspark.core.resources import get_resource_path
from honspark.errors import HonsparkError, UsageError
from honspark.interfaces.airflow.definitions import MODEL_ASSET, SPARK_POOL
from honspark.interfaces.airflow.run_context import DagRunContext, open_dag_run_context
from honspark.interfaces.airflow.submission import plan_submission
from honspark.settings import set_variables

_CONNECTION_ID = "spark_default"
_LOCAL_CONNECTION = json.dumps({"conn_type": "spark", "host": "local[*,2]"})


class SparkJob(SparkSubmitOperator):
    """Submit jobs/`job`.py with `arguments`, and succeed if it commits its run, unless `verify` raises.

    YARN and Kubernetes do not pass on the driver's exit status, so it cannot tell the outcome.
    """

    def __init__(
        self,
        *,
        job: str,
        arguments: Callable[[DagRunContext], list[str]],
        verify: Callable[[DagRunContext], None] | None = None,
        is_repeatable: bool = True,  # False: the job keeps an existing commit of its run
        **options: Any,
    ) -> None:
        defaults = {"pool": SPARK_POOL, "inlets": [MODEL_ASSET], "name": f"honspark-{job}", "conn_id": _CONNECTION_ID}
        # A retry resumes from the run's checkpoints, so it need not reconnect to the earlier application.
        options = defaults | {"durable": False} | options
        super().__init__(application=str(get_resource_path("jobs") / f"{job}.py"), **options)
        self.job, self.arguments, self.verify, self.is_repeatable = job, arguments, verify, is_repeatable

    def execute(self, context: Context) -> None:
        from honspark.warehouse.commits import read_commit

        _configure_spark_environment()
        with open_dag_run_context() as run:
            store, failure = run.warehouse.store, None
            earlier_commit = read_commit(store, run.run_id)
            try:
                self._submit(context, run)
            except AirflowException as error:
                failure = error
            commit = read_commit(store, run.run_id)
            if commit and not (self.is_repeatable and commit == earlier_commit):
                if self.verify:
                    self.verify(run)
                return
            # The provider exposes the exit status only in private attributes; pyproject.toml caps its version.
            process = self._hook._submit_sp if self._hook else None
            if process and process.returncode == UsageError.exit_status:
                raise UsageError(str(failure)) from failure
            raise failure or HonsparkError(
                f"The job ended without committing the run {run.run_id} to {store.location}. See the driver's log, "
                "and check that it has the warehouse at that address."
            )

    def _submit(self, context: Context, run: DagRunContext) -> None:
        settings = replace(run.settings, warehouse=run.warehouse.location)
        try:
            connection = self._get_hook()._connection
        except (NameError, RuntimeError) as error:  # the provider raises either if it has no Kubernetes client
            raise UsageError("A k8s:// master needs: pip install apache-airflow-providers-cncf-kubernetes") from error
        directory = Connection.get(self._conn_id).extra_dejson.get("jobs-directory") or get_resource_path("jobs")
        submission = plan_submission(
            Path(directory, f"{self.job}.py"),
            connection["master"],
            connection["deploy_mode"],
            settings,
            run.aws_variables,
        )
        self.application, self.conf = submission.application, submission.conf | (self.conf or {})
        model = [f"--model={settings.model}"] if settings.model else []
        self.application_args = ["--run-id", run.run_id, f"--warehouse={settings.warehouse}", *model]
        self.application_args += self.arguments(run)
        with NamedTemporaryFile("w", encoding="utf-8", suffix=".conf") as file, set_variables(submission.variables):
            hook = self._hook = self._get_hook()
            if submission.secret_conf:
                print(submission.format_properties(), file=file, flush=True)
                # The provider cannot pass --load-spark-defaults, without which the file would replace those defaults.
                command = [*hook._get_spark_binary_path(), "--properties-file", file.name, "--load-spark-defaults"]
                hook._get_spark_binary_path = command.copy  # type: ignore[method-assign]
            super().execute(context)


def _configure_spark_environment() -> None:
    """Default to a local master and this interpreter, instead of YARN and the first Python on PATH."""
    from honspark.executors.spark_session import JAVA_INSTALL_HINT, has_java

    if not has_java():
        raise HonsparkError(f"Spark needs Java, and there is none. {JAVA_INSTALL_HINT}.")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    try:
        Connection.get(_CONNECTION_ID)
    except AirflowNotFoundException:
        os.environ[f"AIRFLOW_CONN_{_CONNECTION_ID.upper()}"] = _LOCAL_CONNECTION


def build_screen_arguments(run: DagRunContext) -> list[str]:
    """Return the arguments of jobs/screen.py, from the params and the triggering asset events."""
    sources = [run.params["archives"], *(event.get("archives") for event in run.events)]
    archives = [
        archive for source in sources if source for archive in ([source] if isinstance(source, str) else source)
    ]
    if not archives:
        raise UsageError("There is nothing to screen. Name `archives`, in the params or in the asset event's extra.")
    options = {
        "registry": run.settings.registry,
        "base-url": run.params["base_url"],
        "confirm": run.params["confirm"],
    }
    return [*(f"--{name}={value}" for name, value in options.items() if value), "--", *dict.fromkeys(archives)]


def require_every_archive(run: DagRunContext) -> None:
    """Raise if a whole archive failed, so that the retry reads it. A damaged record is only listed in `errors`."""
    failed = run.warehouse.rows("FROM errors JOIN inputs USING (run_id, source) WHERE run_id = ?", [run.run_id])
    if failed:
        raise HonsparkError(
            f"{len(failed):,} of the archives could not be read to the end, such as {failed[0]['source']}: "
            f"{failed[0]['reason']}. The candidates from the rest are in the run {run.run_id}."
        )
