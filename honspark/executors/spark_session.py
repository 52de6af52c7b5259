"""Starts Spark or joins a running context, and translates its failures into one-line errors."""

import atexit
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from honspark.core.terminal import show_progress
from honspark.errors import HonsparkError, UsageError
from honspark.settings import set_variables

if TYPE_CHECKING:
    from py4j.java_gateway import JavaObject
    from pyspark import SparkContext

JAVA_INSTALL_HINT = (
    "Install Java 17 or 21 (apt install default-jre-headless, dnf install java-21-openjdk-headless or "
    "brew install openjdk@21), or point JAVA_HOME at it"
)
_MASTER = re.compile(r"local(\[(\*|[1-9]\d*)(, *\d+)?\])?|yarn|(spark://\S+:\d+|k8s://\S+|local-cluster\[.+\])")
_INSPECTED_FRAME_COUNT = 8
_MAX_SOCKET_DIRECTORY_BYTES = 60  # Spark adds a name of 43, and a socket's path has at most 103
_TRACEBACK_EXCEPTION = re.compile(r"^([\w.]+(?:Error|Exception)): (.+)", re.MULTILINE)
_DEFAULTS = {
    "spark.log.level": "WARN",
    "spark.python.worker.memory": "128m",
    "spark.broadcast.compress": "false",  # quantized weights hardly compress
    "spark.shuffle.compress": "false",  # the blocks are compressed already
    "spark.driver.maxResultSize": "0",  # results are a few counts per input, however many inputs there are
}
_LOCAL_DEFAULTS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}
# The JVM only hands out tasks and moves bytes. Its optimising compiler would take cores from the Python workers.
_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def has_java() -> bool:
    home = os.environ.get("JAVA_HOME")
    return shutil.which(f"{home}/bin/java" if home else "java") is not None


def has_external_spark() -> bool:
    """Return whether this process runs under spark-submit, or has started Spark itself."""
    return "PYSPARK_GATEWAY_PORT" in os.environ or _get_active_context() is not None


@contextmanager
def open_spark_context(master: str | None) -> Iterator[SparkContext]:
    """Yield the active context, or else start one on `master` and stop it on exit."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    if master and not _MASTER.fullmatch(master):
        raise UsageError(f"{master!r} is not a Spark master. Write it like local[4], spark://host:7077 or yarn.")
    try:
        if context := _get_active_context():
            yield context
        else:
            names = ("PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON")  # PySpark takes them only from the environment
            interpreters = {name: os.environ.get(name, sys.executable) for name in names}
            with show_progress("Starting Spark"), set_variables(interpreters):
                context = _start_context(master)
            with context:
                yield context
    except (Py4JError, ConnectionRefusedError) as error:
        raise _translate_error(error) from error
    except PySparkException as error:  # once a process has had a SparkSession, PySpark wraps the errors of the JVM
        raise _translate_error(error.__context__ or error) from error


def _get_active_context() -> SparkContext | None:
    pyspark = sys.modules.get("pyspark")
    return pyspark.SparkContext._active_spark_context if pyspark else None


def _start_context(master: str | None) -> SparkContext:
    from pyspark import SparkConf, SparkContext

    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    SparkContext._ensure_initialized(gateway=None if is_submitted or SparkContext._gateway else _launch_jvm())
    conf = SparkConf()
    conf.set("spark.ui.showConsoleProgress", "false")
    if not is_submitted:
        conf.setAppName("honspark")
    if master or not is_submitted:
        conf.setMaster(master or "local[*,2]")
    is_local = conf.get("spark.master", "local").startswith("local")
    for name, value in (_DEFAULTS | (_LOCAL_DEFAULTS | _create_socket_settings() if is_local else {})).items():
        conf.setIfMissing(name, value)
    return SparkContext(conf=conf)


def _create_socket_settings() -> dict[str, str]:
    """Return the settings for Unix sockets to the workers. Over TCP, each task waits 40 ms for a delayed ACK."""
    directory = tempfile.mkdtemp(prefix="honspark-")  # private, since these sockets do not authenticate
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    is_enabled = len(os.fsencode(directory)) <= _MAX_SOCKET_DIRECTORY_BYTES
    prefix = "spark.python.unix.domain.socket"
    return {f"{prefix}.enabled": "true", f"{prefix}.dir": directory} if is_enabled else {}


def _launch_jvm() -> object:
    from pyspark import SparkConf
    from pyspark.errors import PySparkRuntimeError
    from pyspark.java_gateway import launch_gateway

    if not has_java():
        raise HonsparkError(f"Spark needs Java, and there is none. {JAVA_INSTALL_HINT}. Or use --engine inline.")
    conf = SparkConf(loadDefaults=False).set("spark.driver.defaultJavaOptions", _JVM_OPTIONS)
    try:
        with _get_log_file().open("ab") as log:
            return launch_gateway(conf, {"stdout": log, "stderr": log})
    except PySparkRuntimeError as error:
        raise HonsparkError(
            f"Spark did not start. {_preserve_log()}. {JAVA_INSTALL_HINT}. Or use --engine inline."
        ) from error


@cache
def _get_log_file() -> Path:
    descriptor, name = tempfile.mkstemp(prefix="honspark-spark-", suffix=".log")
    os.close(descriptor)
    atexit.register(_delete_log)
    return Path(name)


def _delete_log() -> None:
    _get_log_file().unlink(missing_ok=True)


def _preserve_log() -> str:
    """Cancel the deletion of the log file at exit, and return a sentence that names it."""
    atexit.unregister(_delete_log)
    return f"See {_get_log_file()}" if _get_log_file.cache_info().currsize else "See Spark's log"


def _translate_error(error: BaseException) -> HonsparkError:
    """Classify a failure by its exception types and by the JVM code that raised them."""
    causes = list(_iter_java_causes(error))
    exceptions = {cause.getClass().getName(): cause.getMessage() or "" for cause in causes}
    # A task must raise for Spark to retry it, and its exception reaches the driver only as a formatted traceback.
    python_exceptions = dict(
        _TRACEBACK_EXCEPTION.findall(exceptions.get("org.apache.spark.api.python.PythonException", ""))
    )
    for error_type in (UsageError, HonsparkError):
        if message := python_exceptions.get(f"{error_type.__module__}.{error_type.__name__}"):
            return error_type(message)
    log_hint = _preserve_log()
    frames = [frame for cause in causes for frame in cause.getStackTrace()[:_INSPECTED_FRAME_COUNT]]
    origins = {name for frame in frames for name in (frame.getFileName(), frame.getMethodName())}
    if "ModuleNotFoundError" in python_exceptions or "PythonWorkerFactory.scala" in origins:
        return HonsparkError(f"The executors lack honspark. Set PYSPARK_PYTHON to a Python that has it. {log_hint}.")
    if origins & {"MetricsSystem.scala", "assertNotStopped"}:
        return HonsparkError(f"Spark stopped, or its master does not answer. Check --master. {log_hint}.")
    descriptions = [*map(": ".join, (python_exceptions or exceptions).items()), str(error)]
    cause = descriptions[0].partition("\n")[0][:300].rstrip(".")
    return HonsparkError(f"Spark failed: {cause}. {log_hint}. The same command resumes where this one stopped.")


def _iter_java_causes(error: BaseException) -> Iterator[JavaObject]:
    cause = getattr(error, "java_exception", None)
    while cause is not None:
        yield cause
        cause = cause.getCause()
