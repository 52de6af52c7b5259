"""Load users' checklist files. An error names the line of the faulty key."""

import json
import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path

from honspark.checklists import BUILT_IN_CHECKLISTS, Checklist, Criterion
from honspark.checklists.records import InvalidKeyError
from honspark.errors import UsageError

MAX_CHECKLIST_BYTES = 128 << 10
_MAX_VALUE_LINES = 200  # of a multi-line value, for locating an error
_SYNTAX_POSITION = re.compile(r" \(at .*\)$")
_KEYS = [field.name for record in (Checklist, Criterion) for field in fields(record)]
_KEYWORD_KEYS = ("detectors", "policy_pages", "require", "scope", "audit_scope")

type KeyPath = Sequence[str | int]


def load_checklists(names: str | Iterable[str | Path], base: Sequence[Checklist] = ()) -> tuple[Checklist, ...]:
    """Return `base` and the checklists in `names`: built-in names and paths, in a list or separated by commas."""
    checklists = list(base)
    for name in split_checklist_names(names):
        if not (checklist := BUILT_IN_CHECKLISTS.get(name.casefold())):
            checklists.append(load_checklist(Path(name).expanduser(), checklists))
        elif checklist not in checklists:
            _reject_duplicates(checklist, checklists, name, "")
            checklists.append(checklist)
    return tuple(checklists)


def split_checklist_names(names: str | Iterable[str | Path]) -> list[str]:
    """Return the distinct entries of `names`. Commas separate entries, except in the path of an existing file."""
    arguments = [names] if isinstance(names, str) else map(str, names)
    parts = (part.strip() for text in arguments for part in ([text] if Path(text).is_file() else text.split(",")))
    return list(dict.fromkeys(filter(None, parts)))


def load_checklist(path: Path, others: Sequence[Checklist] = ()) -> Checklist:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CHECKLIST_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read the checklist {path}: {error.strerror}. Give {', '.join(BUILT_IN_CHECKLISTS)} or a TOML file."
        ) from error
    return parse_checklist(data, str(path), others)


def parse_checklist(data: bytes, source: str, others: Sequence[Checklist] = ()) -> Checklist:
    """Parse and validate the TOML in `data`, whose names must differ from those in `others`. Raise UsageError."""
    from pydantic import TypeAdapter, ValidationError

    if len(data) > MAX_CHECKLIST_BYTES:
        raise UsageError(f"{source} is larger than {MAX_CHECKLIST_BYTES >> 10} KB. Split it into several checklists.")
    try:
        text = data.decode(json.detect_encoding(data))
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{source}, line {line}: it is not UTF-8. Save the file as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{source}, line {error.lineno}: it is not TOML: {_SYNTAX_POSITION.sub('', str(error))}. "
            'Write key = value, with text in "straight quotes".'
        ) from error
    except RecursionError as error:
        raise UsageError(f"{source} is nested too deeply. Write one [items.NAME] table for each item.") from error
    items = document.get("items", {})
    if not isinstance(items, dict) or not all(isinstance(item, dict) for item in items.values()):
        raise _create_error(source, text, ["items"], "must be tables such as [items.conflict_of_interest]")
    defaults = {"title": document.get("name", ""), "items": [_complete_item(*entry) for entry in items.items()]}
    version = {"version": str(document["version"])} if "version" in document else {}
    try:
        checklist = TypeAdapter(Checklist).validate_python(defaults | document | version | {"items": defaults["items"]})
    except ValidationError as error:
        first = min(error.errors(), key=lambda details: details["type"] == "missing")  # a typo causes both kinds
        path = [*first["loc"]]
        if len(path) > 1:
            path[1] = list(items)[int(path[1])]
        if isinstance(cause := first.get("ctx", {}).get("error"), InvalidKeyError):
            raise _create_error(source, text, [*path, *filter(None, [cause.key])], str(cause)) from error
        raise _create_error(source, text, path, _describe_problem(first["type"], first["msg"], path)) from error
    if checklist.name in BUILT_IN_CHECKLISTS:
        raise _create_error(source, text, ["name"], "is that of a built-in checklist; choose another")
    _reject_duplicates(checklist, others, source, text)
    return checklist


def _complete_item(name: str, item: dict[str, object]) -> dict[str, object]:
    lists = {key: [item[key]] for key in ("detectors", "policy_pages") if isinstance(item.get(key), str)}
    item = item | lists
    keywords = {key: _fold_keywords(item[key]) for key in _KEYWORD_KEYS if key in item}
    return {"description": item.get("question") or name.replace("_", " ")} | item | keywords | {"name": name}


def _fold_keywords(value: object) -> object:
    if isinstance(value, list):
        return list(map(_fold_keywords, value))
    return value.strip().casefold() if isinstance(value, str) else value


def _describe_problem(kind: str, message: str, path: KeyPath) -> str:
    if kind == "missing":
        return "is missing; add it"
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        suggestions = get_close_matches(str(path[-1]).lower(), _KEYS, n=1)
        return f"is not a key; {f'write {suggestions[0]}' if suggestions else 'remove it'}"
    return message.removeprefix("Input ")


def _reject_duplicates(checklist: Checklist, others: Sequence[Checklist], source: str, text: str) -> None:
    for other in others:
        if other.name == checklist.name:
            raise _create_error(source, text, ["name"], "is also that of another checklist in use; rename one")
        names = {item.name for item in other.items}
        if shared := next((item.name for item in checklist.items if item.name in names), None):
            raise _create_error(source, text, ["items", shared], f"is also an item of {other.name}; rename one")


def _create_error(source: str, text: str, path: KeyPath, problem: str) -> UsageError:
    location = f"{source}, line {_find_key_line(text, path)}" if text else source
    return UsageError(f"{location}: {'.'.join(key for key in path if isinstance(key, str))} {problem}.")


def _find_key_line(text: str, path: KeyPath) -> int:
    """Return the line that defines the longest existing prefix of `path`, by bisecting the prefixes of `text`."""
    lines = text.split("\n")

    def count_matching_keys(line_count: int) -> int:
        for end in range(line_count, line_count + _MAX_VALUE_LINES):
            try:
                node = tomllib.loads("\n".join(lines[:end]) + "\n")
            except tomllib.TOMLDecodeError:  # the prefix ends inside a multi-line value
                continue
            depth = 0
            while depth < len(path) and isinstance(node, dict) and path[depth] in node:
                node, depth = node[str(path[depth])], depth + 1
            return depth
        return 0

    return bisect_left(range(1, len(lines) + 1), count_matching_keys(len(lines)), key=count_matching_keys) + 1
