"""How often each rater was right: on anchors, on all items, and period by period."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from bayes_raters.base.fit import tails
from bayes_raters.base.model import require_count
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.data.ratings import Ratings

BISECTIONS = 30


def periods_of(data: Ratings, periods: Any) -> pd.Series:
    """Each rating's period, or a missing value where its time is unknown."""
    table, times = data.rating_table, data.timestamp
    dated = times is not None and not np.isnan(times).all()
    if not isinstance(periods, str):
        parts = require_count("periods", periods)
        own = pd.Series(times if dated else np.arange(len(data))).groupby(data.rater)
        part = (own.rank(method="first") - 1) * parts // own.transform("count")
        return (part + 1).astype("Int64")
    if table is not None and periods in table:
        return table[periods].reset_index(drop=True)
    try:
        pd.Period("2000", periods)
    except ValueError:
        raise InputError(
            f"periods is {periods!r}: give a number of periods, D, W or M for days, weeks or "
            f"months, or a column that was kept with {option('rating_columns')}. The ratings have: "
            f"{listing([] if table is None else table.columns) or 'none'}."
        ) from None
    if not dated:
        raise InputError(
            f"periods is {periods!r}, and the ratings have no timestamps. Name their column with "
            f"{option('timestamp')}, or give a number of periods, which follow the rows' order."
        )
    return pd.to_datetime(pd.Series(times), unit="s").dt.to_period(periods)


def record_table(
    data: Ratings, period: pd.Series | None, right: Floats, anchored: Bools, prob: float
) -> pd.DataFrame:
    """The table of `Labelling.track_record`.

    `right` is each rating's probability of being right, or NaN if nothing else bears on its item.
    It leans on the rater's overall accuracy, which would hide a change. Dividing that out leaves a
    likelihood for any other accuracy, as in the adjustment of a classifier to new class shares.
    """
    keys = {"rater": data.rater} | ({} if period is None else {"period": period})
    groups = pd.DataFrame(keys).groupby(list(keys), observed=True)
    rows = groups.size().reset_index(name="count")
    row = groups.ngroup().fillna(-1).to_numpy(np.intp)
    judged = (row >= 0) & ~np.isnan(right)
    own = pd.Series(right).groupby(data.rater)
    overall = ((own.transform("sum") + 0.5) / (own.transform("count") + 1)).to_numpy()
    if_right, if_wrong = right / overall, (1 - right) / (1 - overall)
    for count, name, used in (
        ("judged", "accuracy", judged),
        ("anchors", "anchor_accuracy", judged & anchored),
    ):
        rows[count] = size = np.bincount(row[used], minlength=len(rows))
        hits, misses = beta_posterior(row[used], if_right[used], if_wrong[used], len(rows))
        # Less the prior's halves, so that on anchors it is the plain share.
        estimate = ((hits - 0.5) / (hits + misses - 1).clip(1e-9)).clip(0, 1)
        lower, upper = betaincinv(hits, misses, tails(prob)[:, None])
        ends = np.minimum(lower, estimate), np.maximum(upper, estimate)
        for suffix, values in zip(("", "_lower", "_upper"), (estimate, *ends), strict=True):
            rows[name + suffix] = np.where(size > 0, values, np.nan)
    return rows.assign(rater=data.raters[rows["rater"]]).set_index(list(keys))


def beta_posterior(
    row: Ints, if_right: Floats, if_wrong: Floats, rows: int
) -> tuple[Floats, Floats]:
    """For each row's accuracy a, the two parameters of a beta approximation to its posterior.

    A rating has the likelihood a × `if_right` + (1 − a) × `if_wrong`, and a has Jeffreys' prior.
    The beta has the posterior's mode and curvature in log odds, so it is exact for known classes.
    """
    low, high = np.zeros(rows), np.ones(rows)
    for _ in range(BISECTIONS):
        a = (low + high) / 2
        score = (if_right - if_wrong) / (if_wrong + a[row] * (if_right - if_wrong) + 1e-300)
        rises = np.bincount(row, score, rows) + 0.5 / a - 0.5 / (1 - a) > 0
        low, high = np.where(rises, a, low), np.where(rises, high, a)
    size = a * (1 - a) * (np.bincount(row, score**2, rows) + 0.5 / a**2 + 0.5 / (1 - a) ** 2)
    return a * size, (1 - a) * size
