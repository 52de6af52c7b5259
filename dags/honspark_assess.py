"""Crawls a list of sites, and then scores them on Spark.

A site that cannot be read gets `unknown` verdicts and a row in `errors`. Clearing a run fetches only those sites again.
"""

from airflow.sdk import Param, TriggerRule, dag, task

from honspark.interfaces.airflow import definitions
from honspark.interfaces.airflow.run_context import open_dag_run_context
from honspark.interfaces.airflow.spark_job import SparkJob


@dag(
    description="Crawl a list of sites and score them",
    doc_md=__doc__,
    params={
        "sites": Param(type="string", minLength=1, description="The file that lists the sites: text, CSV or .xlsx."),
        **definitions.SCORING_PARAMS,
        **definitions.CRAWLING_PARAMS,
        "batch_size": definitions.BATCH_SIZE_PARAM,
    },
    **definitions.DAG_DEFAULTS,
)
def honspark_assess() -> None:
    @task
    def plan() -> list[list[str]]:
        from honspark.interfaces.airflow import tasks

        with open_dag_run_context() as run:
            return tasks.plan_assessment(run)

    @task(pool=definitions.CRAWL_POOL, multiple_outputs=False)
    def crawl(sites: list[str]) -> dict[str, str]:
        from honspark.interfaces.airflow import tasks

        with open_dag_run_context() as run:
            return tasks.crawl_assessment_batch(run, sites)

    crawled = crawl.expand(sites=plan())
    scored = SparkJob(
        task_id="score",
        job="score",
        arguments=lambda run: [run.warehouse.resolve(run.crawl_directory)],
        trigger_rule=TriggerRule.ALL_DONE_MIN_ONE_SUCCESS,
    )
    # If a batch fails, the others are scored, and `publish` marks the DAG run as failed.
    crawled >> scored
    [crawled, scored] >> definitions.create_publish_task(definitions.VERDICTS_ASSET)


honspark_assess()
