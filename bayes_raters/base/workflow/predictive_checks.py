"""Posterior predictive checks: a statistic of the ratings beside its value in replicated studies.

Each function takes the ratings and their replicates, replicate × rating.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import summarise
from bayes_raters.base.panels import panels_of
from bayes_raters.base.scores import ratio
from bayes_raters.base.workflow.groups import observed
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings

FEWEST_SHARED = 10
MOST_RATERS, MOST_PAIRS = 500, 1_000


def _check(
    statistic: Callable[[Any], Floats],
    data: Ratings,
    replicates: np.ndarray,
    index: pd.Index,
    prob: float,
) -> pd.DataFrame:
    """The p value is two-sided, and counts ties as half."""
    seen, expected = statistic(observed(data)), np.array([statistic(one) for one in replicates])
    above = (1 + np.sign((expected - seen).round(12))).sum(axis=0) / 2
    p_value = (2 * np.minimum(above, len(expected) - above) + 1) / (len(expected) + 1)
    columns = {"observed": seen, **summarise("expected", expected, prob), "p_value": p_value}
    return pd.DataFrame(columns, index)


def _moments(unit: Ints, values: Floats) -> Floats:
    """The mean and the standard deviation of the values of each unit that has any."""
    count = np.bincount(unit)
    mean, square = (np.bincount(unit, values**k)[count > 0] / count[count > 0] for k in (1, 2))
    return np.column_stack([mean, np.sqrt((square - mean**2).clip(0))])


def label_shares(data: Ratings, replicates: np.ndarray, prob: float) -> pd.DataFrame:
    """How often each rater gives each label."""
    classes, active = len(data.labels), data.rater_counts > 0
    if data.continuous:
        index = pd.MultiIndex.from_product(
            [data.raters[active], ["mean", "sd"]], names=["rater", "statistic"]
        )
        return _check(
            lambda values: _moments(data.rater, values).ravel(), data, replicates, index, prob
        )

    def statistic(label: Ints) -> Floats:
        counts = np.bincount(data.rater * classes + label, minlength=len(active) * classes)
        return (counts.reshape(-1, classes)[active] / data.rater_counts[active, None]).ravel()

    index = pd.MultiIndex.from_product([data.raters[active], data.labels])
    return _check(statistic, data, replicates, index, prob)


def agreement(data: Ratings, replicates: np.ndarray, prob: float) -> pd.DataFrame:
    """How often two ratings of an item agree, overall and on each label, and how often all do."""
    size = np.bincount(data.item, minlength=len(data.items))
    if size.max() < 2:
        raise InputError("No item has two ratings, so there is no agreement to check.")
    if data.continuous:
        return _check(
            lambda values: np.quantile(
                _moments(data.item, values)[size[size > 0] > 1, 1], [0.1, 0.5, 0.9]
            ),
            data,
            replicates,
            pd.Index(
                [f"spread of an item, {p}th percentile" for p in (10, 50, 90)], name="statistic"
            ),
            prob,
        )

    def statistic(label: Ints) -> Floats:
        votes = replace(data, label=label).votes[size > 1]
        total = votes.sum(axis=1, keepdims=True)
        agreed = (votes * (votes - 1) / (total * (total - 1))).mean(axis=0)
        unanimous = (votes == total).any(axis=1).mean()
        return np.array([agreed.sum(), unanimous, *ratio(agreed, (votes / total).mean(axis=0))])

    names = ["pairs agree", "all agree", *(f"agreement on {label}" for label in data.labels)]
    return _check(statistic, data, replicates, pd.Index(names, name="statistic"), prob)


def dependence(data: Ratings, replicates: np.ndarray, prob: float) -> pd.DataFrame:
    """How often each pair of raters agrees, with the pairs that the model explains least first."""
    from scipy.sparse import csc_array, triu

    busiest = np.sort(np.argsort(-data.rater_counts, kind="stable")[:MOST_RATERS])
    panels = panels_of(data)[:, busiest]
    shared = triu(panels.T @ panels, 1, "coo")
    kept = np.argsort(-shared.data, kind="stable")[:MOST_PAIRS]
    kept = kept[shared.data[kept] >= FEWEST_SHARED]
    if not len(kept):
        raise InputError(f"No two raters share {FEWEST_SHARED} items, so no pair can be checked.")
    # Item × rater: one more than the position of the rater's first rating of the item.
    first = np.unique(data.item * len(data.raters) + data.rater, return_index=True)[1]
    shape = len(data.items), len(data.raters)
    place = csc_array((first + 1, (data.item[first], data.rater[first])), shape)
    raters = [busiest[side[kept]] for side in shared.coords]
    one, other = (place[:, side] for side in raters)
    one, other = (one * other.sign()).tocoo(), (other * one.sign()).tocoo()

    def statistic(values: np.ndarray) -> Floats:
        gap = np.abs(values[one.data - 1] - values[other.data - 1])
        return np.bincount(one.col, gap if data.continuous else gap == 0) / shared.data[kept]

    index = pd.MultiIndex.from_arrays([data.raters[r] for r in raters], names=["rater", "other"])
    table = _check(statistic, data, replicates, index, prob)
    table.insert(0, "items", shared.data[kept].astype(int))
    residual = (table["observed"] - table["expected"]).abs().to_numpy()
    return table.iloc[np.lexsort((-residual, table["p_value"]))]
