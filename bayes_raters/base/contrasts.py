"""Kinds of rater, and the weights that compare their means."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError, counted, listing, option

MOST_KINDS = 30
"""Every pair of kinds is compared, so an attribute with more is taken for names or free text."""
BANDS = 5
"""The most kinds into which a number divides the raters."""


class Contrasts(NamedTuple):
    """The comparisons that a rater attribute defines.

    Attributes
    ----------
    names, weights
        What each compares, and contrast × rater weights that sum to 0.
    kind
        The number of each rater's kind, or -1 for a rater who takes no part.
    """

    names: list[str]
    weights: Floats
    kind: Ints

    @classmethod
    def of(cls, raters: pd.DataFrame, attribute: Hashable, measured: Bools) -> Contrasts:
        """Each pair of levels or, for a number with more than two, the least-squares slope."""
        if not isinstance(attribute, Hashable) or attribute not in raters:
            raise InputError(
                f"The raters have no attribute {attribute!r}. "
                + (f"Use: {listing(raters, 20)}." if len(raters.columns) else "")
                + f"Give a table of them in {option('raters')}." * (not len(raters.columns))
            )
        column, kind = raters[attribute][measured], np.full(len(raters), -1)
        kind[measured], levels = column.factorize(sort=True)
        number = column.dtype.kind in "biuf"
        if len(levels) < 2 or (len(levels) > MOST_KINDS and not number):
            raise InputError(
                f"The attribute {attribute!r} has {counted(len(levels), 'value')} among the "
                f"raters with estimates. Give one that has from 2 to {MOST_KINDS}, or a number."
            )
        known = kind >= 0
        if number and len(levels) > 2:
            values = levels.to_numpy(float)[kind]
            centred = (values - values[known].mean()) * known
            if len(levels) > BANDS:
                kind[known] = pd.qcut(values[known], BANDS, labels=False, duplicates="drop")
            return cls(["per unit"], centred[None] / (centred @ centred), kind)
        members = kind == np.arange(len(levels))[:, None]
        means = members / members.sum(axis=1, keepdims=True)
        rising = number or getattr(column.dtype, "ordered", False)
        pairs = [p[::-1] if rising else p for p in combinations(range(len(levels)), 2)]
        names = [f"{levels[first]} minus {levels[second]}" for first, second in pairs]
        return cls(names, np.array([means[first] - means[second] for first, second in pairs]), kind)
