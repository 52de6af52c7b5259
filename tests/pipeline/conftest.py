from functools import partial

import pytest

import honspark


@pytest.fixture
def warehouse(tmp_path):
    return honspark.Warehouse(tmp_path / "warehouse")


@pytest.fixture
def score(warehouse):
    return partial(honspark.score, warehouse=warehouse.location, engine="inline")
