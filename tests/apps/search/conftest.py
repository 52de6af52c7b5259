import pytest

import honspark
from tests.support.searching import PAGES, score_pages


@pytest.fixture(scope="package")
def warehouse(tmp_path_factory):
    directory = tmp_path_factory.mktemp("search") / "warehouse"
    score_pages(directory, PAGES)
    honspark.build_index(directory)
    return directory


@pytest.fixture(scope="package")
def index(warehouse):
    return honspark.open_index(warehouse)
