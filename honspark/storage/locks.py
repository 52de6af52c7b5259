"""Exclusive locks between processes on one filesystem. The kernel releases a lock when its holder dies."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

logger = logging.getLogger(__name__)


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Lock the file `path` without blocking, and yield whether the lock was acquired.

    The file and its parent directories are created if missing. The holder may write, rename or delete the file.
    """
    with ExitStack() as stack:
        yield _acquire_lock(path, stack, blocking=False)


@contextmanager
def wait_for_lock(path: Path, waiting_message: str) -> Iterator[None]:
    """Lock the file `path`. If another holder has it, log `waiting_message` and block until it is released."""
    with ExitStack() as stack:
        if not _acquire_lock(path, stack, blocking=False):
            logger.warning(waiting_message)
            _acquire_lock(path, stack, blocking=True)
        yield


def _acquire_lock(path: Path, stack: ExitStack, *, blocking: bool) -> bool:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(path, blocking=blocking, thread_local=False))
        except Timeout:
            return False
        except FileNotFoundError:  # the previous holder deleted the directory
            continue
        return True
