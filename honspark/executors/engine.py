"""The interface of an engine, its in-process implementation, and the selection of one for a job."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from honspark.core.terminal import show_progress
from honspark.executors import spark_session
from honspark.settings import Settings
from honspark.storage.throttle import throttle_task

logger = logging.getLogger(__name__)

# The compressed bytes that one core scores while Spark starts and stops.
_START_UP_BYTES = 200 << 20


type Scatter[Shared, Task] = Callable[[Shared, Task], Iterable[tuple[int, bytes]]]  # partition index and block
type Gather[Shared, Result] = Callable[[Shared, Iterator[bytes]], Result]


class Engine(Protocol):
    """`shared` reaches each executor once. Tasks and results pass through the driver, so they must be small."""

    name: str
    cores: int

    def map[Shared, Task, Result](
        self, function: Callable[[Shared, Task], Result], tasks: Sequence[Task], shared: Shared, label: str
    ) -> list[Result]:
        """Return `function(shared, task)` for each task, in order. `label` names the progress bar."""

    def shuffle[Shared, Task, Result](
        self,
        scatter: Scatter[Shared, Task],
        gather: Gather[Shared, Result],
        tasks: Sequence[Task],
        shared: Shared,
        partition_count: int,
        label: str,
    ) -> list[Result]:
        """Call `scatter` on each task, and then `gather` on each partition."""

    def compute_partition_count(self, size: int, cost_factor: int) -> int:
        """Return the partition count for a shuffle of `size` bytes, with the `cost_factor` of `shuffle_by_key`."""


class InlineEngine:
    """Run every task in this process, sequentially, with no JVM."""

    name = "inline"
    cores = 1

    def map[Shared, Task, Result](
        self, function: Callable[[Shared, Task], Result], tasks: Sequence[Task], shared: Shared, label: str
    ) -> list[Result]:
        results = []
        with show_progress(f"{label} (tasks)", len(tasks)) as advance:
            for task in tasks:
                with throttle_task():
                    results.append(function(shared, task))
                advance(1)
        return results

    def shuffle[Shared, Task, Result](
        self,
        scatter: Scatter[Shared, Task],
        gather: Gather[Shared, Result],
        tasks: Sequence[Task],
        shared: Shared,
        partition_count: int,
        label: str,
    ) -> list[Result]:
        with show_progress(label):
            return [shuffle_in_process(scatter, gather, shared, tasks)]

    def compute_partition_count(self, size: int, cost_factor: int) -> int:
        return 1


def shuffle_in_process[Shared, Task, Result](
    scatter: Scatter[Shared, Task], gather: Gather[Shared, Result], shared: Shared, tasks: Sequence[Task]
) -> Result:
    """Return the result of a shuffle that has one partition."""
    return gather(shared, (block for task in tasks for _, block in scatter(shared, task)))


def group_by_size[Task](items: Iterable[Task], get_size: Callable[[Task], int], limit: float) -> list[list[Task]]:
    """Group consecutive `items` into tasks whose sizes sum to at most `limit`. A larger item gets its own task."""
    groups: list[list[Task]] = []
    capacity = 0.0
    for item in items:
        size = get_size(item)
        if not groups or size > capacity:
            groups.append([])
            capacity = limit
        groups[-1].append(item)
        capacity -= size
    return groups


@contextmanager
def open_engine(
    settings: Settings, input_bytes: int | None, max_concurrent_tasks: int | None = None
) -> Iterator[Engine]:
    """Yield the engine for a job that reads `input_bytes`, which is None if the size is unknown."""
    if settings.master and settings.engine == "inline":
        logger.warning("The engine is inline, so the master %s is not used.", settings.master)
    if settings.engine == "spark" or (settings.engine == "auto" and _should_use_spark(settings, input_bytes)):
        from honspark.executors.spark import SparkEngine

        with spark_session.open_spark_context(settings.master) as context:
            yield SparkEngine(context, max_concurrent_tasks)
    else:
        yield InlineEngine()


def _should_use_spark(settings: Settings, input_bytes: int | None) -> bool:
    if settings.master or spark_session.has_external_spark():
        return True
    core_count = os.process_cpu_count() or 1
    if input_bytes is not None and input_bytes * (1 - 1 / core_count) < _START_UP_BYTES:
        return False
    if not spark_session.has_java():
        logger.warning("Working on one core, because Spark needs Java. %s.", spark_session.JAVA_INSTALL_HINT)
    return spark_session.has_java()
