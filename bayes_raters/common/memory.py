"""How much memory this process may still take. A larger job is done in pieces, or refused."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from bayes_raters.common.errors import InputError

SMALL = 30e6
"""A job of fewer bytes than this is done before the question would be answered."""

# For each version of Linux's control groups: the files of the limit and of the use, and the
# entries of memory.stat for the cached files, which are given up when memory is wanted.
_CONTROL_GROUPS = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def pieces(count: int, width: int, values: int = 1_000_000) -> Iterator[slice]:
    """Slices that cover `count` rows of this `width`, each of about so many `values`."""
    step = max(1, values // max(width, 1))
    return (slice(first, first + step) for first in range(0, count, step))


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse a job that needs more bytes than are free."""
    if size < SMALL:
        return
    free, where = min(free_memory())
    if size > free:
        needed, left = _gigabytes(size), _gigabytes(max(free, 0))
        raise InputError(f"{job} needs about {needed}, and {left} is free {where}. {remedy}")


def free_memory(root: Path = Path("/")) -> Iterator[tuple[int, str]]:
    """The bytes that are left under each limit, with the words for that limit."""
    import psutil

    yield psutil.virtual_memory().available, "on this machine"
    for free in _in_control_groups(root):
        yield free, "under the limit of this container or job"
    if sys.platform == "linux":  # Other systems lack these limits, or do not enforce them.
        import resource

        used = psutil.Process().memory_info()
        for kind, taken in (resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - taken, "under this process's limit (ulimit)"


def _in_control_groups(root: Path) -> Iterator[int]:
    """What is left in the process's control group, and in each one above it.

    A container may be told its group's whole path but be shown only that group, at the top.
    """
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        for version in _CONTROL_GROUPS.keys() & controllers.split(","):
            limit, use, cached = _CONTROL_GROUPS[version]
            own = PurePosixPath(path.lstrip("/"))
            for group in own, *own.parents:
                folder = root / "sys/fs/cgroup" / version / group
                with suppress(OSError, ValueError):  # It is hidden, or its limit is "max".
                    left = int((folder / limit).read_text()) - int((folder / use).read_text())
                    yield left + _sum_of(cached, folder / "memory.stat")


def _sum_of(names: tuple[str, ...], path: Path) -> int:
    lines = path.read_text().splitlines() if path.exists() else []
    return sum(int(count) for name, count in map(str.split, lines) if name in names)


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{1 if size >= 1e9 else 2}f} GB"
