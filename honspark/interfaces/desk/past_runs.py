"""One site's rows of an earlier run. The cache holds the verdicts and pages of the current runs only."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from honspark.core.schemas import get_table_definition
from honspark.interfaces.report.queries import PAGE_COLUMNS, NotFoundError, translate_read_errors
from honspark.storage.store import Store
from honspark.warehouse import Warehouse
from honspark.warehouse.commits import Commit, get_file_table
from honspark.warehouse.parquet import conform_rows


def read_site_tables(warehouse: Warehouse, commit: Commit | None, site: str) -> dict[str, pa.Table]:
    """Return the rows of `site` in the `site_scores` and `page_scores` of `commit`, by table."""
    if commit is None:
        raise NotFoundError("The warehouse holds no such run. /runs lists them.")
    tables = {}
    for name, columns in {
        "site_scores": get_table_definition("site_scores").arrow_schema.names,
        "page_scores": PAGE_COLUMNS,
    }.items():
        files = [file for file, row_count in commit.files.items() if row_count and get_file_table(file) == name]
        with translate_read_errors(warehouse):
            rows = pa.concat_tables(conform_rows(name, _iter_site_rows(warehouse.store, files, columns, site)))
        tables[name] = rows.append_column("run_id", pa.repeat(commit.run_id, len(rows)))
    return tables


def _iter_site_rows(store: Store, files: Sequence[str], columns: Sequence[str], site: str) -> Iterator[pa.Table]:
    """Read `columns` only from the row groups that hold `site`."""
    for file in files:
        with store.open(file) as stream:
            parquet = pq.ParquetFile(stream, read_dictionary=["site"])
            for group in range(parquet.num_row_groups):
                names = parquet.read_row_group(group, ["site"], use_threads=False)["site"]
                if any(pc.index(chunk.dictionary, site).as_py() >= 0 for chunk in names.chunks):
                    rows = parquet.read_row_group(group, list(columns), use_threads=False)
                    yield rows.filter(pc.equal(names.cast(pa.string()), site))
