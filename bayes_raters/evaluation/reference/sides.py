"""Which raters are the reference and which are judges, and what each side said of each item."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bayes_raters.base.model import require_ratings
from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.common.ids import match
from bayes_raters.common.labels import locate
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.agreement.scales import Scale

type Raters = Hashable | Iterable[Hashable]
"""Raters' ids, or ``"kind=human"`` for those whose attribute ``kind`` is ``human``."""

GOLD = "gold"


@dataclass(frozen=True, eq=False)
class Sides:
    """The reference's ratings and the judges', over the same items, all of which are rated."""

    reference: Ratings
    judges: Ratings

    @classmethod
    def of(cls, data: Ratings, reference: Raters, judges: Raters = None) -> Sides:
        """Divide the ratings. By default every rater outside the reference is a judge."""
        require_ratings(data)
        data.require_rater_ids("Telling judges from the reference")
        if _names(reference) == [GOLD] and GOLD not in data.raters:
            data = _with_gold_as_rater(data)
        trusted = _chosen(data, reference, "reference")
        judging = ~trusted if judges is None else _chosen(data, judges, "judges")
        if (both := trusted & judging).any():
            raise InputError(
                f"{listing(data.raters[both])} cannot be both reference and judge. "
                f"Take them out of {option('reference')} or of {option('judges')}."
            )
        if not trusted[data.rater].any():
            raise InputError(
                f"The reference, {listing(data.raters[trusted])}, gave no ratings. "
                "Have them rate a random sample of the items."
            )
        data = replace(data, related={}, gold=None, gold_scores=None)
        data = data.take((trusted | judging)[data.rater])
        data = replace(data, item=data.rated_row, item_table=data.item_table.take(data.rated))
        return cls(data.take(trusted[data.rater]), data.take(judging[data.rater]))

    @cached_property
    def sampled(self) -> Bools:
        """Which items the reference rated."""
        return np.bincount(self.reference.item, minlength=len(self.reference.items)) > 0


def label_values(data: Ratings) -> Floats:
    """Each label's number. Ordered words, or two classes, count from 0."""
    values = Scale.of(data.labels, data.ordered, data.continuous).values
    if values is None:
        raise InputError(
            f"The labels {listing(data.labels)} have no order, so they have no mean or ranks. "
            f"If they are grades, read them with {option('order')}."
        )
    return values


def item_means(data: Ratings, coding: Floats) -> Floats:
    """Item × column: the raters' mean of `coding`, which has a row per label. NaN if unrated."""
    shape = len(data.items), len(data.labels)
    votes = csr_array((data.weight, (data.item, data.label)), shape)
    return ratio(votes @ coding, votes.sum(axis=1)[:, None], np.nan)


def level_means(values: Floats, level: Ints, levels: int) -> Floats:
    """Level × column: the mean of the known values, or NaN. A level of -1 is left out."""
    known, columns = ~np.isnan(values) & (level >= 0)[:, None], values.shape[1]
    cell = (level[:, None] * columns + np.arange(columns))[known]
    totals, counts = (np.bincount(cell, w, levels * columns) for w in (values[known], None))
    return ratio(totals, counts, np.nan).reshape(levels, columns)


def _names(raters: Raters) -> list[Any]:
    several = isinstance(raters, Iterable) and not isinstance(raters, str)
    return list(raters) if several else [raters]  # type: ignore[arg-type]


def _chosen(data: Ratings, raters: Raters, argument: str) -> Bools:
    names = _names(raters)
    if not names and argument == "reference":
        raise InputError(f"The reference is empty. Give {option(argument)} the people's ids.")
    chosen = np.zeros(len(data.raters), bool)
    places = match(pd.Index(names, dtype=object, tupleize_cols=False), data.raters)
    chosen[places[places >= 0]] = True
    for name in (name for name, place in zip(names, places, strict=True) if place < 0):
        attribute, _, value = (part.strip() for part in str(name).partition("="))
        if not value or attribute not in data.rater_table:
            raise InputError(
                f"There is no rater {listing([name])}. Give {option(argument)} some of "
                f"{listing(data.raters, 12)}, or an attribute and its value, as in 'kind=human'."
            )
        codes, kinds = data.rater_table[attribute].factorize()
        if (kind := locate(pd.Index([value]), kinds)[0]) < 0:
            raise InputError(f"No rater has {name!r}. Choose among {listing(kinds, 12)}.")
        chosen |= codes == kind
    return chosen


def _with_gold_as_rater(data: Ratings) -> Ratings:
    """The ratings with one more rater, who gives each known label or score."""
    labels, label = data.labels, data.label
    if data.gold_scores is not None:
        item = np.flatnonzero(~np.isnan(data.gold_scores))
        values, label = np.unique([*data.values, *data.gold_scores[item]], return_inverse=True)
        labels = pd.Index(values)
    elif data.gold is not None:
        item = np.flatnonzero(data.gold >= 0)
        label = np.append(label, data.gold[item])
    else:
        raise InputError(
            f"These ratings have no gold. Read them with {option('gold')}, or name raters, "
            f"as in {setting(reference=[str(data.raters[0])])}."
        )
    return Ratings(
        np.append(data.item, item),
        np.append(data.rater, np.full(len(item), len(data.raters))),
        label,
        data.item_table,
        data.rater_table.astype(object).reindex([*data.raters, GOLD]),
        labels,
        data.ordered,
        continuous=data.continuous,
    )
