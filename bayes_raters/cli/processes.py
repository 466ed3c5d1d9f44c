"""The command's own process, and its workers."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import RawIOBase, TextIOWrapper
from typing import Any

from bayes_raters.cli.messages import route_warnings
from bayes_raters.cli.results import by_question


def own_the_process() -> None:
    """Settings that suit a command, and that a library must not force on its caller."""
    _prepare_streams()
    # Imports make many objects and no garbage, so searching them, then and at exit, is wasted.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def _prepare_streams() -> None:
    """Make stdout UTF-8, and make every write to it either whole or an error."""
    # The number of a closed stream would go to the next file that is opened. Results sent to its
    # stand-in fail, as they should, and messages are dropped.
    for number, name, mode in (1, "stdout", os.O_RDONLY), (2, "stderr", os.O_WRONLY):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, mode), number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w", errors="replace", closefd=False))
    if isinstance(sys.stdout, TextIOWrapper):
        # Under PYTHONUNBUFFERED, Python drops whatever the system did not take of a write.
        if isinstance(sys.stdout.buffer, RawIOBase):
            sys.stdout = os.fdopen(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout.reconfigure(encoding="utf-8")


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    route_warnings()
    own_the_process()


@contextmanager
def working(asked: int | None, data: Any, passes: int = 1) -> Iterator[dict[str, Any]]:
    """Yield the ``n_jobs`` and ``progress`` of a long call, and keep its workers' stderr plain."""
    from joblib import Parallel, delayed, parallel_config

    jobs = _jobs(data, passes) if asked is None else asked
    warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")  # Those that Ctrl-C cancels.
    with parallel_config("loky", initializer=_start_worker):
        if jobs not in (0, 1):
            # Ctrl-C reaches every process, and only this one should answer. Workers that are
            # started while it is ignored inherit that, so they are deaf even as they start up.
            answer = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                started = Parallel(jobs, return_as="generator")([delayed(int)()])
            finally:
                signal.signal(signal.SIGINT, answer)
            list(started)
        yield {"n_jobs": jobs, "progress": sys.stderr.isatty()}


def _jobs(data: Any, passes: int) -> int:
    """The processes for so many comparisons: one, unless others would repay their start-up.

    Each holds its own copy of a fit, so a large machine is not filled unasked.
    """
    from joblib import cpu_count

    # A million is about the two or three seconds of fitting that starting workers costs.
    work = 0
    for own in by_question(data).values():
        predictors = 1 if own.continuous else len(own.labels) - 1
        work += passes * len(own) * predictors * (250 if own.item_table.has_features else 1)
    return min(cpu_count(), 5) if work >= 1_000_000 else 1
