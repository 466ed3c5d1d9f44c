"""Where a command's words go: results to stdout or files, messages to stderr."""

from __future__ import annotations

import atexit
import gc
import json
import logging
import math
import re
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayes_raters as br
from bayes_raters.base.files import check_writable, replacing
from bayes_raters.data.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("bayes_raters")

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# A spreadsheet runs a cell that starts like this, unless it is a number or signs alone.
_FORMULA = re.compile(r"(?![+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?%?\Z|[+/-]+\Z)\s*[=+@＝＋＠－-]")


def _inert(text: str) -> str:
    """Text whose control characters are spelled out, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(message: object) -> None:
    """One plain line on stderr."""
    print(_inert(" ".join(str(message).split())), file=sys.stderr, flush=True)


class _Lines(logging.Handler):
    """Says each warning once, however many folds repeat it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            say(f"Warning: {message}")


def _route_warnings() -> logging.Handler:
    log.addHandler(handler := _Lines())
    warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
    return handler


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Turn logged and Python warnings into single lines on stderr."""
    with warnings.catch_warnings():
        handler = _route_warnings()
        try:
            yield
        finally:
            log.removeHandler(handler)


def own_the_process() -> None:
    """Settings that suit a command, and that a library must not force on its caller."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    # Imports make many objects and no garbage, so searching them, then and at exit, is wasted.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _route_warnings()
    own_the_process()


@contextmanager
def working(jobs: int) -> Iterator[dict[str, Any]]:
    """Yield the ``n_jobs`` and ``progress`` of a long call, and keep its workers' stderr plain."""
    from joblib import Parallel, delayed, parallel_config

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


def busy(doing: str) -> AbstractContextManager[Any]:
    """A spinner on stderr, if it is a terminal, for work that has no steps to count."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True, markup=False).status(doing)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before any work, a file that cannot be written or that the command also needs."""
    sources = [Path(path).expanduser() for path in inputs if path]
    targets = [check_writable(path) for path in outputs if path]
    for target in targets:
        if target.exists() and any(path.exists() and path.samefile(target) for path in sources):
            raise InputError(
                f"Cannot write {target}: it is one of the inputs. Choose another name."
            )
        if target.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
            raise InputError(f"Cannot write {target} in that format. Tables are written as .csv.")
        if targets.count(target) > 1:
            raise InputError(f"Cannot write two results to {target}. Give each its own name.")


def show(text: object) -> None:
    """Print a result that is meant for reading."""
    _write(_inert(str(text)) + "\n")


def show_json(result: Any, path: Path | None = None) -> None:
    """Print a result as strict JSON. A table is a list of its rows."""
    _write(json.dumps(_plain(result), ensure_ascii=False, default=str) + "\n", path)


def show_labels(proba: pd.DataFrame, every: bool, as_json: bool, path: Path | None) -> None:
    """Print each item's most probable label with its probability, and perhaps `every` label's."""
    from bayes_raters.base.fit import most_probable

    table = most_probable(proba).to_frame()
    figures = proba if as_json else proba.round(6)
    table["probability"] = figures.max(axis=1)
    if every:
        table = table.join(figures.add_prefix("probability_"))
    (show_json if as_json else write_csv)(table.rename_axis("item"), path)


def write_csv(table: pd.DataFrame, path: Path | None = None) -> None:
    """Write a table in which no text can be taken for a spreadsheet's formula."""
    changed: dict[str, None] = {}

    def as_text(value: Any) -> Any:
        if isinstance(value, str) and _FORMULA.match(value):
            changed[value] = None
            return f"'{value}"
        return value

    flat = _flat(table).rename(columns=as_text)
    for name in flat.select_dtypes(exclude=["number", "bool"]):
        flat[name] = flat[name].astype(object).map(as_text)
    if changed:
        log.warning(
            f"A spreadsheet would run {listing(changed, 3)} as a formula, so the CSV has a ' "
            "before such text. --json gives it unchanged."
        )
    _write(flat.to_csv(index=False, lineterminator="\n"), path)


def check_folder(folder: Path | None) -> None:
    """Refuse, before any work, a folder that can be neither written in nor made."""
    if folder is not None:
        folder = folder.expanduser()
        if folder.exists() and not folder.is_dir():
            raise InputError(f"Cannot write in {folder}: it is a file. Give a folder's name.")
        check_writable(folder / "table.csv" if folder.exists() else folder)


def show_study(
    study: Any, prefix: str, as_json: bool, folder: Path | None, inputs: list[Path]
) -> None:
    """Print a study, and write its tables and figures in `folder`.

    The `prefix` keeps a table named raters or gold from replacing the user's own.
    """
    try:
        if folder is not None:
            (folder := folder.expanduser()).mkdir(exist_ok=True)
            tables = {folder / f"{prefix}-{n}.csv": t for n, t in study.tables().items()}
            figures = {folder / f"{prefix}-{n}.png": f for n, f in br.study_figures(study).items()}
            check_outputs([*tables, *figures], inputs)
            for path, table in tables.items():
                write_csv(table, path)
            for path, figure in figures.items():
                with replacing(path) as scratch:
                    figure.savefig(scratch)
            say(f"Wrote {len(tables)} tables and {len(figures)} figure(s) in {folder}")
    finally:  # Hours of work are shown even if the disk is full.
        show_json(study.tables()) if as_json else show(study)


def _write(text: str, path: Path | None = None) -> None:
    if path is None:
        print(text, end="", flush=True)
    else:
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its named index as ordinary columns."""
    if not any(table.index.names):
        return table.copy()
    names = [f"{name}_" if name in table.columns else name for name in table.index.names]
    return table.rename_axis(index=names).reset_index()


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        value = _flat(value).to_dict("records")
    match value:
        case dict():
            return {str(key): _plain(entry) for key, entry in value.items()}
        case list() | tuple():
            return [_plain(entry) for entry in value]
        case float():
            return value if math.isfinite(value) else None
    return _plain(value.item()) if hasattr(value, "item") else value
