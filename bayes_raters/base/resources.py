"""Memory, processors and the user's patience."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from bayes_raters.common.errors import InputError


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse a job that needs more bytes than are free."""
    import psutil

    free = psutil.virtual_memory().available
    if size > free:
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {remedy}"
        )


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy's BLAS serial: faster on small blocks, and the same sums on every run."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def run_jobs[T](
    function: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None = None,
    progress: str | None = None,
) -> list[T]:
    """Call `function` with each tuple of arguments, through joblib's current backend.

    Every job runs on one BLAS thread, so serial and parallel runs give the same numbers.
    `progress` is the title of a progress bar on stderr.
    """
    from joblib import Parallel, delayed

    if n_jobs == 0:
        raise InputError("n_jobs is 0: give a number of processes, or -1 for all cores.")
    calls = (delayed(_run_job)(function, job) for job in jobs)
    results = Parallel(n_jobs, return_as="generator")(calls)
    if progress:
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        quiet = not (console.is_terminal or console.is_jupyter)
        results = track(
            results, progress, len(jobs), console=console, transient=True, disable=quiet
        )
    return list(results)


def _run_job[T](function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    with one_blas_thread():
        return function(*arguments)
