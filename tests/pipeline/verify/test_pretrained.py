import errno
import os

import huggingface_hub
import pytest

from honspark.errors import HonsparkError
from honspark.pipeline.verify import pretrained
from honspark.pipeline.verify.pretrained import locate_pretrained

load_vocabulary = pretrained.load_vocabulary.__wrapped__


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def refuse_download(*arguments, **options):
    raise OSError("no route to host")


def test_named_directory_is_read_once_and_cached(monkeypatch):
    directory = pretrained.locate_pretrained()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse_download)
    expected = load_vocabulary(str(directory)).get_embeddings([5, 70_000])
    assert load_vocabulary().get_embeddings([5, 70_000]).tolist() == expected.tolist()


def test_failed_download_says_how_to_get_the_weights(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse_download)
    with pytest.raises(HonsparkError, match=r"no route to host.*HONSPARK_PRETRAINED_DIRECTORY.*--no-verify"):
        load_vocabulary()


@pytest.mark.parametrize("content", [None, b"", b"not a model"])
def test_unusable_directory_is_named(tmp_path, content):
    for name in (pretrained.WEIGHTS_FILE, pretrained.TOKENIZER_FILE) if content is not None else ():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(HonsparkError, match=f"cannot be read from {tmp_path}"):
        load_vocabulary(str(tmp_path))


def test_without_a_writable_home_the_download_goes_to_a_private_directory(tmp_path, monkeypatch):
    def download_file(repository, name, etag_timeout, cache_dir=None):
        if cache_dir is None:
            raise PermissionError(errno.EACCES, "Permission denied")
        return cache_dir / name

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert locate_pretrained() == tmp_path / f"honspark-cache-{os.getuid()}"
