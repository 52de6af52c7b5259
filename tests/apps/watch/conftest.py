import pytest

from tests.support.watching import start_watched_site


@pytest.fixture(scope="module")
def baseline_site(tmp_path_factory):
    with start_watched_site(tmp_path_factory.mktemp("baseline")) as watched:
        assert watched.run_round().alerts == []
        yield watched


@pytest.fixture
def site(baseline_site, tmp_path):
    """The conformant example site, after its first round."""
    baseline_site.restore_pages()
    return baseline_site.copy_to(tmp_path)
