"""The table in a grid of text: below any title, and above any totals."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_raters.common.errors import InputError, listing
from bayes_raters.io import limits
from bayes_raters.io.cells.numerals import NUMBER
from bayes_raters.io.names import is_unnamed, named, plain
from bayes_raters.io.table import Table, distinct_names

HEAD_ROWS = 60
"""How many rows are searched for the header."""

_TOTALS = re.compile(r"((grand |sub)?totals?|sum|mean|average|median):?|```", re.IGNORECASE)
# These could be ids, so they count only below one of the above.
_STATISTICS = re.compile(r"(sd|std|st\.? ?dev|variance|mode|min|max|n|count):?", re.IGNORECASE)
_UNITS_OR_RULE = re.compile(r"\s*([(\[].*[)\]]|:?-+:?)\s*")


def find_header(rows: Sequence[Sequence[str]], source: str) -> int:
    """The position of the header: the first row that heads nearly all the cells below it.

    A row with more of the usual column names wins, as under a row of group names.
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
    covered = (below * heads).sum(axis=1) / np.maximum(below.sum(axis=1), 1)
    usage = Counter(cell for row in rows for cell in row[:50])

    def names(position: int) -> list[str]:
        # A value such as the label "task" comes up more than once, and "Rater:" leads a note.
        return [c for c in rows[position][:50] if usage[c] == 1 and not c.strip().endswith(":")]

    def is_familiar(position: int) -> bool:
        # A survey's second row words the first again, and may ask "Rater".
        first = rows[whole.argmax()]
        again = sum(plain(a) == plain(b) != "" for a, b in zip(rows[position], first, strict=False))
        return again < 3 and any(named(names(position), role, 1) for role in ("item", "rater"))

    def merit(position: int) -> tuple[int, bool]:
        roles = sum(bool(named(names(position), role)) for role in ("item", "rater", "label"))
        return roles, whole[position]

    # A familiar header may leave a column of notes unheaded.
    whole, most = (covered >= 0.8) & filled.any(axis=1), (covered >= 0.5) & (filled.sum(axis=1) > 2)
    familiar = filter(is_familiar, np.flatnonzero(whole | most)[:10])
    return int(max([whole.argmax(), *familiar], key=merit))


def from_grid(grid: pd.DataFrame, header: int | None, source: str) -> Table:
    """The table under a header, or with its columns numbered, with a spreadsheet's row numbers."""
    grid = grid.set_axis(pd.RangeIndex(1, len(grid) + 1))
    top = _find_data(grid[:HEAD_ROWS]) if header is None else header
    names = map(str, grid.columns + 1) if header is None else grid.iloc[header].fillna("")
    frame = grid[top + (header is not None) :].set_axis(distinct_names(names), axis=1)
    table = Table(frame, source, from_file=True, untyped=True)
    if len(title := grid[:top].stack().dropna()):
        table.set_aside(f"the rows above row {top + 1} ({listing(title, 3)})", logging.INFO)
    table = table.without(_repeated_headers(table), "with the header again", logging.INFO)
    empty = [c for c in table.columns if is_unnamed(c) and table.frame[c].isna().all()]
    frame = table.frame.drop(columns=empty)
    blank = np.arange(len(frame))
    for _, cells in frame.items():
        if len(blank):
            blank = blank[(cells.iloc[blank].fillna("").str.strip() == "").to_numpy()]
    table = _without_footer(table.having(frame.drop(frame.index[blank])))
    if table.frame.empty:
        raise InputError(
            f"{source} has no rows under its header {listing(frame.columns)}. Export it again."
        )
    return table


def _find_data(head: pd.DataFrame) -> int:
    """The position of the first row that is no title: a few words that no other cell has."""
    once = head.stack().value_counts().loc[lambda counts: counts == 1].index
    words = head.isin([cell for cell in once if not NUMBER.fullmatch(cell)])
    filled = head.count(axis=1)
    return int(((words.sum(axis=1) == filled) & (filled < filled.median())).argmin())


def _repeated_headers(table: Table) -> np.ndarray:
    """Which rows repeat the header, as files that were joined end to end do."""
    names = [str(name) for name in table.columns if not is_unnamed(name)]
    found = np.zeros(len(table.frame), bool)
    # Raters called 1, 2, 3 or A, B, C may well give the labels 1, 2, 3 or A, B, C.
    if len(names) < 2 or all(len(name) < 3 or NUMBER.fullmatch(name) for name in names):
        return found
    header, lower = list(map(plain, names)), [name.lower() for name in names]
    rows = np.flatnonzero(table.frame[names[0]].str.lower().isin(lower))[:10_000]
    cells = [list(map(plain, row)) for row in table.frame[names].iloc[rows].fillna("").to_numpy()]
    found[rows] = [row == header for row in cells]
    if not found[rows].all() and all(sorted(row) == sorted(header) for row in cells):
        raise InputError(
            f"{table.source}, row {table.frame.index[rows[found[rows].argmin()]]}, repeats the "
            "header in another order. Give all the parts of the table one order of columns."
        )
    return found


def _without_footer(table: Table) -> Table:
    """Drop last rows such as "Total", or "Mean" and then "SD"."""
    end = position = len(table.frame)
    while position > 1 and (word := _statistic(table.frame.iloc[:position])):
        position -= 1
        if _TOTALS.fullmatch(word):
            end = position
    for number, cells in table.frame.iloc[end:].iterrows():
        table.set_aside(f"row {number} ({listing(cells.dropna(), 2)})")
    return table.rows(slice(end))


def _statistic(frame: pd.DataFrame) -> str | None:
    """The word, such as "Total", of a last row that otherwise holds only numbers."""
    last, above = frame.iloc[-1].dropna(), frame[:-1]
    words = {name: cell for name, cell in last.items() if not NUMBER.fullmatch(cell)}
    if len(words) != 1:
        return None
    ((column, cell),) = words.items()
    word = cell.strip()
    if not (_TOTALS.fullmatch(word) or _STATISTICS.fullmatch(word)) or above[column].eq(cell).any():
        return None
    # An item that is really called "mean" fills its row with values that others have too.
    usual = len(last) == frame.shape[1] and all(
        above[name].eq(value).any() for name, value in last.drop(column).items()
    )
    return None if usual and _TOTALS.fullmatch(word) else word


def refuse_second_header(table: Table) -> None:
    """A row of units or of column names would otherwise be read as ratings."""
    if not table.untyped:
        return
    head = table.frame[:HEAD_ROWS].iloc[:, :50].fillna("").to_dict("list")
    first = {name: cells[0] for name, cells in head.items() if cells[0]}
    worded = {name for name, cell in first.items() if not NUMBER.fullmatch(cell)}
    below = {name: list(filter(None, cells[1:])) for name, cells in head.items()}
    bracketed = first and all(
        _UNITS_OR_RULE.fullmatch(c) and c not in below[n] for n, c in first.items()
    )
    numeric = [
        n for n, cells in below.items() if len(cells) > 2 and all(map(NUMBER.fullmatch, cells))
    ]
    if bracketed or (worded.issuperset(numeric) and len({first[name] for name in numeric}) > 2):
        raise InputError(
            f"{table.source}, row {table.frame.index[0]}, looks like units or a second header: "
            f"{listing(first.values())}. Keep one row of column names."
        )
