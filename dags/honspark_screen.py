"""Ranks the health sites of a new crawl that are not in the registry.

It runs for each event on the asset `honspark_crawl`, whose extra names the `archives`, or by hand.
"""

from airflow.sdk import Param, dag

from honspark.interfaces.airflow import definitions
from honspark.interfaces.airflow.spark_job import SparkJob, build_screen_arguments, require_every_archive


@dag(
    description="Rank the health sites of a new crawl",
    doc_md=__doc__,
    schedule=[definitions.CRAWL_ASSET],
    params={
        "archives": Param(
            None,
            type=["null", "array", "string"],
            items={"type": "string"},
            description="Files, directories, globs, warc.paths.gz, https:// or s3://, one on each line.",
        ),
        "registry": definitions.REGISTRY_PARAM,
        "base_url": definitions.create_param("string", "What the paths in a warc.paths.gz are relative to."),
        "confirm": Param(0, type="integer", minimum=0, description="Number of top candidates to crawl in full."),
        **definitions.SCORING_PARAMS,
        **definitions.CRAWLING_PARAMS,
    },
    **definitions.DAG_DEFAULTS,
)
def honspark_screen() -> None:
    screened = SparkJob(task_id="screen", job="screen", arguments=build_screen_arguments, verify=require_every_archive)
    screened >> definitions.create_publish_task(definitions.CANDIDATES_ASSET)


honspark_screen()
