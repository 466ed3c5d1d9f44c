"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with ~ expanded. `Path.expanduser` would refuse a name such as ~draft.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
