"""An entry of the registry, its statuses, and the words in which people write both."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Any, Self

from honspark.core.rows import Row
from honspark.core.text import strip_accents
from honspark.errors import UsageError
from honspark.languages import merge_word_lists
from honspark.sites import Seed, parse_seed
from honspark.storage.tabular import InputColumn

# New values by column name: one of `FIELD_NAMES`, or a user's own column. "" clears a value; a date is in ISO 8601.
type EntryChanges = Mapping[str, str]

FIELD_NAMES = ("url", "status", "certificate", "owner", "contact", "expires_on")
RESERVED_NAMES = ("site", "in_force", "status_since", "changed_by", "changed_at", "note")  # of listings
MAX_VALUE_LENGTH = 32_767  # that of a cell in Excel


class RegistryStatus(StrEnum):
    APPLICANT = "applicant"
    CERTIFIED = "certified"
    SUSPENDED = "suspended"
    REVOKED = "revoked"
    REMOVED = "removed"  # only in `registry_log`


LISTED_STATUSES = tuple(status for status in RegistryStatus if status is not RegistryStatus.REMOVED)
FIELD_COLUMNS = {
    name: InputColumn(name, tuple(headers))
    for name, headers in merge_word_lists("registry", "headers", FIELD_NAMES[1:]).items()
}


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", strip_accents(text.casefold()))


_FILLER_WORDS = {
    word for entry in merge_word_lists("registry", "titles", ["filler"])["filler"] for word in _split_words(entry)
}
_MAX_STATUS_LENGTH = 60


def _normalize_status(text: str) -> str:
    return " ".join(word for word in _split_words(text) if word not in _FILLER_WORDS and not word.isdecimal())


_STATUSES_BY_PHRASE = {
    _normalize_status(phrase): RegistryStatus(status)
    for status, phrases in merge_word_lists("registry", "statuses", LISTED_STATUSES).items()
    for phrase in phrases
}


def find_status(text: str) -> RegistryStatus | None:
    """Return the status that a cell, a heading or a sheet name such as "Revoked sites 2026" states, or None."""
    return _STATUSES_BY_PHRASE.get(_normalize_status(text)) if len(text) <= _MAX_STATUS_LENGTH else None


def parse_status(text: str) -> RegistryStatus:
    if status := find_status(text):
        return status
    raise UsageError(f"{text[:60]!r} is not a status. Write one of {', '.join(LISTED_STATUSES)}.")


@dataclass(frozen=True)
class RegistryEntry:
    site: str
    url: str
    status: RegistryStatus = RegistryStatus.CERTIFIED
    certificate: str | None = None
    owner: str | None = None
    contact: str | None = None
    expires_on: date | None = None
    other_columns: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Create the entry from a row of `registry` or `registry_log`."""
        values: Row = {name: row[name] for name in FIELD_NAMES} | {"status": RegistryStatus(row["status"])}
        return cls(row["site"], **values, other_columns=json.loads(row["other_columns"] or "{}"))

    def to_row(self) -> Row:
        return vars(self) | {"other_columns": json.dumps(self.other_columns, ensure_ascii=False)}

    @property
    def is_in_force(self) -> bool:
        return self.status is RegistryStatus.CERTIFIED

    @property
    def seed(self) -> Seed:
        """The seed. `url` has no scheme if the user gave none, so that the crawler may fall back to HTTP."""
        return replace(parse_seed(self.url), site=self.site)

    def apply_changes(self, changes: EntryChanges) -> Self:
        values: dict[str, Any] = {name: value or None for name, value in changes.items() if name in FIELD_NAMES}
        if "status" in values:
            values["status"] = RegistryStatus(values["status"])
        if values.get("expires_on"):
            values["expires_on"] = date.fromisoformat(values["expires_on"])
        others = {**self.other_columns, **{name: value for name, value in changes.items() if name not in FIELD_NAMES}}
        return replace(self, **values, other_columns={name: value for name, value in others.items() if value})


def format_seed_url(seed: Seed) -> str:
    """Return the value of `RegistryEntry.url` for `seed`."""
    return re.sub(r"^https://(?:([^/]*)/$)?", r"\1", seed.url) if seed.scheme_assumed else seed.url
