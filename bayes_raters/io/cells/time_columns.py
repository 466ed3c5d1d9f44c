"""How long each rating took, and when it was given."""

import warnings
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import listing, option
from bayes_raters.io.cells.id_column import tidy_text
from bayes_raters.io.cells.numerals import MISSING, NUMBER, read_numbers
from bayes_raters.io.table import Table

_COMPACT = r"20\d\d[01]\d[0-3]\d(\d{4}|\d{6})?"  # 20240131140500 is no Unix time
_SPREADSHEET_DAYS = 36_526, 54_789  # the years 2000 to 2049
_LATEST = 1e11  # Unix seconds in the year 5138: larger values are in a finer unit


def read_seconds(table: Table, column: Hashable) -> Floats:
    """Durations in seconds, NaN where unknown."""
    cells = table.frame[column]
    if cells.dtype.kind == "O" and (clock := table.text(column).str.contains(":")).any():
        cells = pd.to_timedelta(tidy_text(table.text(column)).where(clock), errors="coerce")
        _require_read(table, column, cells, "a duration. Write it as 90 or as 0:01:30.")
    seconds = as_seconds(cells) if cells.dtype.kind == "m" else _numbers(table, column)
    if (wrong := (seconds < 0) | np.isinf(seconds)).any():
        problem = f"{seconds[wrong][0]:g} is not a duration. Correct it, or leave the cell blank."
        raise table.fault(column, wrong.argmax(), problem)
    return seconds


def read_timestamps(table: Table, column: Hashable, day_first: bool | None = None) -> Floats:
    """Moments in Unix seconds, NaN where unknown. A time with no zone is taken as UTC."""
    cells = table.frame[column]
    if cells.dtype.kind == "M":
        return as_seconds(cells)
    first = cells.dropna().iloc[:100].astype("str").str.strip()
    numbers = first.str.fullmatch(NUMBER.pattern) & (first.str.count(r"\.") < 2)
    if (first.str.fullmatch(_COMPACT) | ~(numbers | first.str.lower().isin(MISSING))).any():
        return as_seconds(_dates(table, column, day_first))
    moments = _numbers(table, column)
    if (endless := np.isinf(moments)).any():
        raise table.fault(column, endless.argmax(), "the time is infinite. Leave the cell blank.")
    if not len(known := moments[~np.isnan(moments)]):
        return moments
    if table.untyped and _SPREADSHEET_DAYS[0] < known.min() <= known.max() < _SPREADSHEET_DAYS[1]:
        problem = f"{known.min():g} may be a spreadsheet's day number. Format the column as dates."
        raise table.fault(column, np.nanargmin(moments), problem)
    return moments / next(1000.0**n for n in range(103) if np.median(known) / 1000.0**n < _LATEST)


def as_seconds(times: pd.Series) -> Floats:
    """Durations in seconds, or moments in Unix seconds."""
    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return times.dt.total_seconds().to_numpy(float, na_value=np.nan)


def _require_read(table: Table, column: Hashable, times: pd.Series, expected: str) -> None:
    text = tidy_text(table.text(column))
    if (unread := times.isna() & text.notna() & ~text.str.lower().isin(MISSING)).any():
        raise table.fault(column, unread.argmax(), f"{listing(text[unread][:1])} is not {expected}")


def _numbers(table: Table, column: Hashable) -> Floats:
    if table.frame[column].dtype.kind in "iuf":
        return table.frame[column].to_numpy(float, na_value=np.nan, copy=True)
    return read_numbers(table, [column], required=True)[column]


def _dates(table: Table, column: Hashable, day_first: bool | None) -> pd.Series:
    text = tidy_text(table.text(column))
    with suppress(ValueError):
        return text.astype("timestamp[us][pyarrow]").astype("datetime64[us]")
    # Forms and browsers write GMT+1 for an hour east, which pandas reads as west.
    text = text.str.replace(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$", r"\1", regex=True)
    # pandas gives a bare time today's date, and swaps a day and a month that do not fit.
    text = text.where(text.str.contains(r"\d{4}|\d[/.-]\w+[/.-]\d"))
    short = text.str.contains(r"^\d\d?[/.-]\d\d?[/.-]\d")
    parts = text.where(short).str.extract(r"^(\d+)(.)(\d+)")
    first, second = parts[0].astype(float), parts[2].astype(float)
    if day_first is None and not (second > 12).any():
        day_first = (first > 12).any() or (parts[1] == ".").any() or first.equals(second)
        if not day_first:
            problem = f"the day or the month may be first. Set {option('day_first')}."
            raise table.fault(column, (short & (first != second)).argmax(), problem)
    text = text.mask((second if day_first else first) > 12)
    moments = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
    with warnings.catch_warnings(action="ignore"):
        # One format for the whole column is many times faster than one for each cell.
        for form, rows in ((f, r) for f in (None, "mixed") for r in (short, ~short)):
            wanted, swap = text.where(rows & moments.isna()), bool(day_first and rows is short)
            read = pd.to_datetime(wanted, format=form, dayfirst=swap, utc=True, errors="coerce")
            moments = moments.mask(moments.isna(), read.dt.as_unit("us").array)
    _require_read(table, column, moments, "a date. Write it as 2024-01-31 14:05.")
    return moments
