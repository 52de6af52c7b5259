"""Conversion of rows to Parquet that follows a table's definition."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from honspark.core.schemas import get_table_definition

type TableRows = pa.Table | pa.RecordBatch | Iterable[pa.RecordBatch] | Iterable[pa.Table] | Iterable[Mapping[str, Any]]

COMPRESSION = "zstd"


def conform_rows(name: str, rows: TableRows) -> Iterator[pa.Table]:
    """Yield `rows` as one or more tables in the schema of table `name`. Missing columns are null."""
    schema = get_table_definition(name).arrow_schema
    chunks: Iterable[Any] = [rows] if isinstance(rows, pa.Table | pa.RecordBatch) else rows
    is_empty = True
    for are_dicts, group in groupby(chunks, key=lambda chunk: isinstance(chunk, Mapping)):
        for chunk in [pa.Table.from_pylist(list(group), schema)] if are_dicts else group:
            is_empty = False
            column_names = set(chunk.schema.names)
            columns = [
                chunk[field.name].cast(field.type) if field.name in column_names else pa.nulls(len(chunk), field.type)
                for field in schema
            ]
            yield pa.Table.from_arrays(columns, schema=schema)
    if is_empty:
        yield pa.Table.from_batches([], schema)


def serialize_parquet(name: str, rows: TableRows, metadata: Mapping[str, str] | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    table = pa.concat_tables(conform_rows(name, rows)).replace_schema_metadata(metadata)
    pq.write_table(table, sink, compression=COMPRESSION)
    return sink.getvalue().to_pybytes()


def deserialize_parquet(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
