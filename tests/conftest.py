"""Seeds every property test, isolates tests from one another and from real AWS services, and orders them for xdist."""

import gc
import logging
import os
import sys
from functools import partial

import jinja2
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.support.sparks import shared_spark_context, spark  # noqa: F401 (fixtures)

settings.register_profile("honspark", derandomize=True, deadline=None, database=None)
settings.load_profile("honspark")
# Hypothesis draws constants from the modules imported so far, so examples would depend on the order of the tests.
providers._get_local_constants = lambda: providers._local_constants

# S3 clients use the standard credential chain. These values end it before any file, container or metadata service.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
# The workers fill the cores, and the idle threads of a BLAS pool would spin.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
gc.set_threshold(50_000)  # as the command line does

# The files of each share a fixture that is slow to set up.
GROUPED_DIRECTORIES = ("airflow", "audit", "search", "wiki")
SLOW_MARKERS = ("airflow", "spark", "browser")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share a fixture on one worker, and start with slow ones so that the workers end together."""
    groups = {}
    for item in items:
        group = item.path.parent if item.path.parent.name in GROUPED_DIRECTORIES else item.path
        groups.setdefault("spark" if "spark" in item.fixturenames else group, []).append(item)

    def get_rank(group):
        return [not any(item.get_closest_marker(name) for item in group) for name in SLOW_MARKERS]

    items.clear()
    for index, group in enumerate(sorted(groups.values(), key=get_rank)):
        for item in group:
            item.add_marker(pytest.mark.xdist_group(str(index)))
        items += group


@pytest.fixture(autouse=True)
def reset_process_state():
    """Discard what an earlier command left: its logging, its HTTP pools with their proxy, and its copies from S3."""
    logger = logging.getLogger("honspark")
    logger.handlers.clear()
    logger.setLevel(logging.NOTSET)
    if transports := sys.modules.get("honspark.storage.transports"):
        transports._get_connection_pool.cache_clear()
    if crawl_mirror := sys.modules.get("honspark.warehouse.crawl_mirror"):
        crawl_mirror.delete_mirrors()


@pytest.fixture(autouse=True, scope="session")
def skip_delays():
    """Wait neither for the request rate nor for the disk. `os.fstat` still rejects an invalid descriptor."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("honspark.storage.throttle.sleep", lambda seconds: None)
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(autouse=True, scope="session")
def cache_compiled_templates(tmp_path_factory):
    """Compile each template once, instead of once for each desk that a test starts."""
    bytecode_cache = jinja2.FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "honspark.interfaces.report.rendering.Environment",
            partial(jinja2.Environment, bytecode_cache=bytecode_cache),
        )
        yield
