"""Runs tasks in this process or on Spark. The tasks are the same functions either way, so the rows are too."""

from honspark.executors.engine import Engine, InlineEngine, group_by_size, open_engine
from honspark.executors.shuffle import shuffle_by_key

__all__ = ["Engine", "InlineEngine", "group_by_size", "open_engine", "shuffle_by_key"]
