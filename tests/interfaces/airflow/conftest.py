import pytest

from tests.support.airflows import start_local_airflow


@pytest.fixture(scope="session")
def airflow(tmp_path_factory):
    with start_local_airflow(tmp_path_factory.mktemp("airflow")) as running:
        yield running
