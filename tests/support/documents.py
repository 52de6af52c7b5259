"""The examples in the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def extract_code_blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_console(block, cwd, **variables):
    """Runs the `$ ` lines of a console block, with their continuation lines, in one shell. Returns what they print."""
    script = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.MULTILINE))
    assert script, f"no command in {block}"
    environment = os.environ | {"PATH": PATH} | variables
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout
