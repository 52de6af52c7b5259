from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from honspark.storage.store import Store
from honspark.warehouse import journal


@pytest.fixture(autouse=True)
def early_compaction(monkeypatch):
    monkeypatch.setattr(journal, "COMPACTION_FILE_COUNT", 4)


def read_notes(warehouse):
    return sorted(int(row["note"]) for row in warehouse.rows("SELECT note FROM reviews"))


def test_rows_appended_at_once_are_each_kept_once_in_few_files(warehouse):
    with ThreadPoolExecutor(4) as pool:
        appends = [pool.submit(warehouse.append_rows, "reviews", [{"note": str(number)}]) for number in range(40)]
        while not all(append.done() for append in appends):
            finished = {number for number, append in enumerate(appends) if append.done()}
            seen = read_notes(warehouse)
            assert len(seen) == len(set(seen))
            assert finished <= set(seen)
    warehouse.append_rows("reviews", [{"note": "40"}])
    assert read_notes(warehouse) == list(range(41))
    assert len(list(Path(warehouse.location).glob("reviews/*.parquet"))) < 4


def test_an_interrupted_compaction_duplicates_no_row(warehouse, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Store, "delete", lambda *_: None)
        for number in range(4):
            warehouse.append_rows("reviews", [{"note": str(number)}])
    assert read_notes(warehouse) == [0, 1, 2, 3]
    warehouse.append_rows("reviews", [{"note": "4"}])
    assert read_notes(warehouse) == [0, 1, 2, 3, 4]
