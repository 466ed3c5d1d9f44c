"""The probability that a random panel is unanimous, for every draw and item.

It is the sum over labels of (a random rater's probability of the label) ^ size, averaged over the
part of an item's score that is unknown. With one score, a rater's probabilities are a curve in it.
Each draw's curves are tabulated once, and every item looks its raters up.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.results.panel import Panel, Scored, shifted

_STEP = 1 / 16
"""Of the tables, in log odds. Rounding a score to it errs either way, so raters' errors cancel."""

_TOLERANCE = 5e-4
"""Of the Gauss-Hermite rule, in probability."""

_PAIRS = 500_000
"""Pairs of an item and a rater that are looked up at once."""


def unanimity(panel: Panel, chance: Floats, items: Scored, size: int) -> Floats:
    """Draw × item, for `size` raters who are each drawn with this `chance`."""
    if panel.family.scores > 1 or not len(items.x):
        each = panel.each_draw(items, lambda shares: shares**size, 24, chance.astype(np.float32))
        return np.array([by_label.sum(axis=0) for by_label in each]).clip(max=1)
    result, sd = np.empty(items.mean.shape[:2]), items.sd[..., 0]
    # Items differ in how much is unknown only by which of their group, team and so on are new.
    kind = np.unique(sd.sum(axis=0), return_inverse=True)[1]
    for rows in np.split(np.argsort(kind, kind="stable"), np.bincount(kind).cumsum()[:-1]):
        spread, order = sd[:, rows[0]], 0
        for part in np.array_split(rows, 1 + len(rows) * len(chance) // _PAIRS):
            x = items.x[part]
            for draw in np.argsort(-spread):  # The widest chooses the rule for all.
                scores = x @ panel.weights[draw, ..., 0].T + items.mean[draw, part]
                curves = _Curves(panel, draw, chance, spread[draw], size)
                order = order or curves.order_for(scores)
                result[draw, part] = curves.looked_up(scores, order)
    return result.clip(max=1)


@dataclass(frozen=True, eq=False)
class _Curves:
    """One draw's raters. Its methods take item × rater `scores`, which are uncertain by `sd`."""

    panel: Panel
    draw: int
    chance: Floats
    sd: float
    size: int

    def _proba(self, scores: Floats, order: int) -> Floats:
        """Label × node × rater × item."""
        eta = np.repeat(self.panel.intercepts[self.draw].T[:, None, :, None], len(scores), axis=3)
        eta[0] += scores.T
        return shifted(self.panel.family, eta, self.sd * _rule(order)[0][None, :, None, None])

    def _unanimous(self, shares: Floats, order: int) -> Floats:
        """From label × node × item."""
        return _rule(order)[1] @ (shares**self.size).sum(axis=0)

    def direct(self, scores: Floats, order: int) -> Floats:
        return self._unanimous(self.chance @ self._proba(scores, order), order)

    def order_for(self, scores: Floats) -> int:
        """The fewest nodes that do as well as very many, over the range of these items."""
        ranked = np.argsort(scores @ self.chance)
        some = scores[ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), 30)).astype(int)]]
        best, orders = self.direct(some, 128), (1, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 128)
        return next(n for n in orders if not (abs(self.direct(some, n) - best) > _TOLERANCE).any())

    def looked_up(self, scores: Floats, order: int) -> Floats:
        """`direct`, from a table if that is the smaller."""
        (count, raters), least = scores.shape, scores.min()
        if not (points := np.ceil((scores.max() - least) / _STEP) + 1) < count:
            return self.direct(scores, order)
        table = self._proba(least + _STEP * np.arange(points)[:, None], order)
        rows = np.ascontiguousarray(table.reshape(-1, table[0, 0].size).T, np.float32)
        scores = scores / _STEP
        scores += 0.5 - least / _STEP + points * np.arange(raters)
        weights = np.tile(self.chance.astype(np.float32), count)
        starts = np.arange(0, scores.size + 1, raters, dtype=np.int32)
        picks = csr_array((weights, scores.astype(np.int32).ravel(), starts), (count, len(rows)))
        return self._unanimous((picks @ rows).T.reshape(-1, order, count), order)


@cache
def _rule(order: int) -> tuple[Floats, Floats]:
    nodes, mass = np.polynomial.hermite_e.hermegauss(order)
    return nodes, mass / mass.sum()
