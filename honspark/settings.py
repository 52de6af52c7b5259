"""Every setting and its default. `honspark.toml` overrides them, then `HONSPARK_*` variables, then options."""

import getpass
import json
import logging
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict, get_args, get_origin

from honspark.core.logging import LogFormat
from honspark.errors import UsageError

logger = logging.getLogger(__name__)

type PathArgument = str | os.PathLike[str]
type PathArguments = PathArgument | Iterable[PathArgument]
EngineName = Literal["auto", "inline", "spark"]

_PREFIX = "HONSPARK_"
_MIN_TYPO_SIMILARITY = 0.8
_LIST_SETTINGS = ("checklist", "desk_names", "email", "notify")
_PATH_SETTINGS = (
    "browser",
    "ca_file",
    "embedder",
    "export_directory",
    "index",
    "model",
    "pretrained_directory",
    "registry",
    "vocabulary",
    "warehouse",
)
_TYPE_NAMES: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number with a decimal point, if any",
}


def _define[T](default: T, description: str, *, ge: float | None = None, secret: bool = False, section: str = "") -> T:
    """Declare a setting with minimum `ge`. A `section` starts a heading in docs/settings.md."""
    return field(default=default, repr=not secret, metadata={"description": description, "ge": ge, "section": section})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All settings. Add a new one here and to `BaseSettingOverrides`, then run `make docs`."""

    warehouse: str = _define("warehouse", "Directory or s3:// URL that holds the results.", section="Scoring")
    model: str | None = _define(None, "Model file to use instead of the default model.")
    checklist: str | None = _define(
        None, "Checklists to judge besides the HONcode: `jama` or files, separated by commas."
    )
    verify: bool = _define(
        True, "Verifies each site's best passages with the neural model; in `screen`, only with `--confirm`."
    )
    pretrained_directory: str | None = _define(
        None, "Directory with the verifier's pretrained weights, instead of a download from Hugging Face."
    )
    engine: EngineName = _define("auto", "Where scoring runs; `auto` selects by input size.")  # noqa: RUF009
    master: str | None = _define(None, "Spark master URL. Without one, Spark runs on this machine's cores.")

    delay: float = _define(1.0, "Seconds between two requests to one host.", ge=0, section="Crawling")
    max_pages: int = _define(50, "Maximum number of pages fetched from one site.", ge=1)
    path_sites: bool = _define(False, "Makes the directory of each address that is checked or crawled its own site.")
    proxy: str | None = _define(None, "HTTP proxy that every request goes through.", secret=True)
    allow_private: bool = _define(False, "Lets links, redirects and DNS answers lead to private addresses.")
    user_agent: str | None = _define(None, "Replaces the User-Agent header. Include a contact address.")
    ca_file: str | None = _define(None, "PEM file of certificate authorities to trust besides the system's.")
    timeout: float = _define(30.0, "Maximum seconds for one response, from connecting to the last byte.", ge=0.1)
    retries: int = _define(2, "Retries after a 429, a 5xx or a broken connection.", ge=0)
    max_wait: float = _define(120.0, "Longest Retry-After or Crawl-delay that is honoured, in seconds.", ge=0)
    parallel_sites: int = _define(50, "Sites crawled concurrently.", ge=1)
    render: bool = _define(True, "Renders pages that need scripts in Chromium, with the `render` extra.")
    browser: str | None = _define(None, "Path of Chromium or Chrome, if it is neither on PATH nor Playwright's own.")

    base_url: str | None = _define(None, "Base of the paths in warc.paths.gz or a columnar index.", section="Screening")
    remote_retries: int = _define(7, "Consecutive retries without progress before a remote read fails.", ge=0)
    remote_backoff: float = _define(1.0, "Seconds before the first of those retries; each delay doubles.", ge=0)
    remote_rate: float = _define(10.0, "Requests per second of a whole job to one HTTP host; 0 is no limit.", ge=0)
    s3_rate: float = _define(1000.0, "The same for the archives in one S3 bucket.", ge=0)

    interval_days: float = _define(7.0, "Days after which a watched site is due again.", ge=0, section="Watching")
    recheck_hours: float = _define(20.0, "Hours after which a site with an unconfirmed change is due again.", ge=0)
    confirm_pages: int = _define(100, "Page budget for confirming a loss, where `max_pages` is lower.", ge=1)
    stale_days: int = _define(730, "Age of a site's newest date from which its dates count as stale.", ge=1)
    webhook: str | None = _define(None, "URL to which alerts are posted as JSON.", secret=True)
    notify: str | None = _define(
        None, "URLs of Slack, Teams, Discord or other Apprise services that get the alerts.", secret=True
    )
    email: str | None = _define(None, "Addresses to which alerts are mailed, separated by commas.")
    email_from: str | None = _define(None, "Sender of those mails. Without one, each recipient is their own sender.")
    smtp_host: str = _define("localhost", "The mail server.")
    smtp_port: int = _define(25, "Its port. 465 means TLS from the start; any other means STARTTLS.", ge=1)
    smtp_tls: bool = _define(True, "Requires TLS with a mail server that is not on this machine.")
    smtp_user: str | None = _define(None, "User name for the mail server.")
    smtp_password: str | None = _define(None, "Password for the mail server.", secret=True)
    registry: str | None = _define(None, "The registry of DAG runs that are given none, such as scheduled ones.")
    schedule: str = _define("@daily", "When `honspark_watch` looks for sites that are due: a cron expression, in UTC.")
    task_retries: int = _define(2, "Retries of a failed Airflow task.", ge=0)
    task_retry_seconds: float = _define(60.0, "Delay before each of those retries.", ge=0)
    export_directory: str | None = _define(None, "Where the DAGs export the views; else export/ in the warehouse.")
    aws_connection: str | None = _define(None, "Id of the Airflow connection from which the DAGs take S3 credentials.")

    desk_host: str = _define(
        "127.0.0.1", "Listen address. Any but loopback needs accounts or a password.", section="Serving"
    )
    desk_port: int = _define(8800, "Port of the desk; 0 selects a free one.", ge=0)
    desk_password: str | None = _define(None, "Password that every request to the desk must give.", secret=True)
    desk_names: str = _define("", "Host names under which the desk is reached, separated by commas.")
    reviewer: str | None = _define(
        None, "Name stored with decisions at a desk without a password; else the login name."
    )

    index: str | None = _define(None, "Index directory. Without one, index/ in the warehouse.", section="Searching")
    vocabulary: str | None = _define(None, "Vocabulary file or directory for the index, besides the built-in lexicon.")
    embedder: str | None = _define(None, "Sentence-embedding model for the index: a directory, or a Hugging Face name.")
    trust_weight: float = _define(0.35, "A trust of 100% multiplies a hit's relevance by 1 + this.", ge=0)
    pagerank_weight: float = _define(0.15, "The highest PageRank multiplies a hit's relevance by 1 + this.", ge=0)

    verbose: bool = _define(False, "Commands and jobs also log debug messages, as with `--verbose`.", section="Logging")
    log_format: LogFormat = _define("text", "`text`, or `json` for one object per line.")  # noqa: RUF009


class BaseSettingOverrides(TypedDict, total=False):
    """Types for `**settings: Unpack[...]`, without the names that some functions declare as their own parameters."""

    verify: bool | None
    pretrained_directory: PathArgument | None
    engine: EngineName | None
    master: str | None
    delay: float | None
    max_pages: int | None
    path_sites: bool | None
    proxy: str | None
    allow_private: bool | None
    user_agent: str | None
    ca_file: PathArgument | None
    timeout: float | None
    retries: int | None
    max_wait: float | None
    parallel_sites: int | None
    render: bool | None
    browser: PathArgument | None
    base_url: str | None
    remote_retries: int | None
    remote_backoff: float | None
    remote_rate: float | None
    s3_rate: float | None
    export_directory: PathArgument | None
    aws_connection: str | None
    interval_days: float | None
    recheck_hours: float | None
    confirm_pages: int | None
    stale_days: int | None
    webhook: str | None
    notify: str | list[str] | None
    email: str | list[str] | None
    email_from: str | None
    smtp_host: str | None
    smtp_port: int | None
    smtp_tls: bool | None
    smtp_user: str | None
    smtp_password: str | None
    schedule: str | None
    task_retries: int | None
    task_retry_seconds: float | None
    desk_host: str | None
    desk_port: int | None
    desk_password: str | None
    desk_names: str | list[str] | None
    reviewer: str | None
    index: PathArgument | None
    embedder: PathArgument | None
    trust_weight: float | None
    pagerank_weight: float | None
    verbose: bool | None
    log_format: LogFormat | None


class WarehouseSettingOverrides(BaseSettingOverrides, total=False):
    warehouse: PathArgument | None


class SettingOverrides(WarehouseSettingOverrides, total=False):
    """Every setting but `registry`, which only the DAGs read. None means not given."""

    model: PathArgument | None
    checklist: PathArgument | list[PathArgument] | None
    vocabulary: PathArgument | None


class _RawValue(NamedTuple):
    name: str
    value: object
    origin: str  # the option, variable or key, for error messages


_FIELDS = {setting.name: setting for setting in fields(Settings)}
_REFERENCE_INTRODUCTION = """\
# Settings

Generated from `honspark/settings.py` by `make docs`. Commands, jobs, DAGs and the Python API share these settings. Each
has a default, which three sources override in this order:

1. `honspark.toml` in the working directory, or the file that `HONSPARK_CONFIG` names. It is flat, with no sections.
2. An environment variable such as `HONSPARK_MAX_PAGES`.
3. An option such as `--max-pages`, where a command has it, or in Python a keyword such as `max_pages=`.

```toml
warehouse = '/srv/honspark'
delay = 2.0
max_pages = 80
```

A relative path starts from the working directory, and `~` is your home. Put Windows paths in single quotes. An empty
value means none, an empty variable is ignored, and quotes around a variable's value are dropped, except from a
password. `email`, `notify` and `desk_names` may be TOML lists.

An unknown name in the file, a misspelt variable or an invalid value stops the command with exit status 2 and a line
that says where it was given. S3 is configured by the usual `AWS_*` variables and files."""


def load_settings(**options: object) -> Settings:
    """Merge and validate the file, the environment and those `options` that are not None. Raise `UsageError`."""
    raw_values = [*_read_config_file(), *_read_environment()]
    for name, value in options.items():
        if value is not None:
            raw_values.append(_RawValue(name, value, f"--{name.replace('_', '-')}" if name in _FIELDS else f"{name}="))
    if raw_values:
        logger.debug("Defaults overridden by: %s", ", ".join(raw.origin for raw in raw_values))
    return Settings(**{raw.name: _validate_value(*raw) for raw in raw_values})


def normalize_paths(paths: PathArguments) -> list[str]:
    """Return one path, or several, as a list of strings."""
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def render_markdown() -> str:
    """Return the text of docs/settings.md."""
    lines = [_REFERENCE_INTRODUCTION]
    for name, setting in _FIELDS.items():
        if section := setting.metadata["section"]:
            lines.append(f"\n## {section}\n\n| Setting | Default | Meaning |\n|---|---|---|")
        default = "none" if setting.default is None else f"`{json.dumps(setting.default)}`"
        lines.append(f"| `{name}` | {default} | {setting.metadata['description']} |")
    return "\n".join(lines)


def _read_config_file() -> Iterator[_RawValue]:
    explicit_path = _strip_quotes(os.environ.get(f"{_PREFIX}CONFIG", ""))
    path = Path(os.path.expanduser(explicit_path or "honspark.toml"))  # noqa: PTH111 (Path's raises on an unknown user)
    if not explicit_path and not path.exists():
        if Path(f"{path}.txt").exists():  # Notepad adds the extension, and Explorer hides it
            raise UsageError(f"{path}.txt would be ignored. Rename it to {path}.")
        return
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        advice = f"Check {_PREFIX}CONFIG." if explicit_path else "Check its permissions."
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}. {advice}") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is not in UTF-8. Save it again with that encoding.") from error
    except ValueError as error:
        advice = "Write name = value, with text and paths in 'single quotes' and numbers like 0.5."
        raise UsageError(f"{path} is not TOML: {error}. {advice}") from error
    keys_by_name: dict[str, str] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if keys_by_name.setdefault(name, key) != key:
            raise UsageError(f"{path} has both {keys_by_name[name]} and {key}. Keep one.")
        yield _RawValue(name, value, f"{key} in {path}")


def _read_environment() -> Iterator[_RawValue]:
    for variable, value in sorted(os.environ.items(), reverse=True):  # upper case comes last, and so takes precedence
        name = variable[len(_PREFIX) :].lower()
        if not variable.upper().startswith(_PREFIX) or not _strip_quotes(value):
            continue
        if name in _FIELDS:
            yield _RawValue(name, value if name.endswith("password") else _strip_quotes(value), variable)
        # Reject only likely typos: Kubernetes, for one, sets HONSPARK_PORT for a service of that name.
        elif matches := get_close_matches(name, _FIELDS, n=1, cutoff=_MIN_TYPO_SIMILARITY):
            raise UsageError(f"{variable} is not a setting. Did you mean {_PREFIX}{matches[0].upper()}?")


def _strip_quotes(text: str) -> str:
    """Remove the quotes that a shell would, and that Windows' `set` and Docker's --env-file keep."""
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _validate_value(name: str, value: object, origin: str) -> Any:
    if not (setting := _FIELDS.get(name)):
        advice = "".join(f" Did you mean {match}?" for match in get_close_matches(name, _FIELDS, n=1))
        if isinstance(value, dict):
            advice = " Write each as name = value, in no [section]."
        raise UsageError(f"{origin} is not a setting.{advice}")
    if isinstance(value, list | tuple) and name in _LIST_SETTINGS:
        value = ",".join(map(str, value))
    text = str(value).strip()
    if not text and setting.default in (None, ""):
        return setting.default
    if setting.type in _TYPE_NAMES:
        return _parse_scalar(setting, text, origin)
    if get_origin(setting.type) is Literal:
        if text.lower() not in get_args(setting.type):
            raise UsageError(f"{origin} must be one of {', '.join(get_args(setting.type))}, not {text!r}.")
        return text.lower()
    if not text or isinstance(value, list | tuple | dict | bool):
        raise UsageError(f"{origin} must be text{f', not {text!r}' if setting.repr else ''}.")
    if (name in _PATH_SETTINGS or not setting.repr) and min(text) < " ":  # in TOML, "C:\temp" holds a tab
        raise UsageError(f"{origin} holds a control character. Put text with backslashes in 'single quotes'.")
    return os.path.expanduser(text) if name in _PATH_SETTINGS else text  # noqa: PTH111


def _parse_scalar(setting: Field[Any], text: str, origin: str) -> float:
    # pydantic's validator alone: the model layer above it would add 0.1 s to the start of every command.
    from pydantic_core import SchemaValidator, ValidationError, core_schema

    minimum = setting.metadata["ge"]
    schemas: dict[object, core_schema.CoreSchema] = {
        bool: core_schema.bool_schema(),
        int: core_schema.int_schema(ge=minimum),
        float: core_schema.float_schema(ge=minimum, allow_inf_nan=False),
    }
    try:
        return SchemaValidator(schemas[setting.type]).validate_python(text)
    except ValidationError as error:
        if error.errors()[0]["type"] in ("greater_than_equal", "finite_number"):
            raise UsageError(f"{origin} must be {minimum} or more, not {text}.") from error
        raise UsageError(f"{origin} must be {_TYPE_NAMES[setting.type]}, not {text!r}.") from error


@contextmanager
def set_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables in the block, and restore them afterwards."""
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous)


def get_login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return "reviewer"


if __name__ == "__main__":
    print(render_markdown())
