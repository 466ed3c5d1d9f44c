"""Ids as the user wrote them."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.ids import recode
from bayes_raters.io.table import Table

_EXACT = 2**53  # Floats hold every integer up to this.


def factorize(table: Table, column: Hashable) -> tuple[Ints, pd.Index]:
    """Each cell's position among a column's distinct values, or -1 for a blank; and those values.

    Stray spaces do not count, and 1.0 is 1. All later work is done on the distinct values,
    which is what keeps reading fast.
    """
    cells = table.frame[column]
    try:
        codes, values = cells.factorize()
    except (TypeError, NotImplementedError) as error:
        row = cells.map(pd.api.types.is_list_like).to_numpy(bool).argmax()
        raise table.fault(column, row, "the cell holds a list. Give one value in each.") from error
    if values.dtype != "str" and not isinstance(values.dtype, np.dtype):
        values = pd.Index(values.tolist(), tupleize_cols=False)
    if values.dtype == object:
        values = _tidy_objects(values)
    if values.dtype == "str":
        values = tidy_text(values)
        if table.untyped and values.dropna().str.fullmatch(r"(0|-?[1-9][0-9]*)(\.0+)?").all():
            codes, values = _merge(codes, values.str.replace(r"\.0+$", "", regex=True))
            with suppress(OverflowError, ValueError):
                values = pd.Index(values.astype("int64[pyarrow]").to_numpy(np.int64))
    return _merge(codes, whole(values) if values.dtype.kind == "f" else values)


def codes_of(table: Table, column: Hashable) -> Ints:
    """A number for each distinct value of any column, even one of lists; -1 for a blank."""
    cells = table.frame[column]
    if cells.dtype.kind == "O" and cells.dtype != "str":
        cells = cells.astype(object).map(_hashable)
    return factorize(table.having(cells.to_frame()), column)[0]


def whole(numbers: Any) -> Any:
    """Floats as integers if all of them are, exactly; else as they are."""
    exact = (np.abs(numbers) < _EXACT).all() and (numbers % 1 == 0).all()
    return numbers.astype(np.int64) if exact else numbers


def tidy_text(values: Any) -> Any:
    """Text without stray spaces and with accents in one form. Empty text becomes missing."""
    tidy = values.str.strip()
    if not tidy.dropna().str.isascii().all():
        tidy = tidy.str.normalize("NFC")
    return tidy.where(tidy != "")


def read_ids(table: Table, column: Hashable, role: str) -> tuple[Ints, pd.Index]:
    """As `factorize`, for a column in which every row needs an id that is not damaged."""
    codes, ids = factorize(table, column)
    if codes.min(initial=0) < 0:
        hint = "" if table.from_file else " If the id is NA or None, use read_ratings on the file."
        raise table.fault(
            column, codes.argmin(), f"the {role} is blank. Fill it in or delete the row.{hint}"
        )
    rounded = np.zeros(0, bool)
    if ids.dtype.kind == "f":
        rounded = np.abs(ids.to_numpy()) >= _EXACT
    elif table.untyped and ids.dtype == "str":
        rounded = ids.str.fullmatch(r"\d([.,]\d+)?[Ee]\+\d\d")
    if rounded.any():
        raise table.fault(
            column,
            rounded[codes].argmax(),
            f"storing it as a number has rounded the id to {listing(ids[rounded][:1])}. "
            "Export or read the original again with this column as text.",
        )
    return codes, ids.rename(role)


def with_joined_ids(table: Table, names: list[Hashable]) -> tuple[Table, str]:
    """The table with one column of ids such as "d1/red" before these columns, and its name."""
    columns, parts = [table.column(name, "item") for name in names], []
    for column in columns:
        codes, values = factorize(table, column)
        # A slash within a value is escaped, or "a/b" and "c" would be the same as "a" and "b/c".
        texts = [str(value).replace("/", "\\/") for value in values]
        parts.append(pd.Series(pd.array([*texts, ""], "str")[codes], table.frame.index))
    ids, name = parts[0].str.cat(parts[1:], sep="/"), "/".join(map(str, columns))
    return table.having(table.frame.assign(**{name: ids.where(ids.str.strip("/") != "")})), name


def commonest_spellings(values: list[Any], counts: Any, keys: list[str]) -> list[Any]:
    """Each value as those with its key are most often spelled: "Yes" beside "yes" and "yes".

    A tie goes to the plainest spelling, whatever the order of the rows.
    """
    texts = [str(value) for value in values]
    ranks = [(c, -len(t.encode()), t) for c, t in zip(counts, texts, strict=True)]
    best = {keys[n]: values[n] for n in sorted(range(len(values)), key=ranks.__getitem__)}
    return [best[key] for key in keys]


def refuse_twins(ids: pd.Index, source: str, listed: int = 0) -> None:
    """Refuse ids that differ only in case or spacing, unless both are among the first `listed`."""
    if ids.dtype != "str":
        return
    folded = ids if ids.str.isascii().all() else ids.str.normalize("NFKC")
    folded = folded.str.lower().str.replace("  +", " ", regex=True).str.rstrip(".")
    if not folded.equals(ids) and len(twins := np.flatnonzero(folded.duplicated()[listed:])):
        raise InputError(
            f"{source} has the {ids.name}s {listing(ids[folded == folded[listed + twins[0]]])}. "
            f"Spell them alike or, if they really differ, list each in the {ids.name}s table."
        )


def _merge(codes: Ints, values: pd.Index) -> tuple[Ints, pd.Index]:
    """Recode so that equal values share a position and missing ones have -1."""
    positions, merged = values.factorize()
    merged = merged.infer_objects() if merged.dtype == object else merged
    return (codes if len(merged) == len(values) else recode(codes, positions)), merged


def _hashable(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    return repr(cell) if pd.api.types.is_list_like(cell) else cell


def _tidy_objects(values: pd.Index) -> pd.Index:
    """Python objects in the narrowest type that holds them. Beside the number 1, "1" is 1."""
    cells = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    if others := {str(v): v for v in cells if not isinstance(v, str)}:
        cells = [
            others.get(v.strip(), v.strip() or None) if isinstance(v, str) else v for v in cells
        ]
    return pd.Index(cells, dtype=object if None in cells else None, tupleize_cols=False)
