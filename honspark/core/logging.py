"""Log output on standard error. Library code only calls `logging.getLogger(__name__)`."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Literal, override

from honspark.core.terminal import replace_control_characters

LogFormat = Literal["text", "json"]

_package_logger = logging.getLogger("honspark")


class _StandardErrorHandler(logging.Handler):
    """Write each record to the current `sys.stderr`, which a progress bar may have replaced."""

    def __init__(self, log_format: LogFormat) -> None:
        super().__init__()
        self._log_format = log_format

    @override
    def emit(self, record: logging.LogRecord) -> None:
        line = self.format(record)
        if self._log_format == "json":
            timestamp = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            line = json.dumps({"time": timestamp, "level": record.levelname, "logger": record.name, "message": line})
        elif record.levelno < logging.INFO:
            line = f"[{record.relativeCreated / 1000:.2f} s] {record.name}: {line}"
        print(replace_control_characters(line), file=sys.stderr, flush=True)


def configure_logging(*, verbose: bool = False, log_format: LogFormat = "text") -> None:
    """Send honspark's records to standard error, from level DEBUG if `verbose` and from INFO otherwise."""
    _package_logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    _package_logger.handlers = [_StandardErrorHandler(log_format)]


def configure_fallback_logging() -> None:
    """Log to standard error for as long as the calling program has installed no handler of its own."""
    if not _package_logger.hasHandlers():
        handler = _StandardErrorHandler("text")
        handler.addFilter(lambda record: not logging.root.handlers and _package_logger.handlers == [handler])
        _package_logger.addHandler(handler)
        _package_logger.setLevel(_package_logger.level or logging.INFO)
