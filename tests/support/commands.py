"""Runs the command line in this process, which spares each test the second that imports take."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from honspark.interfaces.cli.main import main


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def run_honspark(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main([*map(str, arguments)])
        except SystemExit as ending:
            status = ending.code or 0
    return CommandResult(status, out.getvalue(), err.getvalue())
