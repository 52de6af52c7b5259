"""Loads the JVM classes that honspark's jobs need, for the class archive that `make test` uses."""

from pyspark import SparkConf, SparkContext

with SparkContext(conf=SparkConf().set("spark.ui.enabled", "false")) as context:
    shared = context.broadcast(1)
    context.parallelize([0], 1).map(lambda key: (key, shared.value)).partitionBy(2).collect()
