import pytest

from honspark.apps.wiki.articles import ArticleReadStats
from honspark.apps.wiki.labelled import read_labelled_articles
from honspark.settings import Settings
from honspark.vocabulary import load_vocabulary
from tests.support.wikis import build_labelled_articles, write_lines


@pytest.fixture(scope="session")
def lexicon():
    return load_vocabulary()


@pytest.fixture(scope="session")
def labelled_file(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("wiki") / "labelled.jsonl", build_labelled_articles())


@pytest.fixture(scope="session")
def rated(labelled_file, lexicon):
    return read_labelled_articles([str(labelled_file)], Settings(), lexicon, ArticleReadStats())
