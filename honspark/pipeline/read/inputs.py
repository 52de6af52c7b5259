"""Expands inputs (files, directories, globs, path lists, URLs) into sources, and sources into splits."""

import glob
import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from resiliparse.parse.encoding import bytes_to_str, detect_encoding

from honspark.core.terminal import show_progress
from honspark.errors import HonsparkError, UsageError
from honspark.pipeline.extract.decoding import normalize_encoding
from honspark.pipeline.read.captures import DERIVED_FILE_ERROR, is_derived_file
from honspark.pipeline.read.containers import has_records
from honspark.pipeline.read.splits import Split, split_sources
from honspark.settings import Settings
from honspark.storage.files import describe_error, locate_source, open_source
from honspark.storage.sources import RetryPolicy, Source, get_max_connections, is_remote, strip_credentials

_PATH_LIST = re.compile(r"\.paths(?:\.gz)?(?:\?|$)", re.IGNORECASE)
_MAX_LIST_BYTES = 128 << 20  # a whole Common Crawl takes 10 MB
_CRAWL_DIRECTORY = re.compile(r"/(?:crawl-data|cc-index)/.*")
_WILDCARD = re.compile(r"[*?\[]")
_PASSWORD = re.compile(r"\w+://[^/]*@")
_MAX_CONCURRENT_PROBES = 8
_MAX_CONSECUTIVE_FAILURES = 32
_MIN_SAMPLED_LIST_LENGTH = 512  # so many files occupy all cores unsplit, so executors can probe their sizes
_PROBE_SAMPLE_SIZE = 2 * _MAX_CONSECUTIVE_FAILURES
_DEFAULTS = Settings()


class FileKind(NamedTuple):
    """The files to select from a directory."""

    label: str
    names: re.Pattern[str]
    recognise: Callable[[Path], bool] = lambda _: False  # for local files under other names


def _is_archive_file(path: Path) -> bool:
    if path.suffix == ".part" or not path.is_file():
        return False
    with path.open("rb") as file:
        return has_records(file)


_ARCHIVES = FileKind(
    "WARC, ARC or WACZ",
    re.compile(r"\.(?:wacz|(?:w?arc|w[ae]t)(?:\.(?:gz|zst|lz4|xz|bz2))?)$", re.IGNORECASE),
    _is_archive_file,
)


def plan_splits(
    inputs: Sequence[str], settings: Settings = _DEFAULTS, *, split_bytes: int | None = None
) -> list[Split]:
    """Return the splits of the archives in `inputs`. An unreachable file becomes a split that reports the error."""
    return split_sources(find_sources(inputs, settings, _ARCHIVES, may_estimate_sizes=True), split_bytes)


def find_sources(
    inputs: Sequence[str], settings: Settings, kind: FileKind, *, may_estimate_sizes: bool = False
) -> list[Source]:
    """Return the files of `kind`, sorted and unique. With `may_estimate_sizes`, probe only a sample of a long list."""
    entries = [entry for argument in inputs for entry in _expand_input(str(argument), settings, kind)]
    listed = {entry.path: entry for entry in entries if isinstance(entry, Source)}
    paths = sorted({entry for entry in entries if isinstance(entry, str)} - listed.keys())
    if entries and all(map(is_derived_file, [*paths, *listed])):
        raise UsageError(f"{[*paths, *listed][0]}: {DERIVED_FILE_ERROR}.")
    retry_policy, remote = RetryPolicy.from_settings(settings), list(filter(is_remote, paths))
    local = [locate_source(path, retry_policy) for path in paths if not is_remote(path)]
    build_sources = (
        _estimate_source_sizes if may_estimate_sizes and len(remote) > _MIN_SAMPLED_LIST_LENGTH else _probe_sources
    )
    return sorted([*listed.values(), *local, *build_sources(remote, retry_policy)], key=lambda source: source.path)


def get_base_path(path: str, settings: Settings) -> str:
    """Return the base of the relative names in `path`: `base_url`, the Common Crawl root, or the parent directory."""
    path = path.partition("?")[0] if is_remote(path) else path
    base = settings.base_url or (
        _CRAWL_DIRECTORY.sub("", path) if _CRAWL_DIRECTORY.search(path) else path.rpartition("/")[0]
    )
    _reject_url_password(base)
    return base.rstrip("/") if is_remote(base) else str(Path(base).expanduser().resolve())


def _expand_input(argument: str, settings: Settings, kind: FileKind) -> Sequence[str | Source]:
    _reject_url_password(argument)
    if is_remote(argument):
        if _PATH_LIST.search(argument):
            return _read_path_list(argument, settings)
        entries: Sequence[str | Source] = _list_bucket(argument, settings, kind) if argument[0] in "sS" else [argument]
    else:
        path = Path(argument.removeprefix("file://")).expanduser()
        if path.is_file():
            return (
                _read_path_list(str(path.resolve()), settings) if _PATH_LIST.search(argument) else [str(path.resolve())]
            )
        matches = [path] if path.exists() else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not (argument and matches):
            raise UsageError(f"{argument} does not exist. Name {kind.label} files, their directory, or an address.")
        entries = [str(file.resolve()) for match in matches for file in _walk_files(match, kind, set())]
    if not entries:
        raise UsageError(f"{argument} holds no {kind.label} file. Name such files, their directory, or an address.")
    return entries


def _reject_url_password(address: str) -> None:
    if _PASSWORD.match(address):
        raise UsageError("An address with a password would be stored with the results. Download the file first.")


def _walk_files(path: Path, kind: FileKind, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        if kind.names.search(path.name) or kind.recognise(path):
            yield path
    elif path.resolve() not in visited:
        visited.add(path.resolve())
        for child in path.iterdir():
            if not child.name.startswith("."):
                yield from _walk_files(child, kind, visited)


def _list_bucket(argument: str, settings: Settings, kind: FileKind) -> Sequence[str | Source]:
    from honspark.storage.remote_file import list_s3_sources

    argument = f"s3{argument[2:]}"
    is_pattern = _WILDCARD.search(argument)
    if kind.names.search(argument) and not is_pattern:
        return [argument]
    prefix = argument.rstrip("/")
    try:
        return [
            source
            for source in list_s3_sources(_WILDCARD.split(prefix)[0], RetryPolicy.from_settings(settings))
            if source.path == argument
            or (kind.names.search(source.path) and any(fnmatchcase(source.path, prefix + end) for end in ("", "/*")))
        ]
    except HonsparkError as error:
        raise HonsparkError(f"Cannot list {argument}: {error}. Check the address and the AWS settings.") from error


def _read_path_list(path: str, settings: Settings) -> list[str]:
    try:
        with open_source(locate_source(path, RetryPolicy.from_settings(settings))) as file:
            data = file.read(_MAX_LIST_BYTES + 1)
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=BytesIO(data)).read(_MAX_LIST_BYTES + 1)
        if len(data) > _MAX_LIST_BYTES:
            raise UsageError(f"it is larger than {_MAX_LIST_BYTES >> 20} MB")
        data, charset = normalize_encoding(data)
        lines = [line.strip() for line in bytes_to_str(data, charset or detect_encoding(data) or "utf-8").splitlines()]
    except (HonsparkError, EOFError, OSError, zlib.error) as error:
        raise HonsparkError(f"Cannot read the list {strip_credentials(path)}: {describe_error(error)}.") from error
    base = get_base_path(path, settings)
    paths = [
        line if is_remote(line) or (line.startswith("/") and not is_remote(base)) else f"{base}/{line.lstrip('/')}"
        for line in lines
        if line and not line.startswith("#")
    ]
    for name in paths:
        _reject_url_password(name)
    if not paths:
        raise UsageError(f"{path} lists no file. It should hold one path a line.")
    if not any(is_derived_file(name) or is_remote(name) or Path(name).exists() for name in paths):
        raise UsageError(
            f"{path} lists files that are not in {base}. Say where they are, as in --base-url https://data.commoncrawl.org."
        )
    return paths


def _estimate_source_sizes(remote: list[str], retry_policy: RetryPolicy) -> list[Source]:
    sample = _probe_sources(remote[:: len(remote) // _PROBE_SAMPLE_SIZE], retry_policy)
    size = round(fmean([source.size for source in sample if not source.error] or [0]))
    return [Source(path, size, retry_policy=retry_policy, is_size_estimated=True) for path in remote]


def _probe_sources(remote: list[str], retry_policy: RetryPolicy) -> list[Source]:
    if not remote:
        return []
    sources = []
    failed: list[Source] = []  # since the last success

    def probe(path: str) -> Source:
        # Retrying each file of a long list on a server that is down would take days.
        if len(failures := failed[:]) >= _MAX_CONSECUTIVE_FAILURES:
            raise HonsparkError(
                f"{len(failures)} files in a row cannot be reached, such as {strip_credentials(failures[0].path)}: "
                f"{failures[0].error}. Check the addresses."
            )
        source = locate_source(path, retry_policy)
        if source.error:
            failed.append(source)
        else:
            failed.clear()
        return source

    thread_count = min(get_max_connections(path) or _MAX_CONCURRENT_PROBES for path in remote)
    with ThreadPoolExecutor(thread_count) as pool, show_progress("Finding files", len(remote)) as advance:
        for source in pool.map(probe, remote):
            sources.append(source)
            advance(1)
    return sources
