"""How long each rating took, and when it was given."""

import warnings
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_raters.data.arrays import Floats
from bayes_raters.data.errors import listing, option
from bayes_raters.data.ids import tidy_text
from bayes_raters.data.numerals import MISSING, read_numbers
from bayes_raters.data.table import Table

_EPOCH = pd.Timestamp(0, tz="UTC")
_COMPACT = r"^(20\d\d[01]\d[0-3]\d)T?(\d{4}|\d{6}Z?)?$"  # 20240131140500 is no Unix time
_DATE = rf"\d[-/:]\d|\d\.\d+\.|\d .*\pL|\pL.* \d|{_COMPACT}"
_DAY_AND_MONTH = r"^(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d{2})\b"
_SPREADSHEET_DAYS = 36_526, 54_789  # the years 2000 to 2049
_LATEST = 1e11  # Unix seconds in the year 5138: larger values are in a finer unit


def read_seconds(table: Table, column: Hashable) -> Floats:
    """Durations in seconds, NaN where unknown."""
    cells = table.frame[column]
    if cells.dtype.kind == "O" and _sample(cells).str.contains(":").any():
        text = tidy_text(cells.astype("str"))
        cells = pd.to_timedelta(text.where(text.str.contains(":")), errors="coerce")
        _require_read(table, column, text, cells, "a duration. Write it as 90 or as 0:01:30.")
    seconds = as_seconds(cells) if cells.dtype.kind == "m" else _numbers(table, column)
    if (wrong := (seconds < 0) | np.isinf(seconds)).any():
        row = wrong.argmax()
        raise table.fault(
            column, row, f"{seconds[row]:g} is not a duration. Correct it, or leave the cell blank."
        )
    return seconds


def read_timestamps(table: Table, column: Hashable, day_first: bool | None = None) -> Floats:
    """Moments in Unix seconds, NaN where unknown. A time with no zone is taken as UTC."""
    cells = table.frame[column]
    if cells.dtype.kind == "M":
        return as_seconds(cells)
    if _sample(cells).str.contains(_DATE).any():
        return _from_text(table, column, day_first)
    moments = _numbers(table, column)
    if (endless := np.isinf(moments)).any():
        raise table.fault(column, endless.argmax(), "the time is infinite. Leave the cell blank.")
    known = moments[~np.isnan(moments)]
    if not len(known):
        return moments
    if table.untyped and _SPREADSHEET_DAYS[0] < known.min() <= known.max() < _SPREADSHEET_DAYS[1]:
        raise table.fault(
            column,
            np.nanargmin(moments),
            f"{known.min():g} may be a spreadsheet's day number. Format the column as dates.",
        )
    typical, unit = np.median(known[:1000]), 1
    while typical / unit > _LATEST:
        unit *= 1000
    return moments / unit


def as_seconds(times: pd.Series) -> Floats:
    """Durations in seconds, or moments in Unix seconds."""
    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True) - _EPOCH.as_unit("s")
    return times.dt.total_seconds().to_numpy(float, na_value=np.nan)


def _sample(cells: pd.Series) -> pd.Series:
    """The first filled cells as text. Floats, which may be written as 1e-05, give none."""
    return cells.dropna().iloc[: 0 if cells.dtype.kind == "f" else 100].astype("str")


def _require_read(
    table: Table, column: Hashable, text: pd.Series, times: pd.Series, expected: str
) -> None:
    if (unread := times.isna() & text.notna() & ~text.str.lower().isin(MISSING)).any():
        row = unread.argmax()
        raise table.fault(
            column, row, f"{listing([table.frame[column].iloc[row]])} is not {expected}"
        )


def _numbers(table: Table, column: Hashable) -> Floats:
    cells = table.frame[column]
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(float, na_value=np.nan, copy=True)
    return read_numbers(table, [column], required=True)[column]


def _from_text(table: Table, column: Hashable, day_first: bool | None) -> Floats:
    cells = table.frame[column].astype("str")
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("us", zone)
            pa.array(cells.iloc[:5]).cast(kind)
            return np.asarray(pa.array(cells).cast(kind).cast(pa.int64())) / 1e6
    text = (
        tidy_text(cells)
        .str.replace(_COMPACT, r"\1T\2", regex=True)
        .str.replace(r"(\d)T$", r"\1", regex=True)
    )
    # Forms and browsers write GMT+1 for an hour east, which the lenient parser reads as west.
    text = text.str.replace(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$", r"\1", regex=True)
    if (numeric := text.str.contains(r"^\d{1,2}[/.-]\d{1,2}[/.-]\d")).any():
        if day_first is None:
            day_first = _is_day_first(table, column, text.where(numeric))
        # Year first is the one spelling that no parser reads two ways.
        order = r"\4-\3-\1" if day_first else r"\4-\1-\3"
        text = text.str.replace(r"^(\d{1,2}[/.-]\d{1,2}[/.-])(\d\d)\b", r"\g<1>20\2", regex=True)
        text = text.str.replace(_DAY_AND_MONTH, order, regex=True)
    with warnings.catch_warnings(action="ignore"):
        moments = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        # The lenient parser would fill in a missing date with today's, and swap a 13th month.
        spelled = text.where(
            text.str.contains(r"[A-Za-z]{2}") & text.str.contains(r"\d{4}|-\d\d\b")
        )
        moments = moments.fillna(
            pd.to_datetime(spelled.where(moments.isna()), format="mixed", utc=True, errors="coerce")
        )
    _require_read(table, column, text, moments, "a date. Write it as 2024-01-31 14:05.")
    return as_seconds(moments)


def _is_day_first(table: Table, column: Hashable, dates: pd.Series) -> bool:
    parts = dates.str.extract(_DAY_AND_MONTH)
    first, second = parts[0].astype(float), parts[2].astype(float)
    if (second > 12).any():
        return False
    if (first > 12).any() or (parts[1] == ".").any() or first.equals(second):
        return True
    row = (first != second).to_numpy().argmax()
    raise table.fault(
        column,
        row,
        f"{dates.iloc[row]!r} may have the day or the month first. "
        f"Set {option('day_first')}, or write it as 2024-01-31.",
    )
