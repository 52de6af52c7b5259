"""Retrains on reviewers' decisions, and promotes the new model only if it is no worse on sites that it never saw.

It runs whenever another DAG brings verdicts or candidates, and skips unless there is a model to promote.
"""

from typing import Any

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowSkipException

from honspark.interfaces.airflow import definitions
from honspark.interfaces.airflow.run_context import get_active_model_path, open_dag_run_context


@dag(
    description="Retrain on reviewers' decisions",
    doc_md=__doc__,
    schedule=definitions.VERDICTS_ASSET | definitions.CANDIDATES_ASSET,
    params=definitions.SCORING_PARAMS,
    **definitions.DAG_DEFAULTS,
)
def honspark_retrain() -> None:
    @task(pool=definitions.SPARK_POOL, outlets=[definitions.MODEL_ASSET])
    def retrain(outlet_events: Any = None) -> None:
        from honspark.apps.review.promotion import retrain_and_promote

        with open_dag_run_context() as run:
            path = get_active_model_path(run.settings)
            result = retrain_and_promote(run.warehouse.require_existing(), path)
        if not result.promoted:
            raise AirflowSkipException(f"The model stays. {result.reason}")
        outlet_events[definitions.MODEL_ASSET].extra = {
            "model": path,
            "version": result.candidate_version,
            "reason": result.reason,
        }

    retrain()


honspark_retrain()
