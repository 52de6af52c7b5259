"""A Spark standalone cluster on loopback."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

from tests.support.documents import PATH

FAST_STARTUP_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
JVM_OPTIONS = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {FAST_STARTUP_JVM_OPTIONS}"
ENVIRONMENT = {"PATH": PATH, "SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": JVM_OPTIONS}


def kill_process_group(process):
    """As a power cut would: the process and all that it has started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def start_process(command, log, **variables):
    with log.open("w") as file:
        environment = os.environ | ENVIRONMENT | variables
        process = subprocess.Popen(
            command, stdout=file, stderr=file, cwd=log.parent, env=environment, start_new_session=True
        )
    try:
        yield process
    finally:
        kill_process_group(process)


@contextmanager
def start_standalone_cluster(directory):
    """A master, and two workers of one core each."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(name, kind, *arguments):
            command = ["spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1", "--webui-port", "0"]
            variables = {
                "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
                "SPARK_LOCAL_DIRS": str(directory / name),
            }
            return stack.enter_context(start_process([*command, *arguments], directory / f"{name}.log", **variables))

        start("master", "master.Master", "--port", str(port))
        workers = [
            start(name, "worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", directory / name, url)
            for name in ("worker-1", "worker-2")
        ]
        yield SimpleNamespace(url=url, workers=workers)
