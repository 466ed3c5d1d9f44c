"""Tables with a row per item or per rater, and the typed columns that describe them."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools, first_rows
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.ids import spelling
from bayes_raters.io.cells.id_column import (
    codes_of,
    commonest_spellings,
    read_ids,
    tidy_text,
    whole,
    with_joined_ids,
)
from bayes_raters.io.cells.numerals import read_numbers
from bayes_raters.io.cells.time_columns import as_seconds
from bayes_raters.io.names import is_unnamed, named, plain
from bayes_raters.io.table import Table


class Keyed(NamedTuple):
    """A table's other columns with one row per id, the ids, and which of the user's rows remain."""

    table: Table
    ids: pd.Index
    kept: Bools


def keyed(table: Table, role: str, given: Any = None, heading: Hashable = None) -> Keyed:
    """Key a table by its ids. An id may be repeated only with the same values.

    The ids are in the column `given` by the user, else in the one called by the `role` or by their
    `heading` in the ratings, else in one that is named like ids, else in a frame's index.
    """
    if isinstance(given, list):
        parts, given = [table.lookup(name) for name in given], None
        if None not in parts:
            table, given = with_joined_ids(table, parts)
            table = table.having(table.frame.drop(columns=parts))
    column = _id_column(table, role, [given, role, heading])
    index = table.frame.index
    numbered = column is None and index.name is None and index.equals(pd.RangeIndex(len(index)))
    if column is None:
        column = role
        table = table.having(table.frame.assign(**{role: index.to_flat_index()}))
    kept = codes_of(table, column) >= 0
    if not kept.all():  # A row with no id may be left out only if it has nothing else either.
        kept[~kept] = table.frame[~kept].astype("str").apply(tidy_text).notna().any(axis=1)
        table = table.rows(kept)
    codes, ids = read_ids(table, column, role)
    others = [c for c in table.columns if c != column and not is_unnamed(c) and plain(c) != "id"]
    table.leave(c for c in table.columns if c != column and (is_unnamed(c) or plain(c) == "id"))
    if repeated := [c for c in others if f"{c} (2)" in table.frame.columns]:
        raise InputError(
            f"{table.source} has several columns headed {listing(repeated)}. Rename or delete one."
        )
    if len(ids) < len(codes):
        first = first_rows(codes, len(ids))
        for name in others:
            cells = codes_of(table, name)
            if (differs := cells != cells[first][codes]).any():
                row = differs.argmax()
                raise table.fault(
                    name,
                    row,
                    f"conflicting rows for {role} {listing([ids[codes[row]]])}: an earlier row has "
                    f"another value. Keep one row for each {role}.",
                )
        kept[kept] = np.isin(np.arange(len(codes)), first)
        table = table.rows(first)
    ids = pd.RangeIndex(len(ids), name=role) if numbered else ids
    return Keyed(table.having(table.frame[others]), ids, kept)


def typed(table: Table, columns: Sequence[Hashable], ids: pd.Index) -> pd.DataFrame:
    """Columns as finite numbers with NaN for a blank, booleans or categories, indexed by `ids`."""
    frame = table.frame[list(columns)]
    plain_numbers = [isinstance(d, np.dtype) and d.kind in "biuf" for d in frame.dtypes]
    if not all(plain_numbers):
        frame = frame.infer_objects()
        texts = [
            c
            for c, d in frame.dtypes.items()
            if d == "str" or (_is_text(d) and not holds_lists(frame[c]))
        ]
        numbers = read_numbers(table, texts)
        converted: dict[Hashable, Any] = {}
        for name in columns:
            if name in numbers:
                converted[name] = whole(numbers[name])
            elif holds_lists(cells := frame[name]):
                converted |= _spread(table, name)
            else:
                converted[name] = _convert(cells).array
        frame = pd.DataFrame(converted, copy=True)
    frame = frame.set_axis(ids).rename(columns=str)
    floats = frame.select_dtypes("floating")
    if (endless := np.isinf(floats.to_numpy())).any():
        row, column = np.argwhere(endless)[0]
        raise table.fault(
            floats.columns[column],
            row,
            f"{ids.name} {listing([ids[row]])} has an infinite value. "
            "Give a finite number, or leave the cell blank.",
        )
    return frame


def categories(cells: pd.Series) -> pd.Series:
    """Text with each category as it is most often spelled: "Male" beside many "male" is "male"."""
    text = tidy_text(cells.astype("str"))
    counts = text.value_counts()
    if len(counts) > 1000:
        return text
    values = counts.index.tolist()
    # Single letters often differ by case alone, as the keys of C and c do.
    keys = [spelling(v) if len(v) > 1 and not v[0].isdigit() else v for v in values]
    if len(set(keys)) == len(keys):
        return text
    return text.map(dict(zip(values, commonest_spellings(values, counts, keys), strict=True)))


def _id_column(table: Table, role: str, names: list[Hashable]) -> Hashable:
    """The column of ids, or None for a frame's index."""
    for name in names:
        if (column := table.lookup(name)) is not None:
            return column
    if table.has_own_index and (table.frame.index.name or not named(table.columns, role, 1)):
        return None
    # A feature may be called "image" or "case", so a less sure name must also lead the table.
    leading = [column for column in table.columns if not is_unnamed(column)][:1]
    found = named(table.columns, role, 1) or named(leading, role)
    found = found or [column for column in table.columns if plain(column) == "id"]
    if len(found) == 1:
        return found[0]
    if not found and table.columns and is_unnamed(table.columns[0]):
        return table.columns[0]
    if not found and not table.from_file:
        return None
    raise InputError(
        f"{table.source} has no single {role} column among {listing(found or table.columns, 12)}. "
        f"Head the column of ids {role!r}."
    )


def _is_text(dtype: Any) -> bool:
    return not isinstance(dtype, pd.CategoricalDtype) and dtype.kind in "OU"


def holds_lists(cells: pd.Series) -> bool:
    """Whether each cell is a list, as in a column of embeddings."""
    if not _is_text(cells.dtype) or cells.dtype == "str":
        return False
    return any(isinstance(cell, list | np.ndarray) for cell in cells.dropna().iloc[:1])


def _spread(table: Table, column: Hashable) -> dict[Hashable, Any]:
    """A column of embeddings as a column per dimension."""
    try:
        values = np.stack(table.frame[column].tolist()).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{table.source}, column {str(column)!r}, holds lists that are not all numbers of "
            "one length. Give an embedding for every row, or drop the column."
        ) from error
    return {f"{column}_{n}": part for n, part in enumerate(values.reshape(len(values), -1).T)}


def _convert(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    if cells.dtype.kind in "mM":
        return pd.Series(as_seconds(cells))
    if _is_text(cells.dtype):
        cells = categories(cells)
        lower = cells.str.lower()
        if not lower.dropna().isin(("true", "false")).all():
            return cells
        cells = (lower == "true").astype("boolean").mask(lower.isna())
    if isinstance(cells.dtype, np.dtype):
        return cells
    return pd.Series(cells.to_numpy(float, na_value=np.nan) if cells.hasnans else cells.tolist())
