"""Reading of local and remote files. The network libraries are imported only for a remote file."""

from collections.abc import Iterator, Sequence
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import IO, cast

from honspark.errors import HonsparkError
from honspark.storage.sources import RetryPolicy, Source, is_remote
from honspark.storage.throttle import HostBlockedError


def locate_source(path: str, retry_policy: RetryPolicy) -> Source:
    """Return the size and version of `path`. A failure is stored in `Source.error`, which `open_source` raises."""
    try:
        if is_remote(path):
            from honspark.storage.remote_file import probe_source

            return probe_source(path, retry_policy)
        status = Path(path).stat()
        return Source(path, status.st_size, str(status.st_mtime_ns))
    except HostBlockedError:
        raise
    except (HonsparkError, OSError) as error:
        return Source(path, error=describe_error(error), retry_policy=retry_policy)


def open_source(source: Source, until: int = 0) -> IO[bytes]:
    """Open `source` for reading. For a remote file, one request covers sequential reads up to the offset `until`."""
    if source.error:
        raise HonsparkError(source.error)
    if not is_remote(source.path):
        return Path(source.path).open("rb")
    from honspark.storage.remote_file import RemoteFile

    return cast(IO[bytes], RemoteFile(source, until))


def read_ranges(file: IO[bytes], ranges: Sequence[tuple[int, int]]) -> Iterator[bytes]:
    """Yield the bytes of each [start, end) in `ranges`, which must be ascending."""
    if isinstance(file, BufferedReader | BytesIO):
        for start, end in ranges:
            file.seek(start)
            yield file.read(end - start)
    else:
        yield from file.read_ranges(ranges)  # type: ignore[attr-defined]


def describe_error(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
