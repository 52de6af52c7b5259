"""The reference of tables and views. `python -m honspark.warehouse.reference` prints docs/columns.md."""

from tempfile import TemporaryDirectory

from honspark.core.schemas import get_table_definition, list_table_names, load_views
from honspark.warehouse.warehouse import Warehouse

_INTRODUCTION = """\
# Tables, views and columns

Generated from `schemas/` by `make docs`. In SQL every table also has `run_id`, which is the name of the directory that
holds its files. [The warehouse](warehouse.md) explains the layout, and [Queries](queries.md) has examples."""


def list_relations() -> list[dict[str, str]]:
    """Return each view and table with the first sentence of its description."""
    relations = [(view.name, "view", view.description) for view in load_views().values()]
    relations += [(name, "table", get_table_definition(name).row_description) for name in list_table_names()]
    return [{"name": name, "kind": kind, "rows": text.partition(". ")[0].rstrip(".")} for name, kind, text in relations]


def render_markdown() -> str:
    blocks = [_INTRODUCTION, "## Tables"]
    for definition in map(get_table_definition, list_table_names()):
        rows = [f"| `{column.name}` | `{column.type}` | {column.description} |" for column in definition.columns]
        columns = "\n".join(["| Column | Type | Meaning |", "|---|---|---|", *rows])
        blocks += [f"### `{definition.name}`", f"Each row: {definition.row_description}", columns]
    blocks.append("## Views")
    with TemporaryDirectory() as empty, Warehouse(empty).connect() as connection:
        for view in load_views().values():
            names = ", ".join(f"`{name}`" for name in connection.sql(f"FROM {view.name}").columns)
            blocks += [f"### `{view.name}`", view.description, f"Columns: {names}."]
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(render_markdown())
