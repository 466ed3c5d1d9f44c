"""The table in a grid of text: below any title, and above any totals."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_raters.data import limits
from bayes_raters.data.errors import InputError, listing
from bayes_raters.data.names import is_unnamed, named, plain
from bayes_raters.data.numerals import NUMBER
from bayes_raters.data.table import Table, distinct_names, log

HEAD_ROWS = 60
"""How many rows are searched for the header."""

_TOTALS = re.compile(r"((grand |sub)?totals?|sum|mean|average|median):?|```", re.IGNORECASE)
# These could be ids, so they count only below one of the above.
_STATISTICS = re.compile(r"(sd|std|st\.? ?dev|variance|mode|min|max|n|count):?", re.IGNORECASE)
_UNITS_OR_RULE = re.compile(r"\s*([(\[].*[)\]]|:?---+:?)\s*")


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
        return any(named(names(position), role, 1) for role in ("item", "rater"))

    def merit(position: int) -> tuple[int, bool]:
        roles = sum(bool(named(names(position), role)) for role in ("item", "rater", "label"))
        return roles, whole[position]

    # A familiar header may leave a column of notes unheaded.
    whole, most = (covered >= 0.8) & filled.any(axis=1), (covered >= 0.5) & (filled.sum(axis=1) > 2)
    familiar = filter(is_familiar, np.flatnonzero(whole | most)[:10])
    return int(max([whole.argmax(), *familiar], key=merit))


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
    if repeats := _repeated_headers(columns, header_row, source):
        frame = frame.drop(repeats)
    if all(cells[1:].null_count for cells in columns):
        frame = frame.dropna(how="all")
    frame = _without_footer(frame, source)
    if frame.empty:
        raise InputError(
            f"{source} has no rows under its header {listing(frame.columns)}. Export it again."
        )
    table = Table(frame, source, from_file=True, untyped=True)
    _refuse_second_header(table)
    return table


def _repeated_headers(columns: Sequence[pa.Array], header_row: int, source: str) -> list[int]:
    """The numbers of the rows that repeat the header, as files that were joined end to end do."""

    def row(position: int) -> list[str]:
        return [plain(cells[position].as_py() or "") for cells in columns]

    headed = [cells for cells in columns if cells[0].is_valid]
    texts = [cells[0].as_py() for cells in headed]
    # Raters called 1, 2, 3 or A, B, C may well give the labels 1, 2, 3 or A, B, C.
    if len(texts) < 2 or all(len(text) < 3 or NUMBER.fullmatch(text) for text in texts):
        return []
    spellings = pa.array([s for t in texts for s in (t, t.lower(), t.title(), t.upper())])
    suspect = pa.scalar(True)
    for cells in headed[:3]:
        suspect = pc.and_(suspect, pc.is_in(cells[1:], spellings))
        if not pc.any(suspect).as_py():
            return []
    header = row(0)
    repeats = [
        n for n in (np.flatnonzero(suspect) + 1).tolist() if sorted(row(n)) == sorted(header)
    ]
    if reordered := [n for n in repeats if row(n) != header]:
        raise InputError(
            f"{source}, row {header_row + reordered[0]}, repeats the header in another order. "
            "Give all the parts of the table one order of columns."
        )
    return [header_row + n for n in repeats]


def _without_footer(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Drop last rows such as "Total", or "Mean" and then "SD"."""
    end = position = len(frame)
    while position > 1 and (word := _statistic(frame.iloc[:position])):
        position -= 1
        if _TOTALS.fullmatch(word):
            end = position
    for number, cells in frame.iloc[end:].iterrows():
        log.warning("%s: row %s, %s, is not read.", source, number, listing(cells.dropna(), 2))
    return frame[:end]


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


def _refuse_second_header(table: Table) -> None:
    """A row of units or of column names would otherwise be read as ratings."""
    head = table.frame[:HEAD_ROWS].iloc[:, :50].fillna("").to_dict("list")
    first = {name: cells[0] for name, cells in head.items() if cells[0]}
    worded = {name for name, cell in first.items() if not NUMBER.fullmatch(cell)}
    bracketed = first and all(map(_UNITS_OR_RULE.fullmatch, first.values()))
    below = {name: list(filter(None, cells[1:])) for name, cells in head.items()}
    numeric = [
        n for n, cells in below.items() if len(cells) > 2 and all(map(NUMBER.fullmatch, cells))
    ]
    if bracketed or (worded.issuperset(numeric) and len({first[name] for name in numeric}) > 2):
        raise InputError(
            f"{table.source}, row {table.frame.index[0]}, looks like units or a second header: "
            f"{listing(first.values())}. Keep one row of column names."
        )
