"""One table of items, one of raters and one order of labels for several questions."""

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.ids import unite
from bayes_raters.common.labels import locate
from bayes_raters.data.items import Items


def shared_labels(
    ours: pd.Index, ordered: bool, theirs: pd.Index, theirs_ordered: bool, question: str
) -> tuple[Ints, pd.Index, bool]:
    """Where each of their labels now stands, their labels so placed, and whether those are ordered.

    Questions are pooled label by label, so a label that both have must stand in the same place.
    """
    places = locate(theirs, ours)
    if (places >= 0).all() and len(set(places)) == len(places):
        return places, ours, ordered
    own_scale = theirs_ordered or theirs.dtype.kind in "biuf"
    if own_scale or len(theirs) != len(ours) or len(set(places[places >= 0])) < (places >= 0).sum():
        return np.arange(len(theirs)), theirs, theirs_ordered
    if ordered and len(ours) > 2:
        raise InputError(
            f"The labels {listing(theirs)} of the related question {question!r} have no order, so "
            f"they cannot be matched with {listing(ours)}. Read it with order= (--related-order)."
        )
    places[places < 0] = np.setdiff1d(np.arange(len(ours)), places)
    return places, theirs[np.argsort(places)], False


def unite_items(ours: Items, theirs: Items, question: str) -> tuple[Items, Ints]:
    """Our items followed by those that only they have, and where each of theirs now stands."""
    ids, places = unite(ours.ids, theirs.ids)
    new = np.flatnonzero(places >= len(ours))
    if len(new) == len(theirs):
        raise InputError(
            f"The related question {question!r} shares no item with the main one: it has "
            f"{listing(theirs.ids, 3)}, not {listing(ours.ids, 3)}. Use the same ids in both."
        )
    if not len(new):
        return ours, places
    extra = theirs.take(new)
    matrix = ours.matrix
    if matrix is not None:
        from scipy.sparse import vstack

        if extra.matrix is None or extra.matrix.shape[1] != matrix.shape[1]:
            raise InputError(
                f"Only the related question {question!r} has the items {listing(extra.ids)}, and "
                "their sparse features are unknown. Give both questions the same items table."
            )
        matrix = vstack([matrix, extra.matrix], format="csr")
    text = None if ours.text is None else _extend(ours.text, extra.text, ids).fillna("")
    group = None if ours.group is None else _extend(ours.group, extra.group, ids)
    table = _stack(ours.table, extra.table.reindex(columns=ours.table.columns), ids)
    return Items(table, text, group, matrix), places


def unite_raters(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """Our raters followed by those that only they have, and where each of theirs now stands."""
    ids, places = unite(ours.index, theirs.index)
    extra = theirs[places >= len(ours)].reindex(columns=ours.columns)
    return (_stack(ours, extra, ids) if len(extra) else ours), places


def _stack(ours: pd.DataFrame, extra: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    table = pd.concat([ours, extra.dropna(axis=1, how="all")]).set_axis(ids)
    return table.astype({c: float for c in ours.select_dtypes(bool) if table[c].hasnans})


def _extend(ours: pd.Series, extra: pd.Series | None, ids: pd.Index) -> pd.Series:
    joined = pd.concat([ours, extra], ignore_index=True)
    return joined.reindex(range(len(ids))).set_axis(ids)
