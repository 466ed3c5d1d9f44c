"""A command's results, on stdout or in files."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayes_raters as br
from bayes_raters.base.files import check_writable, replacing
from bayes_raters.cli.messages import busy, inert, log, say
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.paths import user_path

if TYPE_CHECKING:
    import pandas as pd

_SCORES = {"consensus_proba": "item_scores", "predict_proba": "predict_scores"}

# A spreadsheet runs a cell that starts like this, unless it is a number or signs alone.
_FORMULA = re.compile(r"(?![+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?%?\Z|[+/-]+\Z)\s*[=+@＝＋＠－-]")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before any work, a file that cannot be written or that the command also needs."""
    sources = [user_path(path) for path in inputs if path]
    targets = [check_writable(path) for path in outputs if path]
    for target in targets:
        if target.exists() and any(path.exists() and path.samefile(target) for path in sources):
            raise InputError(
                f"Cannot write {target}: it is one of the inputs. Choose another name."
            )
        # Such as /dev/stdout under >>, where replacing the file would lose what it held.
        if target.exists() and os.path.samestat(target.stat(), os.fstat(1)):
            raise InputError(f"Cannot write {target}: stdout goes there. Choose another name.")
        if target.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
            raise InputError(f"Cannot write {target} in that format. Tables are written as .csv.")
        if targets.count(target) > 1:
            raise InputError(f"Cannot write two results to {target}. Give each its own name.")


def by_question(value: Any) -> Mapping[Any, Any]:
    """Ratings or a result for each question. A lone question has the name None."""
    return value if isinstance(value, Mapping) else {None: value}


def of_each(value: Any, ask: Callable[[Any], Any]) -> Any:
    """What `ask` makes of a lone question's result, or a dictionary of that by question."""
    answers = {question: ask(own) for question, own in by_question(value).items()}
    return answers.get(None, answers)


def show(text: object) -> None:
    """Print a result that is meant for reading."""
    _write(inert(str(text)) + "\n")


def show_json(result: Any, path: Path | None = None) -> None:
    """Print a result as strict JSON. A table is a list of its rows."""
    _write(json.dumps(_plain(result), ensure_ascii=False, default=str) + "\n", path)


def show_labels(
    ask: str, fit: Any, given: Any, every: bool, as_json: bool, path: Path | None
) -> None:
    """Print each item's answer, from the fit's method `ask` and what that is `given`, if anything.

    The answer is the most probable label with its probability, and perhaps `every` label's; for
    continuous ratings, the score.
    """
    from bayes_raters.base.fit import most_probable
    from bayes_raters.base.per_question import per_question

    as_json = wants_json(as_json, path)

    def answers(own: Any, source: Any) -> pd.DataFrame:
        arguments = [] if source is None else [source]
        if own.data.continuous and hasattr(own, _SCORES.get(ask, "")):
            if every:
                log.warning("Continuous scores have an interval, so --probabilities adds nothing.")
            return getattr(own, _SCORES[ask])(*arguments).rename_axis("item")
        own.data.require_classes(f"This answer of {own.model.name}")
        proba = getattr(own, ask)(*arguments)
        # As objects, whole numbers stay whole beside a question that has no labels.
        table = most_probable(proba).astype(object).to_frame()
        figures = proba if as_json else proba.round(6)
        table["probability"] = figures.max(axis=1)
        if every:
            table = table.join(figures.add_prefix("probability_"))
        return table.rename_axis("item")

    table = per_question(answers)(fit, given)
    (show_json if as_json else write_csv)(table, path)


def write_csv(table: pd.DataFrame, path: Path | None = None) -> None:
    """Write a table in which no text can be taken for a spreadsheet's formula."""
    import pandas as pd

    changed: dict[str, None] = {}

    def as_text(value: Any) -> Any:
        if isinstance(value, str) and _FORMULA.match(value):
            changed[value] = None
            return f"'{value}"
        return value

    flat = _flat(table).rename(columns=as_text)
    for name in flat.select_dtypes(exclude=["number", "bool"]):
        flat[name] = pd.Series(map(as_text, flat[name]), flat.index, object)
    if changed:
        log.warning(
            f"A spreadsheet would run {listing(changed, 3)} as a formula, so the CSV has a ' "
            "before such text. --json gives it unchanged."
        )
    separator = "\t" if path and path.suffix.lower() == ".tsv" else ","
    _write(flat.to_csv(sep=separator, index=False, lineterminator="\n"), path)


def wants_json(as_json: bool, path: Path | None) -> bool:
    """Whether the flag or the file's suffix asks for JSON."""
    return as_json or (path is not None and path.suffix.lower() == ".json")


def answer(fit: Any, ask: Callable[[Any], Any], path: Path | None, as_json: bool) -> pd.DataFrame:
    """Write the table that `ask` makes of each question's fit: as JSON, or rounded as CSV."""
    from bayes_raters.base.per_question import per_question

    with busy("Working"):
        table = per_question(ask)(fit)
    if wants_json(as_json, path):
        show_json(table, path)
    else:
        write_csv(table.round(6), path)
    return table


def write_report(data: Any, path: Path, title: str, **results: Any) -> None:
    """Write the HTML report, and say so."""
    with busy("Writing the report"):
        br.write_report(data, path, title=title, **results)
    say(f"Wrote {path}")


def _write(text: str, path: Path | None = None) -> None:
    if path is None:
        try:
            print(text, end="", flush=True)
        except OSError as error:
            error.filename = "stdout"
            raise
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
    elif hasattr(value, "to_dict"):  # a value for each question
        value = value.to_dict()
    match value:
        case Mapping():
            return {str(key): _plain(entry) for key, entry in value.items()}
        case list() | tuple():
            return [_plain(entry) for entry in value]
        case float():
            return value if math.isfinite(value) else None
    return _plain(value.item()) if hasattr(value, "item") else value
