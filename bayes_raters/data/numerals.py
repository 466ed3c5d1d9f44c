"""Numbers as people write them: decimal commas, thousands marks and marks for a missing value."""

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_raters.data.arrays import Floats
from bayes_raters.data.ids import tidy_text
from bayes_raters.data.table import Table

MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "–", "—", "?", ".")
"""What stands for a missing value among numbers. Among words, these are words like any other."""

NUMBER = re.compile(r"\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*")
"""Roughly a number, with either decimal mark."""

_PATTERN = (
    r"[+-]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"
    r"|[+-]?inf(inity)?"
)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_GROUP = {".": ",", ",": "."}
_WITH_UNIT = r"[+-]?[$€£¥] ?[+-]?[\d., ]+|[+-]?[\d., ]+[%$€£¥]|\([\d.,]+\)|[\d.,]+-"


def read_numbers(
    table: Table, columns: Iterable[Hashable], *, required: bool = False
) -> dict[Hashable, Floats]:
    """The columns of text that hold numbers, as floats. Columns of words are left out.

    A column that is mostly numbers must be wholly so, as must all if `required`. Where 1,234
    could be read two ways, the table's other columns decide, or it is refused.
    """
    readings: dict[Hashable, dict[str, Floats]] = {}
    for column in columns:
        if found := _readings(table, column, required):
            readings[column] = found
    evident = {mark for found in readings.values() if len(found) == 1 for mark in found} - {""}
    numbers = {}
    for column, found in readings.items():
        if len(found) == 1:
            (numbers[column],) = found.values()
        elif len(evident) == 1:
            numbers[column] = found[next(iter(evident))]
        else:
            cells = table.frame[column].astype("str")
            if (commas := cells.str.contains(",")).any():
                row = commas.argmax()
                raise table.fault(
                    column,
                    row,
                    f"the comma in {cells.iloc[row]!r} may mark decimals or thousands. "
                    "Write the column with decimal points and no thousands marks.",
                )
            numbers[column] = found["."]
    return numbers


def parse(text: pd.Series, mark: str) -> Floats:
    """Lower-case text as floats, with this decimal mark. What is not a number becomes NaN."""
    text = text.where(text.str.fullmatch(_PATTERN.format(mark=mark, group=_GROUP[mark])))
    text = text.str.replace(f"[{_GROUP[mark]} ']", "", regex=True).str.replace(mark, ".")
    return np.asarray(pa.array(text).cast(pa.float64()))


def _readings(table: Table, column: Hashable, required: bool) -> dict[str, Floats]:
    """The column's values under each decimal mark that fits; under "" if the mark is no matter."""
    cells = table.frame[column]
    cells = cells if cells.dtype == "str" else cells.astype("str")
    with suppress(pa.ArrowInvalid):
        raw = pa.array(cells.array)
        raw[:5].cast(pa.float64())  # a failing cast is slow over a long column
        values = np.asarray(raw.cast(pa.float64()))
        # Only if every point is followed by three digits might the points mark thousands.
        for part in (raw[:100], raw):
            points = part.filter(pc.match_substring(part, "."))[:100]
            if not all(map(_THOUSANDS.fullmatch, points.to_pylist())):
                return {".": values}
        if not len(points):
            return {"": values}
    text = tidy_text(cells)
    if not text.dropna().str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("−", "-").str.replace("’", "'")
    text = text.str.lower()
    filled = (text.notna() & ~text.isin(MISSING)).to_numpy()
    if not filled.any() and not required and text.isin(("none", "na")).all():
        return {}
    parsed = {mark: parse(text, mark) for mark in _GROUP}
    stray = {mark: filled & np.isnan(values) for mark, values in parsed.items()}
    if fitting := {mark: parsed[mark] for mark in parsed if not stray[mark].any()}:
        same = np.array_equal(parsed["."], parsed[","], equal_nan=True)
        return {"": fitting["."]} if same else fitting
    fewest = min(stray.values(), key=np.count_nonzero)
    measures = text.str.fullmatch(r"[+-]?[\d.,]+ ?[^\d\s]{1,4}") & (text.nunique() > 10)
    words = stray["."] & stray[","] & ~(text.str.fullmatch(_WITH_UNIT) | measures).to_numpy(bool)
    if required or 2 * words.sum() < filled.sum():
        row = fewest.argmax()
        raise table.fault(
            column,
            row,
            f"{cells.iloc[row][:60]!r} is not a plain number, in a column of numbers. "
            "Correct it, or leave the cell blank.",
        )
    return {}
