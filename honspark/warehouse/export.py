"""Export every view as plain Parquet, with the statements that declare the files in Spark SQL and Trino."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from honspark.core.schemas import load_views
from honspark.errors import HonsparkError
from honspark.storage.file_sets import replace_files
from honspark.storage.store import Store
from honspark.warehouse.connection import create_views, open_connection
from honspark.warehouse.parquet import COMPRESSION
from honspark.warehouse.snapshot import Snapshot
from honspark.warehouse.sql import translate_error

_ROW_GROUP_ROWS = 65_536


@dataclass(frozen=True)
class ExportedView:
    view: str
    rows: int
    path: str  # the directory of its Parquet


@dataclass(frozen=True)
class _Dialect:
    quote: str
    type_names: Mapping[str, str]  # by Arrow's name, where upper case is not enough
    list_type: str
    struct_type: str
    struct_field: str
    storage_clause: str
    s3_scheme: str

    def format_statement(self, view: str, schema: pa.Schema, location: str) -> str:
        columns = ",\n".join(f"    {self._quote(field.name)} {self._format_type(field.type)}" for field in schema)
        url = location.replace("s3", self.s3_scheme, 1) if location.startswith("s3://") else f"file://{location}"
        storage = self.storage_clause.format(url.replace("'", "\\'" if self.quote == "`" else "''"))
        return f"CREATE TABLE IF NOT EXISTS {self._quote(view)} (\n{columns}\n)\n{storage};\n"

    def _format_type(self, data_type: pa.DataType) -> str:
        if pa.types.is_list(data_type):
            return self.list_type.format(self._format_type(data_type.value_type))
        if pa.types.is_struct(data_type):
            fields = (self.struct_field.format(self._quote(f.name), self._format_type(f.type)) for f in data_type)
            return self.struct_type.format(", ".join(fields))
        if pa.types.is_decimal(data_type):
            return f"DECIMAL({data_type.precision}, {data_type.scale})"
        name = str(data_type).partition("[")[0]
        return self.type_names.get(name, name.upper())

    def _quote(self, name: str) -> str:
        return f"{self.quote}{name}{self.quote}"


_TYPE_NAMES = {"bool": "BOOLEAN", "int32": "INTEGER", "int64": "BIGINT", "date32": "DATE", "float": "REAL"}
_DIALECTS = {
    "spark.sql": _Dialect("`", _TYPE_NAMES, "ARRAY<{}>", "STRUCT<{}>", "{}: {}", "USING parquet LOCATION '{}'", "s3a"),
    "trino.sql": _Dialect(
        '"',
        _TYPE_NAMES | {"string": "VARCHAR"},
        "ARRAY({})",
        "ROW({})",
        "{} {}",
        "WITH (format = 'PARQUET', external_location = '{}')",
        "s3",
    ),
}


def export_views(source: Store, directory: str | os.PathLike[str]) -> list[ExportedView]:
    """Write one snapshot of each view to `directory`/VIEW/data.parquet, and replace the earlier export as a whole."""
    target = Store.from_location(directory, role="export directory")
    with (
        target.wait_for_lock(".export.lock", f"Waiting for another export to {target.location} to end."),
        replace_files(target, [*map(_get_file_name, load_views()), *_DIALECTS]) as staging_directory,
    ):
        schemas, exported = _stage_views(source, target, staging_directory)
        for name, dialect in _DIALECTS.items():
            statements = (dialect.format_statement(view.view, schemas[view.view], view.path) for view in exported)
            target.write(f"{staging_directory}/{name}", "\n".join(statements).encode(), durable=True)
    return exported


def _get_file_name(view: str) -> str:
    return f"{view}/data.parquet"


def _stage_views(source: Store, target: Store, directory: str) -> tuple[dict[str, pa.Schema], list[ExportedView]]:
    while True:
        snapshot, schemas, exported = Snapshot.from_store(source), {}, []
        try:
            with open_connection(snapshot) as connection:
                create_views(connection, snapshot, load_views(), None)
                for view in load_views():
                    batches = connection.sql(f"FROM {view}").to_arrow_reader(_ROW_GROUP_ROWS)
                    schemas[view] = batches.schema
                    row_count = _write_batches(target, f"{directory}/{_get_file_name(view)}", batches)
                    exported.append(ExportedView(view, row_count, target.get_path(view)))
            return schemas, exported
        except (HonsparkError, duckdb.Error, OSError) as error:
            if snapshot.has_missing_files():
                continue
            if isinstance(error, duckdb.Error):
                raise translate_error(error, snapshot) from error
            raise


def _write_batches(target: Store, name: str, batches: pa.RecordBatchReader) -> int:
    row_count = 0
    with target.create(name) as file, pq.ParquetWriter(file, batches.schema, compression=COMPRESSION) as writer:
        for batch in batches:
            writer.write_batch(batch)
            row_count += len(batch)
    target.flush(name)
    return row_count
