"""Processors, and the user's patience."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from operator import call
from typing import Any

from bayes_raters.common.errors import InputError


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
    from joblib import Parallel, delayed, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend

    if n_jobs == 0:
        raise InputError("n_jobs is 0: give a number of processes, or -1 for all cores.")
    if not get_active_backend()[0].supports_return_generator:
        # Such as multiprocessing, which gives all results at the end, and cannot pickle closures.
        tasks = (wrap_non_picklable_objects(partial(_run_job, function, job)) for job in jobs)
        return Parallel(n_jobs)(delayed(call)(task) for task in tasks)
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
