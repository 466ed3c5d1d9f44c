"""An items table or a matrix as features, text and groups."""

import logging
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import factorize, tidy_text
from bayes_raters.io.findings import FoundItems
from bayes_raters.io.keyed import Keyed, categories, typed
from bayes_raters.io.names import is_answer, named
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def items_table(source: Any, features: Any) -> tuple[Table, Any]:
    """The items as a table, and their matrix. A list is the ids; a bare matrix numbers its rows."""
    if features is None and (is_sparse(source) or isinstance(source, np.ndarray)):
        source, features = (None, source) if source.ndim == 2 else (source, None)
    if source is None and features is not None:
        source = range(features.shape[0] if hasattr(features, "shape") else len(features))
    listed = isinstance(source, list | tuple) and not any(isinstance(s, dict) for s in source[:1])
    if listed or isinstance(source, range | pd.Index | np.ndarray):
        source = {"item": source}
    return Table.of(source, "items"), features


def to_items(items: Keyed, features: Any, options: Options) -> FoundItems:
    """The items of a keyed table, with any matrix of `features`."""
    table, ids, kept = items
    text, group = table.find("text", options.text), table.find("group", options.group)
    columns = _feature_columns(table, options, besides=(text, group))
    sparse = [c for c, d in table.frame[columns].dtypes.items() if isinstance(d, pd.SparseDtype)]
    frame = typed(table, [c for c in columns if c not in set(sparse)] if sparse else columns, ids)
    blocks = []
    if sparse:
        # A matrix has no names, so sorting makes the order of the user's columns no matter.
        blocks.append(_sparse(_sparse_columns(table, sorted(sparse, key=str)), ids))
    if is_sparse(features):
        _require_rows(features.shape, len(kept))
        blocks.append(_sparse(features, ids, kept))
    elif features is not None:
        dense = _dense(features, kept, ids)
        if shared := list(frame.columns.intersection(dense.columns)):
            raise InputError(f"features= repeats the columns {listing(shared)}. Give each once.")
        frame = pd.concat([frame, dense], axis=1)
    return FoundItems(
        frame,
        None if text is None else _text(table, text, ids),
        None if group is None else _groups(table, group, ids),
        _side_by_side(blocks) if blocks else None,
    )


def is_sparse(data: Any) -> bool:
    """Whether this is a SciPy sparse matrix, without importing SciPy to ask."""
    return hasattr(data, "tocsr")


def refuse_answers(columns: list[Hashable]) -> None:
    """Refuse these columns as features, if there are any."""
    if columns:
        raise InputError(
            f"{option('feature_columns')} names {listing(columns)}, which reads as the answer or "
            "the ratings. If it is a feature, rename it."
        )


def _feature_columns(
    table: Table, options: Options, besides: tuple[Hashable, ...]
) -> list[Hashable]:
    if options.feature_columns is not None:
        chosen = [table.column(name, "feature_columns") for name in options.feature_columns]
        refuse_answers([column for column in chosen if is_answer(column)])
        table.leave(c for c in table.columns if c not in (*chosen, *besides))
        return [column for column in dict.fromkeys(chosen) if column not in besides]
    answers = [column for column in table.columns if is_answer(column)]
    doubtful = [column for column in answers if not named([column], "gold")]
    table.leave(doubtful, "as it may hold the answer; rename a feature", logging.WARNING)
    return [column for column in table.columns if column not in (*besides, *answers)]


def _text(table: Table, column: Hashable, ids: pd.Index) -> pd.Series:
    text = tidy_text(table.frame[column].astype("str"))
    return text.fillna("").set_axis(ids).rename("text")


def _groups(table: Table, column: Hashable, ids: pd.Index) -> pd.Series:
    codes, names = factorize(table, column)
    group = pd.Series(names).reindex(codes).set_axis(ids).rename("group")
    return categories(group) if names.dtype == "str" else group


def _require_rows(shape: tuple[int, ...], rows: int) -> None:
    if len(shape) != 2 or shape[0] != rows:
        raise InputError(
            f"{option('features')} has the shape {shape}, and the items table has {rows:,} rows. "
            "Give a matrix with a row for each."
        )


def _dense(features: Any, kept: Bools, ids: pd.Index) -> pd.DataFrame:
    if not hasattr(features, "columns"):
        try:
            values = np.asarray(features, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{option('features')} must be a matrix of numbers.") from error
        _require_rows(values.shape, len(kept))
        features = pd.DataFrame(values).add_prefix("feature_")
    table = Table.of(features, "features")
    _require_rows(table.frame.shape, len(kept))
    if table.has_own_index and not table.frame.index[kept].equals(ids):
        raise InputError("The index of features= is not the items' ids in order. Reindex it.")
    table = table.rows(kept)
    return typed(table, _feature_columns(table, Options(), besides=()), ids)


def _sparse_columns(table: Table, columns: list[Hashable]) -> Any:
    from scipy.sparse import csc_array

    cells = [table.frame[column].array for column in columns]
    starts = np.cumsum([0, *(len(column.sp_values) for column in cells)])
    values = np.concatenate([column.sp_values for column in cells]).astype(float)
    rows = np.concatenate([column.sp_index.indices for column in cells])
    # pandas fills a frame made from a SciPy matrix with NaN where the matrix has zeros.
    if filled := [n for n, c in zip(columns, cells, strict=True) if np.nan_to_num(c.fill_value)]:
        raise InputError(f"The sparse columns {listing(filled)} must have a fill value of 0.")
    return csc_array((values, rows, starts), shape=(len(table.frame), len(columns)))


def _sparse(features: Any, ids: pd.Index, kept: Bools | None = None) -> Any:
    from scipy.sparse import csr_array

    limits.require_within(
        features.shape[1],
        limits.SPARSE_FEATURES,
        "The sparse matrix",
        "columns",
        "Drop the empty ones, or hash into fewer.",
    )
    matrix = csr_array(features, dtype=float, copy=True)
    matrix = matrix if kept is None or kept.all() else matrix[kept]
    matrix.sum_duplicates()
    if not (finite := np.isfinite(matrix.data)).all():
        row = np.searchsorted(matrix.indptr, finite.argmin(), side="right") - 1
        raise InputError(
            f"The sparse features of item {listing([ids[row]])} hold an infinite or missing "
            "value. Give finite numbers."
        )
    return matrix


def _side_by_side(blocks: list[Any]) -> Any:
    from scipy.sparse import hstack

    return blocks[0] if len(blocks) == 1 else hstack(blocks, format="csr")
