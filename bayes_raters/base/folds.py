"""Which items are held out together."""

from numbers import Integral

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayes_raters.base.panels import indicators
from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings

COINCIDENCES = 0.1
"""Equal rows are copies if chance would give a row fewer than this many equals."""


def item_folds(data: Ratings, folds: int | None, random_seed: int | None = 0) -> list[Ints]:
    """The positions of the rated items that each fold holds out, for tuning inside a fit.

    The `item_units` are dealt to the folds, largest first and otherwise at random. ``folds=None``,
    or more folds than there are units, leaves one unit out at a time.
    """
    unit = item_units(data)
    sizes, count = np.bincount(unit), fold_count(unit, folds)
    fold = np.arange(len(sizes))
    if count < len(sizes):
        order = np.lexsort((np.random.default_rng(random_seed).random(len(sizes)), -sizes))
        fold[order] = fold % count
    return [data.rated[fold[unit] == number] for number in range(count)]


def fold_count(unit: Ints, folds: int | None) -> int:
    """How many of the `folds` asked for these `item_units` can fill."""
    if folds is not None and (not isinstance(folds, Integral) or folds < 2):
        raise InputError(f"folds is {folds!r}: give 2 or more, or None to leave one group out.")
    if (units := int(unit.max(initial=-1)) + 1) < 2:
        raise InputError("Cross-validation needs at least 2 different rated items. Add ratings.")
    return units if folds is None else min(folds, units)


def has_groups(data: Ratings) -> bool:
    """Whether the rated items fall in two or more groups. A lone group cannot be held out."""
    group = data.item_table.group
    return group is not None and group.iloc[data.rated].nunique() > 1


def item_units(data: Ratings) -> Ints:
    """For each rated item, the number of the unit that folds keep whole and intervals resample.

    A unit is a group or, without groups, an item and its copies.
    """
    items = data.item_table
    if items.group is not None and has_groups(data):
        codes = pd.factorize(items.group.iloc[data.rated], sort=True)[0]
    else:
        codes = copy_codes(items)[data.rated]
    alone = codes < 0
    codes[alone] = codes.max(initial=-1) + 1 + np.arange(alone.sum())
    return np.unique(codes, return_inverse=True)[1]


def copy_codes(items: Items) -> Ints:
    """A number for each item, which its copies share: those with its text, or with its features."""
    links = [indicators(code, len(items)) for code in (_text_codes(items), _row_codes(items))]
    if not any(link.nnz for link in links):
        return np.arange(len(items))
    graph = sparse.hstack(links, "csr")
    graph = sparse.block_array([[None, graph], [graph.T, None]])
    return connected_components(graph, directed=False)[1][: len(items)].astype(np.intp)


def _text_codes(items: Items) -> Ints:
    """A number for each item's text, blind to case and spacing, or -1 where it has none."""
    if items.text is None:
        return np.full(len(items), -1)
    plain = items.text.astype("str").str.lower().str.replace(r"\s+", " ", regex=True).str.strip()
    return pd.factorize(plain.where(plain != ""))[0]


def _row_codes(items: Items) -> Ints:
    """A number for each row of features, or -1 where different items could well share it.

    A row's chance of recurring is the product of its values' chances, as in Fellegi and Sunter's
    record linkage. With a few discrete features that is large, and equal rows prove nothing.
    """
    count, table = len(items), items.table
    key = np.zeros(count, np.uint64)
    if table.shape[1]:
        key += pd.util.hash_pandas_object(table, index=False).to_numpy()
    if items.matrix is not None:
        cells = sparse.coo_array(items.matrix, copy=True)
        cells.eliminate_zeros()
        pairs = pd.DataFrame({"column": cells.col, "value": cells.data})
        entry = pd.util.hash_pandas_object(pairs, index=False).to_numpy()
        np.add.at(key, cells.row, entry)
    row = pd.factorize(key)[0]
    equal = np.bincount(row)[row]
    # A few rows that each recur many times describe sites or kinds of item.
    if equal.max(initial=0) < 2 or (row.max() + 1) ** 2 < count:
        return np.full(count, -1)
    log_chance = np.zeros(count)
    for _, column in table.items():
        value = pd.factorize(column)[0] + 1
        others = (np.bincount(value)[value] - equal) / count
        log_chance += np.log(np.maximum(others, _resolution(column))) * (value > 0)
    if items.matrix is not None:
        value = pd.factorize(entry)[0]
        log_chance += np.bincount(cells.row, np.log(np.bincount(value)[value] / count), count)
    return np.where(log_chance < np.log(COINCIDENCES / count), row, -1)


def _resolution(column: pd.Series) -> float:
    """One over the number of values that a column could take, going by those that it has."""
    values = column.dropna().unique()
    if len(values) < 2 or column.dtype.kind not in "iuf":
        return 1 / max(len(values), 1)
    steps = np.diff(np.sort(np.asarray(values, float)))
    return max(steps.min() / (steps.sum() + steps.min()), 1e-16)
