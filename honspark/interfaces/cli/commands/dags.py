import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument

from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import print_rows

logger = logging.getLogger(__name__)


@options.add_setting_options()
def dags(
    directory: Annotated[
        Path | None, Argument(metavar="DIR", help="Where to put them.", show_default="Airflow's dags_folder")
    ] = None,
    output: options.FormatOption = "table",
) -> None:
    """Add honspark's DAGs and their pools to your Airflow."""
    from honspark.interfaces.airflow.install import install_dags

    with redirect_stdout(sys.stderr):  # Airflow logs to standard output
        rows = install_dags(directory)
    print_rows(rows, ("kind", "name", "action"), output)
    logger.info(
        "New DAGs start paused. Name the `registry` in honspark.toml, and then: airflow dags unpause honspark_watch"
    )
