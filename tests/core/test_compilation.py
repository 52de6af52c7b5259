import os
import subprocess
import sys

import pytest

from honspark.core.compilation import compute_cache_key

PROGRAM = f"""
from {compute_cache_key.__module__} import compile_kernel, logger

logger.info = lambda message: print(message.split()[0], end=" ")

@compile_kernel
def double(value):
    return 2 * value

print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.fixture
def run_read_only(tmp_path):
    """Run PROGRAM where neither its directory nor the home directory can hold a cache, even for root."""
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": os.devnull, "TMPDIR": str(tmp_path)}
    return lambda: subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment, text=True)


def test_a_read_only_install_caches_in_a_private_temporary_directory(run_read_only):
    assert [run_read_only(), run_read_only()] == ["Compiling 42 0\n", "42 1\n"]


def test_a_cache_directory_that_others_can_write_to_is_not_used(run_read_only, tmp_path):
    directory = tmp_path / f"honspark-cache-{os.getuid()}"
    directory.mkdir()
    directory.chmod(0o777)
    assert run_read_only() == "42 0\n"
    assert not list(directory.iterdir())


def test_the_cache_key_depends_on_transitive_imports_only(tmp_path):
    def compute_key(name, constants="LIMIT = 1", unrelated=""):
        package = tmp_path / name / "honspark"
        package.mkdir(parents=True)
        sources = {"loop": "from honspark.helper import (\n    step,\n)", "helper": "from honspark import constants"}
        for module, source in (sources | {"constants": constants, "unrelated": unrelated}).items():
            (package / f"{module}.py").write_text(source)
        return compute_cache_key(package / "loop.py", package.parent)

    assert compute_key("a") == compute_key("b", unrelated="x = 1") != compute_key("c", constants="LIMIT = 2")
