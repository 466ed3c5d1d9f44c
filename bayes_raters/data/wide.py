"""A table with a row per item, or per pattern of ratings, and a column per rater."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.data import beside, limits
from bayes_raters.data.arrays import Ints, ranks
from bayes_raters.data.attributes import blank_rows
from bayes_raters.data.errors import InputError, listing, option
from bayes_raters.data.ids import factorize, read_ids
from bayes_raters.data.joining import Coded, Sources, join
from bayes_raters.data.labels import read_labels
from bayes_raters.data.options import Options
from bayes_raters.data.panel import find_id_column, find_panel
from bayes_raters.data.table import Table


def wide_fields(table: Table, options: Options, sources: Sources) -> dict[str, Any]:
    """The fields of `Ratings`. A blank cell is no rating."""
    for name in ("rater", "label", "seconds", "timestamp"):
        if getattr(options, name) is not None:
            raise InputError(f"{option(name)} is for a table with a row per rating. Drop it.")
    if table.from_file:
        table = table.rows(~blank_rows(table.frame))
    if table.frame.empty:
        raise InputError(f"{table.source} has no ratings. Give a row for each item.")
    key = find_id_column(table, options)
    roles = beside.item_roles(table, options, sources, ())
    if options.rater_columns is not None:
        roles = {n: c for n, c in roles.items() if c not in options.rater_columns}
    panel, counts, prose = find_panel(table, options, [key, *roles.values()])
    if counts is not None:
        table = table.rows(
            np.repeat(np.arange(len(table.frame)), _counts(table, counts, len(panel)))
        )
    items = _item_ids(table, key, numbered=counts is not None)

    cells = _stack(table, panel)
    label, labels, ordered = read_labels(cells, cells.columns[0], options, "rater_columns")
    kept = slice(None) if label.min() >= 0 else label >= 0
    about = {name: table.frame[column].reset_index(drop=True) for name, column in roles.items()}
    if prose and "text" not in about:
        about["text"] = beside.joined_text(table.frame[prose]).reset_index(drop=True)
    coded = Coded(
        table.source, cells.row[kept], cells.rater[kept], label[kept], items,
        _rater_ids(table, panel), labels, ordered, {"item": key},
        beside.per_id(table, about, np.arange(len(items)), items) if about else None,
    )  # fmt: skip
    return join(coded, options, sources)


def _counts(table: Table, column: Hashable, raters: int) -> Ints:
    counts = pd.to_numeric(table.frame[column], errors="coerce").to_numpy(float, na_value=np.nan)
    if not (whole := np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))).all():
        row = whole.argmin()
        raise table.fault(
            column,
            row,
            f"{listing([table.frame[column].iloc[row]])} is not a count. Give a whole number.",
        )
    limits.require_within(
        counts.sum() * raters, limits.RATINGS, table.source, "ratings", "Check the counts."
    )
    return counts.astype(np.intp)


def _item_ids(table: Table, key: Hashable, numbered: bool) -> pd.Index:
    """The ids in `key` or the index. Without any, and for patterns, the rows are numbered."""
    if numbered or (key is None and table.from_file):
        return pd.Index(np.arange(1, len(table.frame) + 1), name="item")
    if key is None and isinstance(table.frame.index, pd.RangeIndex):
        return table.frame.index.rename("item")
    if key is None:
        key = "item"
        table = replace(table, frame=table.frame.index.to_flat_index().to_frame(name=key))
    codes, ids = read_ids(table, key, "item")
    if len(ids) < len(codes):
        row = pd.Index(codes).duplicated().argmax()
        raise table.fault(
            key,
            row,
            f"item {listing([ids[codes[row]]])} has a second row. Keep one or, if each row is a "
            f"rating, name the columns with {option('rater')} and {option('label')}.",
        )
    return ids


def _rater_ids(table: Table, panel: list[Hashable]) -> pd.Index:
    """The headings. Of several headed alike, the first is numbered as the others are."""
    names = [f"{name} (1)" if f"{name} (2)" in panel else name for name in panel]
    codes, ids = factorize(replace(table, frame=pd.DataFrame({"rater": names})), "rater")
    return (ids if len(ids) == len(codes) else pd.Index(names)).rename("rater")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Cells(Table):
    """The raters' filled cells as one column, row by row, and where in `wide` each came from."""

    wide: Table
    panel: list[Hashable]
    row: Ints
    rater: Ints

    def fault(self, column: Hashable, position: Any, problem: str) -> InputError:
        return self.wide.fault(self.panel[self.rater[position]], self.row[position], problem)


def _stack(table: Table, panel: list[Hashable]) -> _Cells:
    frame = table.frame[panel]
    filled = frame.notna().to_numpy()
    if not filled.any():
        raise InputError(f"{table.source} has no ratings: the columns {listing(panel)} are empty.")
    row, rater = np.divmod(np.flatnonzero(filled), len(panel))
    dtypes = set(frame.dtypes[filled.any(axis=0)])
    if len({dtype for dtype in dtypes if getattr(dtype, "ordered", False)}) > 1:
        raise InputError(
            f"{table.source} has columns whose ordered categories differ. Give them all one dtype."
        )
    if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes):
        label = pd.Series(frame.to_numpy()[filled])
    else:
        columns = [cells.dropna() for _, cells in frame.items() if cells.count()]
        label = pd.concat(columns, ignore_index=True).iloc[ranks(rater)]
    return _Cells(
        label.to_frame(f"{panel[0]} … {panel[-1]}"), table.source, table.from_file, table.untyped,
        wide=table, panel=panel, row=row, rater=rater,
    )  # fmt: skip
