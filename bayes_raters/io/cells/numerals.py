"""Numbers as people write them: decimal commas, thousands marks and marks for a missing value."""

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats
from bayes_raters.io.cells.id_column import tidy_text
from bayes_raters.io.table import Table

MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "–", "—", "?", ".")
"""What may stand for a missing value among numbers."""

NUMBER = re.compile(r"\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*")
"""Roughly a number, with either decimal mark."""

_WITH_UNIT = r"[+-]?[$€£¥] ?[+-]?[\d., ]+|[+-]?[\d., ]+[%$€£¥]|\([\d.,]+\)|[\d.,]+-"


def read_numbers(
    table: Table, columns: Iterable[Hashable], *, required: bool = False
) -> dict[Hashable, Floats]:
    """The columns of text that hold numbers, as floats. Columns of words are left out.

    A column that is mostly numbers must be wholly so, as must all if `required`. Where 1,234
    could be read two ways, the table's other columns decide, or it is refused.
    """
    readings = {c: found for c in columns if (found := _readings(table, c, required))}
    evident = {mark for found in readings.values() if len(found) == 1 for mark in found} - {""}
    for column, found in readings.items():
        if len(found) > 1 and len(evident) != 1 and table.text(column).str.contains(",").any():
            problem = "the comma may mark decimals or thousands. Write plain decimal points."
            raise table.fault(column, table.text(column).str.contains(",").argmax(), problem)
    mark = "," if evident == {","} else "."
    return {c: found.get(mark, next(iter(found.values()))) for c, found in readings.items()}


def parse(text: pd.Series, mark: str) -> Floats:
    """Text as floats, with this decimal mark. What is not a number becomes NaN."""
    # pandas would drop a thousands mark wherever it stands, and so read "1,5" as 15.
    marks = "[, ']" if mark == "." else "[. ']"
    grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{mark}]\d*)?")
    text = text.mask(grouped, text.str.replace(marks, "", regex=True))
    text = text.mask(text.str.contains(marks)).str.replace(mark, ".")
    return pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)


def _readings(table: Table, column: Hashable, required: bool) -> dict[str, Floats]:
    """The column's values under each decimal mark that fits; under "" if the mark is no matter."""
    cells = table.text(column)
    with suppress(ValueError):
        values = cells.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
        points = cells[cells.str.contains(".", regex=False)]
        # Only if every point is followed by three digits might the points mark thousands.
        if points.empty or not points.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").all():
            return {"" if points.empty else ".": values}
    text = tidy_text(cells).str.normalize("NFKC").str.lower()
    text = text.str.replace("−", "-").str.replace("’", "'")
    filled = (text.notna() & ~text.isin(MISSING)).to_numpy()
    if not filled.any() and not required and text.isin(("none", "na")).all():
        return {}
    parsed = {mark: parse(text, mark) for mark in ".,"}
    stray = {mark: filled & np.isnan(values) for mark, values in parsed.items()}
    if fitting := {mark: parsed[mark] for mark in parsed if not stray[mark].any()}:
        same = np.array_equal(parsed["."], parsed[","], equal_nan=True)
        return {"": fitting["."]} if same else fitting
    measures = text.str.fullmatch(r"[+-]?[\d.,]+ ?[^\d\s]{1,4}") & (text.nunique() > 10)
    words = stray["."] & stray[","] & ~(text.str.fullmatch(_WITH_UNIT) | measures).to_numpy(bool)
    if required or 2 * words.sum() < filled.sum():
        row = min(stray.values(), key=np.count_nonzero).argmax()
        problem = "is not a plain number, in a column of numbers. Correct it, or leave it blank."
        raise table.fault(column, row, f"{cells.iloc[row][:60]!r} {problem}")
    return {}
