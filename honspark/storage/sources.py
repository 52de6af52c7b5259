"""Input files, with the size and version that they had when a job was planned."""

import re
import secrets
from dataclasses import dataclass, field

from honspark.settings import Settings

_REMOTE = re.compile(r"(?:https?|s3)://", re.IGNORECASE)
_WIKIMEDIA_DUMPS = re.compile(r"https?://(?:dumps|download)\.wikimedia\.org[:/]", re.IGNORECASE)
_WIKIMEDIA_CONNECTIONS = 3
_CREDENTIAL = re.compile(
    r"(?:x-(?:amz|goog)-[\w-]+|awsaccesskeyid|sig|signature|policy|key-pair-id|\w*(?:token|secret|password)|api_?key)=",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RetryPolicy:
    """The number of retries after a transient failure, the first delay in seconds, and the limits on requests."""

    retries: int = Settings.remote_retries
    backoff: float = Settings.remote_backoff
    http_rate: float = 0  # requests per second to one host, over all tasks; 0 is no limit
    s3_rate: float = 0
    job_id: str = ""  # requests with the same id share a circuit breaker

    @classmethod
    def from_settings(cls, settings: Settings) -> RetryPolicy:
        return cls(
            settings.remote_retries,
            settings.remote_backoff,
            settings.remote_rate,
            settings.s3_rate,
            secrets.token_hex(8),
        )


@dataclass(frozen=True)
class Source:
    """A local or remote file. Its repr is part of checkpoint keys."""

    path: str
    size: int = 0
    version: str = ""  # the ETag, or the modification time
    seekable: bool = True  # False if the server ignores range requests
    error: str | None = None  # why the file could not be reached
    retry_policy: RetryPolicy = field(default=RetryPolicy(), repr=False)
    is_size_estimated: bool = field(default=False, repr=False)  # True: not probed; `size` is that of similar files


def strip_credentials(path: str) -> str:
    """Remove signatures and tokens from the query string of `path`, so that it can be stored and shown."""
    address, _, query = path.partition("?")
    if not (query and is_remote(path)):
        return path
    public_query = "&".join(pair for pair in query.split("&") if not _CREDENTIAL.match(pair))
    return f"{address}?{public_query}" if public_query else address


def get_max_connections(path: str) -> int | None:
    """Return the number of concurrent connections that the host of `path` allows a client, if it states one."""
    return _WIKIMEDIA_CONNECTIONS if _WIKIMEDIA_DUMPS.match(path) else None


def is_remote(path: str) -> bool:
    return _REMOTE.match(path) is not None
