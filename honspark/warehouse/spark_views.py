"""The warehouse's tables and views for Spark SQL."""

from functools import reduce
from typing import TYPE_CHECKING

import pyarrow as pa

from honspark.core.schemas import get_table_definition, list_table_names, load_views, sort_views
from honspark.storage.store import Store
from honspark.warehouse.snapshot import Snapshot

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def create_spark_views(spark: SparkSession, store: Store) -> None:
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_schema

    snapshot = Snapshot.from_store(store)
    root = f"file://{store.location}" if store.is_local else store.location.replace("s3://", "s3a://", 1)
    for name in list_table_names():
        schema = from_arrow_schema(get_table_definition(name).arrow_schema.append(pa.field("run_id", pa.string())))
        if name == "runs":  # Spark skips a marker while it has its hidden name
            frames = [
                spark.createDataFrame([commit.to_row() for commit in snapshot.commits], schema).coalesce(1).cache()
            ]
        else:
            reader = spark.read.schema(schema).option("basePath", f"{root}/{name}")  # which makes run_id a column
            frames = [
                reader.parquet(*(f"{root}/{file}" for file in files))
                for files in (snapshot.get_run_files(name), snapshot.list_appended_files(name))
                if files
            ] or [spark.createDataFrame([], schema).limit(0)]
        reduce(DataFrame.union, frames).createOrReplaceTempView(name)
    for view in sort_views(load_views()):
        spark.sql(view.select).createOrReplaceTempView(view.name)
