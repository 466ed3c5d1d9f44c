"""Ratings that exist only because of earlier ones: referrals, tie-breaks and stopping rules.

That an expert saw an item gives away what the first rater said. Such a design is ignorable (Rubin,
Biometrika 1976) only if a rating is predicted from those of its own stage and earlier ones.
"""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from bayes_raters.base.panels import FEWEST, panel_sizes, panels_of
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings

EXPLAINED = 1 / 3
"""A stage ends where the ratings so far explain this share of the entropy of stopping there."""


def stages(data: Ratings, seat: Ints) -> Ints:
    """Each rating's stage, from 0. `seat` is its place in a random order of its item's raters.

    The order of an item's ratings is taken from the timestamps, from the rows, or by putting last
    the raters who are mostly seen on large panels: whichever best explains where rating stopped.
    """
    _, first, pair = np.unique(data.item * len(data.raters) + data.rater, True, True)
    item, label, seat = data.item[first], data.label[first], seat[first]
    if data.continuous:  # Scores seldom tie, so a rule shows only in their thirds.
        label = np.searchsorted(np.quantile(label, [1 / 3, 2 / 3]), label)
    panel = np.bincount(item)[item]
    # A real rule shows in any order, so rows merely sorted by label are not taken for one.
    sizes = [n for n in np.unique(panel)[:-1] if _explained(item, label, seat < n, panel, n) > 0]
    if not sizes:
        return np.zeros(len(data), np.intp)
    keys = [panel_sizes(panels_of(data))[data.rater[first]], first]
    if data.timestamp is not None:
        keys.insert(0, data.timestamp[first])
    places = [pd.Series(key).groupby(item).rank("first", na_option="bottom") - 1 for key in keys]
    explained = np.array(
        [[_explained(item, label, p.to_numpy() < n, panel, n) for n in sizes] for p in places]
    )
    ends = explained > EXPLAINED
    best = (explained * ends).sum(axis=1).argmax()
    return np.searchsorted(np.compress(ends[best], sizes), places[best], "right")[pair]


def _explained(item: Ints, label: Ints, early: Bools, panel: Ints, size: int) -> float:
    """How far the leader and the margin of the `early` ratings say whether an item got more.

    This is Theil's uncertainty coefficient, less the BIC penalty for its table.
    """
    early = early & (panel >= size)
    _, first, row = np.unique(item[early], True, True)
    more = panel[early][first] > size
    if min(more.sum(), (~more).sum()) < FEWEST:
        return 0.0
    classes = label.max() + 2
    cells = np.bincount(row * classes + label[early], None, len(more) * classes)
    tally = cells.reshape(-1, classes)
    margin = np.diff(np.sort(tally, axis=1)[:, -2:]).ravel()
    state = np.unique(margin * classes + tally.argmax(axis=1) * (margin > 0), False, True)[1]
    table = np.bincount(2 * state + more, minlength=2 * state.max() + 2).reshape(-1, 2)
    before, penalty = _entropy(table.sum(axis=0)), state.max() * np.log(len(more)) / 2
    return float((before - _entropy(table) - penalty) / before)


def _entropy(counts: Ints) -> Floats:
    return -xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)).sum()
