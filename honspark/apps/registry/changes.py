"""Changes to the stored registry. Each appends the entries that it has changed to `registry_log`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from honspark.apps.registry.entries import (
    FIELD_COLUMNS,
    MAX_VALUE_LENGTH,
    RESERVED_NAMES,
    EntryChanges,
    RegistryEntry,
    RegistryStatus,
    format_seed_url,
    parse_status,
)
from honspark.apps.registry.files import RegistryRow
from honspark.core.rows import Row
from honspark.errors import UsageError
from honspark.sites import parse_seed
from honspark.storage.typed_dates import parse_date
from honspark.warehouse import Warehouse

_LATEST_ROWS_SQL = """
    FROM registry_log WHERE $sites = '' OR site IN (SELECT unnest(string_split($sites, chr(10))))
    QUALIFY row_number() OVER (PARTITION BY site ORDER BY changed_at DESC) = 1
    ORDER BY site
"""


@dataclass
class ImportResult:
    """The sites of an import, by what happened to them."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    overridden: list[str] = field(default_factory=list)  # a change made since the last import was kept
    absent: list[str] = field(default_factory=list)  # kept, although the file does not list them


def import_rows(
    warehouse: Warehouse, rows: Sequence[RegistryRow], user: str, source: str, *, replace: bool = False
) -> ImportResult:
    """Store what differs in `rows` from the previous import, so that a stale file cannot undo a revocation.

    With `replace`, store every value of `rows`, and remove the sites that they do not list.
    """
    result = ImportResult()
    with _open_transaction(warehouse, [], user, f"Imported from {source}") as transaction:
        for row in rows:
            site, stored = row.seed.site, transaction.get_entry(row.seed.site)
            previous = {} if replace else transaction.get_imported_values(site)
            changes = {name: value for name, value in row.values.items() if previous.get(name) != value}
            if stored is None and previous and "status" not in changes:
                result.overridden.append(site)
                continue
            entry = stored.apply_changes(changes) if stored else RegistryEntry(site, "").apply_changes(row.values)
            transaction.store_entry(entry, previous | row.values)
            if stored and changes != row.values and entry.apply_changes(row.values) != entry:
                result.overridden.append(site)
            else:
                (result.added if not stored else result.unchanged if entry == stored else result.changed).append(site)
        for site in sorted(transaction.latest_rows.keys() - {row.seed.site for row in rows}):
            if stored := transaction.get_entry(site):
                (result.removed if replace else result.absent).append(site)
                if replace:
                    transaction.store_entry(stored.apply_changes({"status": RegistryStatus.REMOVED}), {})
    return result


def update_entries(
    warehouse: Warehouse, addresses: Sequence[str], values: EntryChanges, user: str, note: str | None = None
) -> list[RegistryEntry]:
    """Set `values`, as a user typed them, for each of `addresses`. A `status` among them adds a site that is new."""
    seeds, changes = {seed.site: seed for seed in map(parse_seed, addresses)}, _parse_changes(values)
    if "url" in changes and (url_seed := parse_seed(changes["url"])):
        if seeds.keys() != {url_seed.site}:
            raise UsageError(f"{url_seed.url} belongs to another site. Add that site, and remove this one.")
        changes["url"] = format_seed_url(url_seed)
    entries = []
    with _open_transaction(warehouse, list(seeds), user, note) as transaction:
        for site, seed in seeds.items():
            stored = transaction.get_entry(site)
            if stored is None and "status" not in changes:
                raise UsageError(f"{site} is not in the registry. Check the address, or give a status to add it.")
            entries.append((stored or RegistryEntry(site, format_seed_url(seed))).apply_changes(changes))
            transaction.store_entry(entries[-1])
    return entries


def remove_entries(warehouse: Warehouse, addresses: Sequence[str], user: str, note: str | None = None) -> list[str]:
    """Take the sites at `addresses` out of the registry, and return their names. Their history is kept."""
    sites = list(dict.fromkeys(parse_seed(address).site for address in addresses))
    with _open_transaction(warehouse, sites, user, note) as transaction:
        for site in sites:
            if (stored := transaction.get_entry(site)) is None:
                raise UsageError(f"{site} is not in the registry. `honspark registry list` shows its sites.")
            transaction.store_entry(stored.apply_changes({"status": RegistryStatus.REMOVED}))
    return sites


def read_entries(warehouse: Warehouse) -> dict[str, RegistryEntry]:
    """Return the latest entry of each site that is or was in the registry, including those with `REMOVED`."""
    return {site: RegistryEntry.from_row(row) for site, row in _read_latest_rows(warehouse, []).items()}


def _parse_changes(values: EntryChanges) -> dict[str, str]:
    changes = {}
    for typed_name, value in values.items():
        name = next((name for name, column in FIELD_COLUMNS.items() if column.find_positions([typed_name])), "")
        name = name if typed_name == name or name in ("status", "expires_on") else typed_name.strip()
        if not name or name in RESERVED_NAMES:
            raise UsageError(f"A column cannot be named {name!r}. Choose another name.")
        if max(len(name), len(value)) > MAX_VALUE_LENGTH:
            raise UsageError(f"A name or a value holds at most {MAX_VALUE_LENGTH:,} characters. Shorten it.")
        changes[name] = value.strip()
    if "status" in changes:
        changes["status"] = parse_status(changes["status"])
    if changes.get("expires_on"):
        changes["expires_on"] = parse_date(changes["expires_on"]).isoformat()
    return changes


@dataclass
class _Transaction:
    latest_rows: dict[str, Row]  # of `registry_log`, by site
    user: str
    note: str | None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    new_rows: list[Row] = field(default_factory=list)

    def get_entry(self, site: str) -> RegistryEntry | None:
        row = self.latest_rows.get(site)
        return RegistryEntry.from_row(row) if row and row["status"] != RegistryStatus.REMOVED else None

    def get_imported_values(self, site: str) -> dict[str, str]:
        return json.loads(self.latest_rows.get(site, {}).get("imported") or "{}")

    def store_entry(self, entry: RegistryEntry, imported_values: EntryChanges | None = None) -> None:
        """Add a row for `entry` unless it changes nothing. Without `imported_values`, the stored ones are kept."""
        latest, row = self.latest_rows.get(entry.site, {}), entry.to_row()
        row["imported"] = latest.get("imported") if imported_values is None else json.dumps(imported_values)
        if row.items() <= latest.items():
            return
        # The views order rows by this time, so it must increase even if another machine's clock was ahead.
        changed_at = max(self.started_at, latest["changed_at"] + timedelta.resolution) if latest else self.started_at
        status_since = latest["status_since"] if latest.get("status") == entry.status else changed_at
        self.new_rows.append(
            row | {"status_since": status_since, "changed_by": self.user, "changed_at": changed_at, "note": self.note}
        )


@contextmanager
def _open_transaction(warehouse: Warehouse, sites: list[str], user: str, note: str | None) -> Iterator[_Transaction]:
    """Yield a transaction on `sites`, or on all if that is empty. Its rows are stored unless the block raises."""
    with warehouse.lock_table("registry_log"):
        transaction = _Transaction(_read_latest_rows(warehouse, sites), user, (note or "").strip() or None)
        yield transaction
        if transaction.new_rows:
            warehouse.append_rows("registry_log", transaction.new_rows)


def _read_latest_rows(warehouse: Warehouse, sites: list[str]) -> dict[str, Row]:
    return {row["site"]: row for row in warehouse.rows(_LATEST_ROWS_SQL, {"sites": "\n".join(sites)})}
