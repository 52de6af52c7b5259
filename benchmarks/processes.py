"""What this process and its descendants have used. Linux only."""

import re
from contextlib import suppress
from pathlib import Path

import psutil


def list_process_tree() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def get_cpu_seconds() -> float:
    total = 0.0
    for process in list_process_tree():
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def get_peak_megabytes() -> dict[str, int | None]:
    """The highest resident size so far. Without Spark, the driver is also the worker."""

    def get_peak(processes: list[psutil.Process]) -> int | None:
        statuses = "".join(Path(f"/proc/{process.pid}/status").read_text() for process in processes)
        return max((int(size) // 1024 for size in re.findall(r"VmHWM:\s*(\d+)", statuses)), default=None)

    driver, *others = list_process_tree()
    return {
        "driver_mb": get_peak([driver]),
        "worker_mb": get_peak([process for process in others if process.name() != "java"] or [driver]),
        "jvm_mb": get_peak([process for process in others if process.name() == "java"]),
    }
