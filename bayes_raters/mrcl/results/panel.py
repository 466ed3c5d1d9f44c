"""The linear predictors of a fit's draws, and what raters would say, over what is uncertain."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from bayes_raters.base.workflow.groups import Draws
from bayes_raters.common.arrays import Floats, Ints, ranks
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.columns import Columns, per_draw
from bayes_raters.mrcl.design.matrices import columns_of
from bayes_raters.mrcl.design.regression import Inputs
from bayes_raters.mrcl.equations import terms_of
from bayes_raters.mrcl.families import Family
from bayes_raters.mrcl.families.softmax import Softmax
from bayes_raters.mrcl.terms import Term

_BLOCK = 60_000
"""Predictors evaluated at once: few enough to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Scored:
    """Items as a panel meets them: features `x`, and a score that all raters add to their own.

    That score is normal, with a `mean` and an `sd` of shape draw × item × score.
    """

    x: Floats
    mean: Floats
    sd: Floats

    def take(self, rows: Ints | slice) -> Scored:
        """Some of the items."""
        return Scored(self.x[rows], self.mean[:, rows], self.sd[:, rows])


@dataclass(frozen=True, eq=False)
class Panel:
    """Draws of raters' `weights` (× feature × score) and `intercepts` (× predictor)."""

    family: Family
    weights: np.ndarray
    intercepts: Floats

    @classmethod
    def of(cls, family: Family, draws: Draws) -> Panel:
        """The raters of a fit."""
        intercepts = np.zeros((*draws["intercepts"].shape[:2], family.predictors))
        weights = np.empty((*intercepts.shape[:2], 0, family.scores))
        for term in terms_in(family, draws, "rater"):
            values = family.in_rows(draws[term.name], term.predictor)
            if term.sloped:
                weights = values
            else:
                intercepts[..., family.rows[term.predictor]] = values
        return cls(family, weights, intercepts)

    @property
    def biases(self) -> Floats:
        """Draw × rater × score: the intercepts of the scores."""
        return self.intercepts[..., self.family.bias]

    def take(self, raters: np.ndarray) -> Panel:
        """Some of the raters."""
        return replace(self, weights=self.weights[:, raters], intercepts=self.intercepts[:, raters])

    def average(self, chance: Floats | None = None) -> Panel:
        """One rater, whose coefficients are the means, by these weights if given."""
        parts = (
            np.average(v, 1, chance, keepdims=True) if v.size else v[:, :1]
            for v in (self.weights, self.intercepts)
        )
        return Panel(self.family, *parts)

    def centred_on(self, average: Panel, chance: Floats) -> Panel:
        """These raters, moved together so that they have this average."""
        own = self.average(chance)
        weights = self.weights + average.weights - own.weights
        return Panel(self.family, weights, self.intercepts + average.intercepts - own.intercepts)

    def predictors(self, items: Scored, draws: slice = slice(None)) -> Floats:
        """Predictor × draw × rater × item, at the mean of the items' shared scores."""
        eta = np.repeat(self.intercepts[draws].transpose(2, 0, 1)[..., None], len(items.x), axis=3)
        own = np.tensordot(self.weights[draws].transpose(3, 0, 1, 2).astype(float), items.x, (3, 1))
        eta[: len(own)] += own + items.mean[draws].transpose(2, 0, 1)[:, :, None]
        return eta

    def of_ratings(self, items: Scored, item: Ints, rater: Ints) -> Floats:
        """Predictor × draw × rating: `predictors` for just these pairs of an item and a rater."""
        eta = np.empty((self.family.predictors, len(self.weights), len(item)))
        order = np.argsort(rater, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(rater[order])) + 1) if len(item) else ():
            eta[..., own] = self.take(rater[own[:1]]).predictors(items.take(item[own]))[:, :, 0]
        return eta

    def each_draw(
        self,
        items: Scored,
        statistic: Callable[[Floats], Floats],
        nodes: int = 4,
        chance: Floats | None = None,
    ) -> Iterator[Floats]:
        """For each draw, the expectation of a statistic over the items' shared scores.

        `statistic` takes probabilities, label × node × rater × item, and returns an array whose
        second axis is the nodes and whose last is the items. Given each rater's `chance`, it takes
        those of a random rater, label × node × item.
        """
        points, mass = self.quadrature(items.sd.any(), nodes)
        pooled = chance is not None and isinstance(self.family, Softmax)
        width = len(mass) * (self.weights.shape[1] if pooled else self.intercepts[0].size)
        for draw in range(len(self.weights)):
            parts = []
            for eta, sd in self._blocks(items, draw, max(1, _BLOCK // width)):
                shift = points[draw].T[..., None] * sd.T[:, None]
                if pooled:
                    p = _softmax_shares(self.family.basis, eta[:, 0], shift, chance)
                else:
                    p = shifted(self.family, eta, shift[:, :, None])
                    p = p if chance is None else chance @ p
                parts.append(np.tensordot(mass, statistic(p), (0, 1)))
            yield np.concatenate(parts, axis=-1)

    def _blocks(self, items: Scored, draw: int, step: int) -> Iterator[tuple[Floats, Floats]]:
        """A draw's `predictors` and `Scored.sd`, for `step` items at a time.

        One product serves many blocks, since a large crowd's weights are slow to pass over.
        """
        stride = step * -(-64 // step)
        for first in range(0, max(len(items.x), 1), stride):
            some = items.take(slice(first, first + stride))
            eta = self.predictors(some, slice(draw, draw + 1))
            for row in range(0, max(len(some.x), 1), step):
                yield eta[..., row : row + step], some.sd[draw, row : row + step]

    def expect(
        self, items: Scored, statistic: Callable[[Floats], Floats], chance: Floats | None = None
    ) -> Floats:
        """The mean of `each_draw`."""
        each = self.each_draw(items, statistic, chance=chance)
        return sum(each, np.zeros(())) / len(self.weights)

    def quadrature(self, uncertain: bool | np.bool_, nodes: int) -> tuple[Floats, Floats]:
        """Standard normal points, draw × node × score, and the mass of each node.

        Many draws get a few `nodes` each, since their errors average out.
        """
        draws, scores = len(self.weights), self.family.scores
        if not uncertain:
            return np.zeros((draws, 1, scores)), np.ones(1)
        if scores == 1 and (draws == 1 or nodes > 10):
            grid = np.linspace(-4.5, 4.5, 25 if draws == 1 else nodes)
            mass = np.exp(-(grid**2) / 2)
            return np.broadcast_to(grid[:, None], (draws, len(grid), 1)), mass / mass.sum()
        nodes = max(nodes, 256 // draws) // 2
        basis = self.family.basis
        half = np.random.default_rng(0).standard_normal((draws * nodes, len(basis)))
        values, vectors = np.linalg.eigh(half.T @ half / len(half))
        half = half @ (vectors / np.sqrt(values)) @ vectors.T
        # Labels take their columns by how common they are, so their names change nothing.
        commonness = basis @ self.biases.mean(axis=(0, 1))
        half = (half[:, ranks(commonness)] @ basis).reshape(draws, nodes, scores)
        return np.concatenate([half, -half], axis=1), np.full(2 * nodes, 0.5 / nodes)


def shifted(family: Family, eta: Floats, shift: Floats) -> Floats:
    """`Family.mean`, label × node × …, from predictor × 1 × … and each node's `shift`."""
    moved = np.repeat(eta, shift.shape[1], axis=1)
    moved[: len(shift)] += shift
    p = family.mean(moved.reshape(len(eta), -1))
    return p.reshape(len(p), *moved.shape[1:])


def _softmax_shares(basis: Floats, eta: Floats, shift: Floats, chance: Any) -> Floats:
    """Label × node × item, from score × rater × item and score × node × item.

    A shift multiplies every rater's odds alike, so the sums are products of small matrices. They
    have the precision of `chance`.
    """

    def odds(scores: Floats) -> Floats:
        flat = scores.mT.astype(chance.dtype, order="C").reshape(len(scores), -1)
        logits = basis.astype(chance.dtype) @ flat
        logits -= logits.max(axis=0)
        return np.exp(logits, out=logits).reshape(len(basis), *scores.shape[:0:-1]).swapaxes(0, 1)

    own, tilt = odds(eta), odds(shift) + np.finfo(chance.dtype).tiny
    totals = tilt.mT @ own
    return (tilt * ((own * chance) @ np.reciprocal(totals, out=totals).mT)).transpose(1, 2, 0)


def terms_in(family: Family, draws: Draws, level: str) -> list[Term]:
    """A fit's terms at one level."""
    return [
        term for term in terms_of(family.parameters) if term.level == level and term.name in draws
    ]


def contributions(inputs: Inputs, draws: Draws, level: str) -> Iterator[tuple[Term, Floats, Any]]:
    """What each term at the item or rating level adds, draw × row × predictor, with its variance.

    The variance is that of levels which the fit never saw.
    """
    family = inputs.regression.family
    for term in terms_in(family, draws, level):
        if (columns := columns_of(term, inputs)) is not None:
            values = family.in_rows(draws[term.name], term.predictor)
            values = values.reshape(len(values), columns.count, -1)
            added, variance = per_draw(columns.times, values), 0.0
            if columns.unseen is not None and columns.unseen.any():
                mean, variance = _of_unseen(family, term, columns, values, draws)
                unseen = columns.unseen[:, None]
                added, variance = added + unseen * mean, unseen * variance
            yield term, added, variance


def _of_unseen(
    family: Family, term: Term, columns: Columns, values: Floats, draws: Draws
) -> tuple[Any, Any]:
    shares = np.zeros(columns.count) if columns.shares is None else columns.shares
    mean = (shares @ values)[:, None]
    if columns.fresh and term.scale:
        return mean, (draws[term.scale] / family.unit).reshape(len(values), 1, -1) ** 2
    variance = ((shares @ values**2)[:, None] - mean**2).clip(0)
    contrasts = family.scores < len(family.basis)  # Their basis is arbitrary.
    return mean, variance.mean(axis=2, keepdims=True) if contrasts else variance


def score_items(inputs: Inputs, draws: Draws) -> Scored:
    """The sum of the item level."""
    shape = len(next(iter(draws.values()))), len(inputs.x), inputs.regression.family.scores
    parts = list(contributions(inputs, draws, "item"))
    mean, variance = sum(part[1] for part in parts), sum(part[2] for part in parts)
    return Scored(inputs.x, np.broadcast_to(mean, shape), np.broadcast_to(np.sqrt(variance), shape))


def rating_predictors(inputs: Inputs, draws: Draws, items: Scored | None = None) -> Floats:
    """Predictor × draw × rating: every level's part in the ratings of `inputs`."""
    family, ratings = inputs.regression.family, cast(Ratings, inputs.ratings)
    eta = Panel.of(family, draws).of_ratings(
        items or score_items(inputs, draws), ratings.rated_row, ratings.rater
    )
    for term, added, _ in contributions(inputs, draws, "rating"):
        eta[family.rows[term.predictor]] += added.transpose(2, 0, 1)
    return eta
