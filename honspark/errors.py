"""Failures that a user can act on. Each message is one line that names the cause and says what to do."""


class HonsparkError(Exception):
    """An operation failed."""

    exit_status = 1


class UsageError(HonsparkError):
    """An argument or a setting is invalid."""

    exit_status = 2


class InvalidValueError(UsageError, ValueError):
    """A typed value cannot be parsed. A caller that knows its file and line adds them."""


EXIT_INCOMPLETE = 3  # finished, but some input could not be read or fetched
