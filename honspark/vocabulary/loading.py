"""Lists vocabulary files, decompresses them and dispatches each to the reader of its format."""

import bz2
import gzip
import logging
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from honspark.errors import UsageError
from honspark.languages import LANGUAGES_BY_CODE
from honspark.vocabulary.concepts import ConceptCollector
from honspark.vocabulary.readers import read_mesh_xml, read_obo, read_semantic_types, read_term_table, read_umls_names
from honspark.vocabulary.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

type VocabularyReader = Callable[[Path, ConceptCollector], None]

LEXICON_PATH = Path(__file__).with_name("lexicon")
# A language without a column in those tables can have a table of its own, which is joined on the English name.
LEXICON_PATHS = [
    LEXICON_PATH,
    *(path for language in LANGUAGES_BY_CODE.values() for path in language.directory.glob("lexicon.tsv")),
]


@contextmanager
def _open_zip_member(path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        if len(names := archive.namelist()) != 1:
            raise UsageError(f"{path} holds {len(names)} files instead of one. Unpack it first.")
        with archive.open(names[0]) as file:
            yield file


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip_member,
}
_READERS: dict[str, VocabularyReader] = {  # by a pattern for the end of the lower-case file name
    r"\.xml|^desc\d{4}": read_mesh_xml,  # the NLM publishes the XML as desc2026.gz and desc2026.zip
    r"\.obo": read_obo,
    r"mrconso\.rrf": read_umls_names,
    r"mrsty\.rrf": read_semantic_types,
    r"\.(?:tsv|csv|xlsx)": read_term_table,
}
_PART_SUFFIX = re.compile(r"(?<=\.rrf)\.a[a-z]$")
_FORMATS = "MeSH as .xml or desc2026.gz, .obo, .tsv, .csv, .xlsx, MRCONSO.RRF or MRSTY.RRF"


def load_vocabulary(paths: Sequence[str | Path] = ()) -> Vocabulary:
    """Load the files and directories in `paths`, plain or compressed. The default is the built-in lexicon."""
    return _read_vocabulary(paths) if paths else _load_lexicon()


@cache
def _load_lexicon() -> Vocabulary:
    return _read_vocabulary(LEXICON_PATHS)


def _read_vocabulary(paths: Sequence[str | Path]) -> Vocabulary:
    collector = ConceptCollector()
    files = (file for argument in paths for file in _list_files(Path(argument).expanduser()))
    for parts in dict.fromkeys(map(_list_parts, files)):
        path = parts[0]
        read = _find_reader(path)
        if read is None:
            raise UsageError(f"{path} is not named like a vocabulary. Give {_FORMATS}.")
        previous_count = collector.update_count
        try:
            with _join_parts(parts) as plain_path:
                read(plain_path, collector)
        except UnicodeDecodeError as error:
            raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        if collector.update_count == previous_count:
            names = ", ".join(language.name for language in LANGUAGES_BY_CODE.values())
            raise UsageError(f"{path} holds no terms in a supported language ({names}). Leave it out.")
    concepts = collector.build_concepts()
    if not concepts:
        raise UsageError("The vocabulary has groups but no terms. Add the file that holds the terms.")
    logger.debug("Loaded a vocabulary of %d concepts", len(concepts))
    return Vocabulary(concepts)


def _list_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UsageError(f"The vocabulary {path} does not exist. Check the path.")
    files = sorted(file for file in path.rglob("[!.]*") if file.is_file() and _find_reader(file))
    if not files:
        raise UsageError(f"{path} holds no vocabulary. Give {_FORMATS}.")
    return files


def _get_uncompressed_name(path: Path) -> str:
    return (path.stem if path.suffix.lower() in _OPENERS else path.name).lower()


def _find_reader(path: Path) -> VocabularyReader | None:
    name = _PART_SUFFIX.sub("", _get_uncompressed_name(path))
    return next((reader for pattern, reader in _READERS.items() if re.search(f"(?:{pattern})$", name)), None)


def _list_parts(path: Path) -> tuple[Path, ...]:
    """Return `path`, or all the parts of its file if it is one. UMLS splits its large files, also within lines."""
    whole_name, is_part = _PART_SUFFIX.subn("", _get_uncompressed_name(path))
    if not is_part:
        return (path,)
    parts = {
        name: file
        for file in sorted(path.parent.iterdir(), key=lambda file: file == path)
        if _PART_SUFFIX.subn("", name := _get_uncompressed_name(file)) == (whole_name, 1)
    }
    return tuple(parts[name] for name in sorted(parts))


@contextmanager
def _join_parts(parts: Sequence[Path]) -> Iterator[Path]:
    """Yield a file with the decompressed contents of `parts`."""
    if len(parts) == 1 and parts[0].suffix.lower() not in _OPENERS:
        yield parts[0]
        return
    with TemporaryDirectory() as directory:
        plain_path = Path(directory, _get_uncompressed_name(parts[0]))
        with plain_path.open("wb") as file:
            for part in parts:
                try:
                    with _OPENERS.get(part.suffix.lower(), partial(open, mode="rb"))(part) as source:
                        shutil.copyfileobj(source, file)
                except (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
                    raise UsageError(f"Cannot unpack {part} ({error}). Download it again.") from error
        try:
            yield plain_path
        except UsageError as error:
            raise UsageError(str(error).replace(str(plain_path), str(parts[0]))) from error
