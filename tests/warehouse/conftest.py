import pytest

from honspark.warehouse import Warehouse


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path / "ware house's")


@pytest.fixture(params=[0, 20, 100_000], ids=["no file joined", "some", "all"])
def any_file_size(request, monkeypatch):
    """Tests write tiny files, which a query would always join in memory."""
    monkeypatch.setattr("honspark.warehouse.snapshot._MAX_JOINED_ROWS", request.param)
