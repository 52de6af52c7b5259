"""Paths of the top-level directories of the project, which a wheel carries inside the package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parents[1]


def get_resource_path(directory: Literal["corpus", "dags", "jobs", "schemas"]) -> Path:
    wheel_path = _PACKAGE / "shipped" / directory
    return wheel_path if wheel_path.is_dir() else _PACKAGE.parent / directory
