"""Which items are held out together."""

from numbers import Integral

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings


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

    A unit is a group or, without groups, all items with the same text. Any other item is its own.
    """
    items = data.item_table
    if items.group is not None and has_groups(data):
        codes = pd.factorize(items.group.iloc[data.rated], sort=True)[0]
    else:
        codes = text_codes(data)[data.rated]
    alone = codes < 0
    codes[alone] = codes.max(initial=-1) + 1 + np.arange(alone.sum())
    return np.unique(codes, return_inverse=True)[1]


def text_codes(data: Ratings) -> Ints:
    """A number for each item's text, blind to case and spacing, or -1 where it has none."""
    text = data.item_table.text
    if text is None:
        return np.full(len(data.items), -1)
    plain = text.astype("str").str.lower().str.replace(r"\s+", " ", regex=True).str.strip()
    return pd.factorize(plain.where(plain != ""))[0]
