"""The files that make up each table at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from honspark.storage.store import Store
from honspark.warehouse import journal
from honspark.warehouse.commits import Commit, group_files_by_table, read_commits
from honspark.warehouse.compaction import concatenate_files, read_compacted_file, select_small_files

_SMALL_FILE_ROWS = 200
_MAX_JOINED_ROWS = 100_000


@dataclass(frozen=True)
class Snapshot:
    store: Store
    commits: Sequence[Commit]
    memory_files: dict[str, bytes] = field(default_factory=dict)
    file_errors: list[Exception] = field(default_factory=list)  # those that `ReadOnlyFiles` raised
    _appended: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_store(cls, store: Store) -> Snapshot:
        return cls(store, read_commits(store))

    def get_run_files(self, table: str) -> dict[str, int]:
        """Return the committed, non-empty files of `table`, each with its row count."""
        return self._files_by_table[table]

    @cached_property
    def _files_by_table(self) -> dict[str, dict[str, int]]:
        return group_files_by_table(self.commits)

    def list_scan_files(self, table: str) -> tuple[list[str], list[str]]:
        """Return the files whose directory names their run id, and the other files.

        Every check writes a few small files, which a view opens several times. They are read from the compacted copy,
        and the latest ones are concatenated in memory.
        """
        files = self.get_run_files(table)
        compacted, contents = read_compacted_file(self.store, table), {}
        joined_files = {file: row_count for file, row_count in compacted.files.items() if file in files}
        other_files = {file: row_count for file, row_count in files.items() if file not in joined_files}
        small_files = (
            other_files if table == "runs" else select_small_files(other_files, _SMALL_FILE_ROWS, _MAX_JOINED_ROWS)
        )
        if joined_files and joined_files == compacted.files:
            contents[f"{table}/compacted"], joined_files = compacted.content, {}
        if joined_files := joined_files | small_files:
            source = compacted._replace(files={}) if contents else compacted
            contents[f"{table}/joined"] = concatenate_files(
                self.store, self.commits, table, joined_files, source
            ).content
        self.memory_files.update(contents)
        return sorted(other_files.keys() - small_files.keys()), [*self.list_appended_files(table), *contents]

    def list_appended_files(self, table: str) -> list[str]:
        if table not in self._appended:
            self._appended[table] = journal.list_current_files(self.store, table)
        return self._appended[table]

    def has_missing_files(self) -> bool:
        """Return whether a run was replaced or pruned, or appended files were compacted, since the snapshot."""
        current = Snapshot.from_store(self.store)
        return bool(set(self.commits) - set(current.commits)) or any(
            set(files) - set(current.list_appended_files(table)) for table, files in self._appended.items()
        )
