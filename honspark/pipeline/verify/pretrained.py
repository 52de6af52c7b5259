"""The pretrained tokenizer and word embeddings, which are downloaded once and cached in a compact form."""

import errno
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from honspark.core.cache_directories import create_cache_directory, get_user_cache_directory
from honspark.core.model_hub import limit_hub_timeouts
from honspark.errors import HonsparkError
from honspark.storage.store import write_atomically

PRETRAINED_NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WEIGHTS_FILE, TOKENIZER_FILE = "model.safetensors", "sentencepiece.bpe.model"
EMBEDDINGS_KEY = "embeddings.word_embeddings.weight"
START_ROW, END_ROW, UNKNOWN_ROW = 0, 2, 3

_EXPECTED_CHECKSUM = 0x0141AC49  # of the tokenizer and embeddings that the verifier was fine-tuned with
_LATIN_PIECE = re.compile("[\x00-\u024f\u2000-\u27bf]+")  # Latin letters, punctuation and symbols
_CHUNK_ROW_COUNT = 8192
_CACHE_ERRORS = (OSError, ValueError, EOFError, zipfile.BadZipFile)


@dataclass(frozen=True, eq=False)
class PretrainedVocabulary:
    """The embeddings of the Latin-script tokens, quantized to one byte: 44 MB in place of 384 MB."""

    tokenizer_model: np.ndarray  # the bytes of a SentencePiece model of those tokens; an id is its row minus one
    model_ids: np.ndarray  # for each row of `embeddings`, the token's id in the pretrained model
    embeddings: np.ndarray
    scales: np.ndarray  # for each row

    def get_embeddings(self, rows: list[int] | np.ndarray) -> np.ndarray:
        return self.embeddings[rows] * self.scales[rows]


@cache
def load_vocabulary(pretrained_directory: str | None = None) -> PretrainedVocabulary:
    """Return the cached vocabulary, or else build it from `pretrained_directory` or from the Hugging Face Hub."""
    name = f"latin-vocabulary-{_EXPECTED_CHECKSUM:08x}.npz"
    # The user's cache may be filled and read-only, as in a container image.
    for get_directory in (get_user_cache_directory, create_cache_directory):
        with suppress(*_CACHE_ERRORS), np.load(get_directory() / name) as arrays:
            return PretrainedVocabulary(**arrays)
    vocabulary = _build_vocabulary(locate_pretrained(pretrained_directory))
    # Without a writable cache, each process builds the vocabulary again.
    with suppress(OSError), write_atomically(create_cache_directory() / name) as path, path.open("wb") as file:
        np.savez(file, **vars(vocabulary))
    return vocabulary


def locate_pretrained(pretrained_directory: str | None = None) -> Path:
    """Return the directory with `WEIGHTS_FILE` and `TOKENIZER_FILE`, downloading them if none is given."""
    if pretrained_directory:
        return Path(pretrained_directory).expanduser()
    from huggingface_hub import hf_hub_download

    def download_file(name: str) -> str:
        try:
            return hf_hub_download(PRETRAINED_NAME, name, etag_timeout=30)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
                raise
            return hf_hub_download(PRETRAINED_NAME, name, etag_timeout=30, cache_dir=create_cache_directory())

    limit_hub_timeouts()
    try:
        paths = [download_file(name) for name in (TOKENIZER_FILE, WEIGHTS_FILE)]
    except Exception as error:  # the client raises the exceptions of several HTTP libraries
        raise _build_error(f"cannot be downloaded ({str(error).partition('\n')[0]})") from error
    return Path(paths[0]).parent


def _build_vocabulary(directory: Path) -> PretrainedVocabulary:
    from google.protobuf.message import DecodeError
    from safetensors import SafetensorError, safe_open
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    try:
        tokenizer_model = (directory / TOKENIZER_FILE).read_bytes()
        tokenizer = ModelProto.FromString(tokenizer_model)
        # The model's ids are those of SentencePiece plus one, after four special tokens.
        is_kept = np.array([True, *(bool(_LATIN_PIECE.fullmatch(entry.piece)) for entry in tokenizer.pieces)])
        embeddings, scales = [], []
        for start in range(0, len(is_kept), _CHUNK_ROW_COUNT):
            mask = is_kept[start : start + _CHUNK_ROW_COUNT]
            with safe_open(directory / WEIGHTS_FILE, "numpy") as weights:  # closing releases the mapped pages
                chunk = weights.get_slice(EMBEDDINGS_KEY)[start : start + len(mask)][mask]
            scales.append(np.abs(chunk).max(axis=1, keepdims=True) / np.float32(127))
            embeddings.append(np.rint(chunk / scales[-1]).astype(np.int8))
    except (OSError, DecodeError, IndexError, SafetensorError) as error:
        raise _build_error(f"cannot be read from {directory} ({error})") from error
    kept_pieces = list(compress(tokenizer.pieces, is_kept[1:]))  # a tokenizer loads in proportion to its size
    trimmed = ModelProto(pieces=kept_pieces, normalizer_spec=tokenizer.normalizer_spec)
    vocabulary = PretrainedVocabulary(
        np.frombuffer(trimmed.SerializeToString(), np.uint8),
        np.flatnonzero(is_kept),
        np.concatenate(embeddings),
        np.concatenate(scales),
    )
    checksum = zlib.crc32(vocabulary.embeddings, zlib.crc32(tokenizer_model))
    if checksum != _EXPECTED_CHECKSUM:
        raise _build_error(f"in {directory} have the checksum {checksum:08x}, not {_EXPECTED_CHECKSUM:08x}")
    return vocabulary


def _build_error(problem: str) -> HonsparkError:
    return HonsparkError(
        f"The pretrained weights of the verifier {problem}. Copy {WEIGHTS_FILE} and {TOKENIZER_FILE} from"
        f" https://huggingface.co/{PRETRAINED_NAME} to a directory and name it in HONSPARK_PRETRAINED_DIRECTORY,"
        " or pass --no-verify for the less accurate verdicts of the first stage."
    )
