"""Directories for cached files, also for a user who has no writable home."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


def get_user_cache_directory() -> Path:
    """Return honspark's directory in the user's cache, which may not exist."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "honspark")  # noqa: PTH111


def create_cache_directory() -> Path:
    """Return the user's cache directory if it is writable, and else a private temporary one."""
    with suppress(OSError):
        directory = get_user_cache_directory()
        directory.mkdir(parents=True, exist_ok=True)
        if os.access(directory, os.W_OK):
            return directory
    return create_private_directory()


def create_private_directory() -> Path:
    """Return a temporary directory that only this user can write to, since Numba unpickles its cache."""
    directory = Path(tempfile.gettempdir()) / f"honspark-cache-{os.getuid()}"
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{directory} is not private")
    return directory
