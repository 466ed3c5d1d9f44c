"""Counts, labels and scores in a few words, for a design and for the account of a reading."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import counted


def active(ratings: Ints, idle: str) -> str:
    """How many have some ratings, and how many are `idle`."""
    some = np.count_nonzero(ratings)
    return f"{some:,}" + (f", and {len(ratings) - some:,} {idle}" if some < len(ratings) else "")


def spread(ratings: Ints) -> str:
    """The range of the numbers of ratings, among those who have any."""
    ratings = ratings[ratings > 0]
    if not len(ratings) or ratings.min() == ratings.max():
        return f"{ratings.max(initial=0):,}"
    return f"{ratings.min():,} to {ratings.max():,}, median {np.median(ratings):,.10g}"


def counts(names: Iterable[object], given: Iterable[int], ordered: bool = False) -> str:
    """How often each label was given."""
    parts = [f"{str(name)[:60]!r} ({n:,})" for name, n in zip(names, given, strict=True)]
    if len(parts) > 20:
        parts[10:-5] = [f"… {len(parts) - 15:,} more …"]
    return (" < " if ordered else ", ").join(parts)


def shares(labels: pd.Index, label: Ints, ordered: bool) -> str:
    """Each label's share of the ratings."""
    share = np.bincount(label, minlength=len(labels)) / max(len(label), 1)
    parts = [f"{name} ({100 * s:.3g}%)" for name, s in zip(labels, share, strict=True)]
    if len(parts) > 12:
        parts[10:] = [f"… {len(parts):,} in all"]
    return (" < " if ordered else ", ").join(parts)


def scores(values: Floats) -> str:
    """The range, centre and spread of continuous ratings."""
    if not len(values):
        return "continuous scores"
    distinct = counted(len(pd.unique(values)), "distinct value")
    return (
        f"continuous scores from {values.min():g} to {values.max():g}, mean {values.mean():.4g}, "
        f"standard deviation {values.std():.3g}, {distinct}"
    )
