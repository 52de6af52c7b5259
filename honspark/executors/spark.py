"""Runs tasks on Spark.

Rows cross the JVM as opaque Arrow blocks in an RDD. A DataFrame would convert each row twice and compile a query
plan first, and could not reach S3 without a connector that PySpark does not ship.
"""

import gc
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from threading import Event, Thread
from typing import Any, cast

from pyspark import Accumulator, Broadcast, SparkContext

from honspark.core.terminal import show_progress
from honspark.errors import HonsparkError
from honspark.executors.engine import Gather, Scatter, shuffle_in_process
from honspark.storage.throttle import HostBlockedError, throttle_task

_MIN_PARTITION_BYTES = 4 << 20
_MAX_PARTITION_BYTES = 1 << 30
_POLL_INTERVAL_SECONDS = 0.25


class SparkEngine:
    name = "spark"

    def __init__(self, context: SparkContext, max_concurrent_tasks: int | None = None) -> None:
        self.context = context
        self._max_concurrent_tasks = max_concurrent_tasks
        self.cores = context.defaultParallelism
        self._broadcasts: dict[int, tuple[object, Broadcast[Any]]] = {}

    def map[Shared, Task, Result](
        self, function: Callable[[Shared, Task], Result], tasks: Sequence[Task], shared: Shared, label: str
    ) -> list[Result]:
        if not tasks:
            return []
        broadcast = self._broadcast(shared)
        partition_count = min(len(tasks), self._max_concurrent_tasks or len(tasks))
        concurrent_task_count = min(partition_count, self._count_task_slots())
        with self._track_progress(label, len(tasks)) as finished:

            def run_task(task: Task) -> Result | HostBlockedError:
                try:
                    with _enter_task(finished), throttle_task(concurrent_task_count):
                        return function(broadcast.value, task)
                except HostBlockedError as error:
                    return error  # if it were raised, Spark would retry in a new worker, which knows of no block

            results = self.context.parallelize(tasks, partition_count).map(run_task).collect()
        if error := next((result for result in results if isinstance(result, HostBlockedError)), None):
            raise error
        return cast(list[Result], results)

    def shuffle[Shared, Task, Result](
        self,
        scatter: Scatter[Shared, Task],
        gather: Gather[Shared, Result],
        tasks: Sequence[Task],
        shared: Shared,
        partition_count: int,
        label: str,
    ) -> list[Result]:
        if partition_count == 1 and len(tasks) <= 1:  # saves a stage
            return self.map(partial(shuffle_in_process, scatter, gather), [tasks], shared, label)
        broadcast = self._broadcast(shared)
        with self._track_progress(label, len(tasks) + partition_count) as finished:

            def scatter_blocks(task: Task) -> Iterator[tuple[int, bytes]]:
                with _enter_task(finished):
                    yield from scatter(broadcast.value, task)

            def gather_blocks(blocks: Iterable[tuple[int, bytes]]) -> list[Result]:
                with _enter_task(finished):
                    return [gather(broadcast.value, (block for _, block in blocks))]

            scattered = self.context.parallelize(tasks, max(len(tasks), 1)).flatMap(scatter_blocks)
            return scattered.partitionBy(partition_count, int).mapPartitions(gather_blocks).collect()

    def compute_partition_count(self, size: int, cost_factor: int) -> int:
        """Return one partition per core, or fewer for a small `size`, because each partition writes its own files."""
        cores = max(self.cores, self.context.defaultParallelism)  # executors may have joined since the start
        busy_core_count = min(cores, math.ceil(size * cost_factor / _MIN_PARTITION_BYTES))
        return max(busy_core_count, math.ceil(size / _MAX_PARTITION_BYTES), 1)

    def _count_task_slots(self) -> int:
        """Return the cores that the job has or is configured to get, since executors may join during a stage."""
        conf = self.context.getConf()

        def get_number(name: str, default: int = 0) -> int:
            return int(conf.get(f"spark.{name}") or default)

        executor_count = max(get_number("executor.instances"), get_number("dynamicAllocation.maxExecutors"))
        configured_count = max(executor_count * get_number("executor.cores", 1), get_number("cores.max"))
        return max(self.cores, self.context.defaultParallelism, configured_count)

    def _broadcast[Shared](self, shared: Shared) -> Broadcast[Shared]:
        if id(shared) not in self._broadcasts:
            self._broadcasts[id(shared)] = shared, self.context.broadcast(shared)  # the reference prevents id reuse
        return self._broadcasts[id(shared)][1]

    @contextmanager
    def _track_progress(self, label: str, total: int) -> Iterator[Accumulator[int]]:
        """Yield a counter of finished tasks. A retried task may count twice, so it drives only the progress bar."""
        finished, stop_event = self.context.accumulator(0), Event()
        self.context.setJobDescription(label)
        with show_progress(f"{label} (tasks)", total) as advance:

            def poll_progress() -> None:
                shown_count = 0
                while not stop_event.wait(_POLL_INTERVAL_SECONDS):
                    finished_count = min(finished.value, total)
                    advance(finished_count - shown_count)
                    shown_count = finished_count

            poller = Thread(target=poll_progress, daemon=True)
            poller.start()
            try:
                yield finished
            finally:
                stop_event.set()
                poller.join()


@contextmanager
def _enter_task(finished: Accumulator[int]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HonsparkError(
            f"On an executor: {error}. Each needs the warehouse at the same address, and free space there."
        ) from error
    finished.add(1)
    _freeze_imported_objects()


@cache
def _freeze_imported_objects() -> None:
    """Exclude imported modules from the garbage collection that PySpark runs after each task, which saves 0.1 s."""
    gc.collect()
    gc.freeze()
