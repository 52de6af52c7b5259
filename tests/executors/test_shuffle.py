import random

import pyarrow as pa
import pytest

from honspark.executors import InlineEngine, external_sort, group_by_size, shuffle_by_key


class PartitioningEngine(InlineEngine):
    """Keeps its partitions apart, as Spark does."""

    def compute_partition_count(self, size, cost_factor):
        return 5

    def shuffle(self, scatter, gather, tasks, shared, partitions, label):
        blocks = [block for task in tasks for block in scatter(shared, task)]
        return [gather(shared, (block for home, block in blocks if home == expected)) for expected in range(partitions)]


def generate_batches(seed, keys):
    noise = random.Random(seed)
    schema = pa.schema({"key": pa.string(), "number": pa.int64()})
    return [
        pa.RecordBatch.from_pylist(
            [
                {"key": f"é{noise.randrange(keys)}", "number": noise.choice([None, noise.randrange(50)])}
                for _ in range(noise.choice([0, 1, 30, 200]))
            ],
            schema,
        )
        for _ in range(noise.randrange(1, 40))
    ]


def list_rows(batches):
    return [
        (row["key"], -1 if row["number"] is None else row["number"]) for batch in batches for row in batch.to_pylist()
    ]


@pytest.mark.parametrize("keys", [1, 7, 5000])
@pytest.mark.parametrize("seed", range(4))
def test_sorting_through_a_file_agrees_with_sorted(monkeypatch, seed, keys):
    monkeypatch.setattr(external_sort, "RUN_BYTES", 3000)
    monkeypatch.setattr(external_sort, "BLOCK_ROWS", 16)
    batches = generate_batches(seed, keys)
    assert list_rows(external_sort.sort_rows(batches, ["key", "number"])) == sorted(list_rows(batches))


def test_external_sort_has_bounded_memory(monkeypatch):
    monkeypatch.setattr(external_sort, "RUN_BYTES", 1 << 20)
    noise, before = random.Random(0), pa.total_allocated_bytes()
    batches = (pa.record_batch({"key": [noise.randbytes(100) for _ in range(2000)]}) for _ in range(100))
    held = [pa.total_allocated_bytes() - before for _ in external_sort.sort_rows(batches, ["key"])]
    assert max(held) < 5 << 20 < 100 * 2000 * 100


@pytest.mark.parametrize("engine", [InlineEngine(), PartitioningEngine()], ids=["one partition", "five"])
@pytest.mark.parametrize(
    "batches", [[], generate_batches(1, 2), generate_batches(2, 300)], ids=["empty", "skewed", "wide"]
)
def test_each_key_arrives_whole_and_sorted_in_one_partition(engine, batches):
    partitions = shuffle_by_key(
        engine,
        batches,
        None,
        size_of=len,
        read=lambda _, batch: [batch],
        key="key",
        then_by=["number"],
        consume=lambda _, sorted_batches: list_rows(sorted_batches),
        label="Testing",
    )
    assert len(partitions) == engine.compute_partition_count(1, 1) or not batches
    assert all(partition == sorted(partition) for partition in partitions)
    assert sorted(row for partition in partitions for row in partition) == sorted(list_rows(batches))
    assert sum(len(dict(partition)) for partition in partitions) == len(dict(list_rows(batches)))


def test_grouping_keeps_the_order_and_gives_a_large_item_a_task():
    assert group_by_size([3, 4, 9, 1, 0, 6, 1], int, 7) == [[3, 4], [9], [1, 0, 6], [1]]
