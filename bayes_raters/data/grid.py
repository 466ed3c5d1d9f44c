"""The table in a grid of text: below any title, and above any totals."""

import re
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_raters.data import limits
from bayes_raters.data.errors import InputError, listing
from bayes_raters.data.names import is_unnamed, named
from bayes_raters.data.table import Table, distinct_names, log

HEAD_ROWS = 60
"""How many rows are searched for the header."""

_FOOTER = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?|```", re.IGNORECASE)
_NUMBER = r"\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*"


def find_header(rows: Sequence[Sequence[str]], source: str) -> int:
    """The position of the header: the first row that heads nearly all the cells below it.

    A later such row wins if it has more of the usual column names, as under a row of group names.
    """
    rows = rows[:HEAD_ROWS]
    width = max(map(len, rows), default=0)
    limits.require_within(width, limits.COLUMNS, source, "columns", "Pass a matrix as features=.")
    filled = np.zeros((len(rows), width), bool)
    for position, row in enumerate(rows):
        filled[position, : len(row)] = [bool(cell.strip()) for cell in row]
    if not filled.any():
        raise InputError(f"{source} is empty. Export it again.")
    below = filled[::-1].cumsum(axis=0)[::-1]
    # A saved index has no heading.
    heads = filled | (np.arange(width) == filled.any(axis=0).argmax())
    covered = (below * heads).sum(axis=1) >= 0.8 * below.sum(axis=1)
    candidates = np.flatnonzero(covered & filled.any(axis=1))[:10]
    familiar = [
        sum(bool(named(rows[n][:50], role, 1)) for role in ("item", "rater")) for n in candidates
    ]
    return int(candidates[np.argmax(familiar)])


def from_rows(rows: Sequence[Sequence[str]], header: int, source: str) -> Table:
    """The table whose header is at this position among rows of any length."""
    columns = zip_longest(*rows[header:], fillvalue="")
    arrays = [pa.array([c.strip() or None for c in cells], pa.large_string()) for cells in columns]
    return from_columns(arrays, header + 1, source)


def from_columns(columns: Sequence[pa.Array], header_row: int, source: str) -> Table:
    """The table of these columns, each led by its heading, with a spreadsheet's row numbers."""
    headings = [cells[0].as_py() or "" for cells in columns]
    kept = {
        name: pd.array(cells[1:], dtype="str")
        for name, cells in zip(distinct_names(headings), columns, strict=True)
        if not is_unnamed(name) or cells[1:].null_count < len(cells) - 1
    }
    frame = pd.DataFrame(kept, pd.RangeIndex(header_row + 1, header_row + len(columns[0])))
    if all(cells[1:].null_count for cells in columns):
        frame = frame.dropna(how="all")
    frame = _without_footer(_without_repeated_header(frame), source)
    if frame.empty:
        raise InputError(
            f"{source} has no rows under its header {listing(frame.columns)}. Export it again."
        )
    table = Table(frame, source, from_file=True, untyped=True)
    _refuse_second_header(table)
    return table


def _without_repeated_header(frame: pd.DataFrame) -> pd.DataFrame:
    """Files that were joined end to end have the header of each."""
    names = [name for name in frame.columns if not is_unnamed(name)][:3]
    if len(names) < 2 or not named(names, "item") + named(names, "rater"):
        return frame
    repeats = np.ones(len(frame), bool)
    for name in reversed(names):
        same = pc.equal(pa.array(frame[name].array), name)
        if not pc.any(same).as_py():
            return frame
        repeats &= np.asarray(same.fill_null(False))
    return frame[~repeats]


def _without_footer(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Drop last rows that start with a word such as "Total", and hold nothing else but numbers."""
    while len(frame) > 1:
        last = frame.iloc[-1].dropna()
        if not any(_FOOTER.fullmatch(cell.strip()) for cell in last):
            break
        words = last[~last.str.fullmatch(_NUMBER)].str.strip()
        if len(words) != 1:
            break
        above = frame.iloc[:-1]
        if (above[words.index[0]] == words.iloc[0]).any():
            break
        # An item that is really called "mean" fills its row with values that others have too.
        if len(last) == frame.shape[1] and all(
            (above[name] == value).any() for name, value in last.drop(words.index).items()
        ):
            break
        log.warning("%s: row %s, %r, is not read.", source, frame.index[-1], words.iloc[0])
        frame = above
    return frame


def _refuse_second_header(table: Table) -> None:
    """A row of units or of column names would otherwise be read as ratings."""
    head = table.frame.iloc[:HEAD_ROWS, :50]
    if len(head) < 4:
        return
    first = {name: cell for name, cell in head.iloc[0].items() if isinstance(cell, str)}
    worded = {name for name, cell in first.items() if not re.fullmatch(_NUMBER, cell)}
    bracketed = first and all(re.fullmatch(r"\s*[(\[].*[)\]]\s*", c) for c in first.values())
    numeric = [
        name
        for name in (head.columns if len(worded) > 2 else ())
        if len(below := head[name].iloc[1:].dropna()) > 2
        and all(re.fullmatch(_NUMBER, cell) for cell in below)
    ]
    if bracketed or (worded.issuperset(numeric) and len({first[name] for name in numeric}) > 2):
        raise InputError(
            f"{table.source}, row {head.index[0]}, looks like units or a second header: "
            f"{listing(first.values())}. Keep one row of column names."
        )
