"""What raters would say about items, averaged over what is uncertain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayes_raters.data.arrays import Floats, Ints, ranks
from bayes_raters.mrcl.columns import Columns, per_draw
from bayes_raters.mrcl.likelihoods import Link
from bayes_raters.mrcl.posterior import COLUMN_NAMES, Draws
from bayes_raters.mrcl.prior import Scale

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
    """Draws of raters' `weights` (× feature × score) and `intercepts` (× channel)."""

    link: Link
    weights: np.ndarray
    intercepts: Floats

    @classmethod
    def of(cls, link: Link, draws: Draws) -> Panel:
        """The raters of a fit."""
        intercepts = as_scores(link, draws["intercepts"])
        if "spacing" in draws:
            intercepts = np.concatenate([intercepts, draws["spacing"]], axis=-1)
        return cls(link, as_scores(link, draws["weights"]), intercepts)

    def take(self, raters: Ints) -> Panel:
        """Some of the raters."""
        return replace(self, weights=self.weights[:, raters], intercepts=self.intercepts[:, raters])

    def predictors(self, draw: int, items: Scored) -> Floats:
        """Channel × rater × item, at the mean of the items' shared scores."""
        eta = np.repeat(self.intercepts[draw].T[..., None], len(items.x), axis=2)
        own = self.weights[draw].transpose(2, 0, 1).astype(float) @ items.x.T
        eta[: len(own)] += own + items.mean[draw].T[:, None]
        return eta

    def each_draw(
        self, items: Scored, statistic: Callable[[Floats], Floats], nodes: int = 4
    ) -> Iterator[Floats]:
        """For each draw, the expectation of a statistic over the items' shared scores.

        `statistic` takes probabilities, label × node × rater × item, and returns an array whose
        second axis is the nodes and whose last is the items.
        """
        points, mass = self.quadrature(items.sd.any(), nodes)
        step = max(1, _BLOCK // (len(mass) * self.intercepts[0].size))
        blocks = [
            items.take(slice(row, row + step)) for row in range(0, max(len(items.x), 1), step)
        ]
        for draw in range(len(self.weights)):
            parts = []
            for block in blocks:
                shift = points[draw].T[..., None] * block.sd[draw].T[:, None]
                p = shifted(self.link, self.predictors(draw, block), shift[:, :, None])
                parts.append(np.tensordot(mass, statistic(p), (0, 1)))
            yield np.concatenate(parts, axis=-1)

    def expect(self, items: Scored, statistic: Callable[[Floats], Floats]) -> Floats:
        """The mean of `each_draw`."""
        return sum(self.each_draw(items, statistic), np.zeros(())) / len(self.weights)

    def rating_predictors(self, draws: slice, items: Scored, item: Ints, rater: Ints) -> Floats:
        """Channel × draw × rating, for just these pairs of an item and a rater."""
        eta, scores = self.intercepts[draws][:, rater], self.link.scores
        eta[..., :scores] += items.mean[draws][:, item]
        order = np.argsort(rater, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(rater[order])) + 1):
            if len(own):
                weights = self.weights[draws, rater[own[0]]]
                eta[:, own, :scores] += np.tensordot(items.x[item[own]], weights, (1, 1)).swapaxes(
                    0, 1
                )
        return eta.transpose(2, 0, 1)

    def quadrature(self, uncertain: bool | np.bool_, nodes: int) -> tuple[Floats, Floats]:
        """Standard normal points, draw × node × score, and the mass of each node.

        Many draws get a few `nodes` each, since their errors average out.
        """
        draws, scores = len(self.weights), self.link.scores
        if not uncertain:
            return np.zeros((draws, 1, scores)), np.ones(1)
        if scores == 1 and (draws == 1 or nodes > 10):
            grid = np.linspace(-4.5, 4.5, 25 if draws == 1 else nodes)
            mass = np.exp(-(grid**2) / 2)
            return np.broadcast_to(grid[:, None], (draws, len(grid), 1)), mass / mass.sum()
        nodes = max(nodes, 256 // draws) // 2
        basis = self.link.basis
        half = np.random.default_rng(0).standard_normal((draws * nodes, len(basis)))
        values, vectors = np.linalg.eigh(half.T @ half / len(half))
        half = half @ (vectors / np.sqrt(values)) @ vectors.T
        # Labels take their columns by how common they are, so their names change nothing.
        commonness = basis @ self.intercepts[..., :scores].mean(axis=(0, 1))
        half = (half[:, ranks(commonness)] @ basis).reshape(draws, nodes, scores)
        return np.concatenate([half, -half], axis=1), np.full(2 * nodes, 0.5 / nodes)


def shifted(link: Link, eta: Floats, shift: Floats) -> Floats:
    """Probabilities, label × node × …, once each node's `shift` (score × node × …) is added."""
    moved = np.repeat(eta[:, None], shift.shape[1], axis=1)
    moved[: len(shift)] += shift
    return link.probabilities(moved.reshape(len(eta), -1)).reshape(link.classes, *moved.shape[1:])


def as_scores(link: Link, values: np.ndarray) -> np.ndarray:
    """Reported values with a last axis of scores."""
    return values[..., None] if link.basis.size == 1 else values @ link.basis.astype(values.dtype)


def column_scores(link: Link, draws: Draws, scale: Scale, columns: Columns) -> Floats:
    """Draw × item × score: what these columns add."""
    return per_draw(columns.times, as_scores(link, draws[COLUMN_NAMES[scale]]))


def score_items(link: Link, draws: Draws, x: Floats, columns: Mapping[Scale, Columns]) -> Scored:
    """Items without ratings. Their own effects are unknown.

    So is that of an unseen group, which is expected to be the average training item's.
    """
    shape = len(draws["weights"]), len(x), link.scores
    mean = sum(column_scores(link, draws, scale, part) for scale, part in columns.items())
    variance = draws["item_scale"].reshape(shape[0], 1, -1) ** 2 if "item_scale" in draws else 0.0
    if (groups := columns.get(Scale.GROUP)) and groups.shares is not None:
        unseen = 1 - groups.matrix.sum(axis=1)[:, None]
        mean = mean + unseen * (groups.shares @ as_scores(link, draws["group_effects"]))[:, None]
        variance = variance + unseen * draws["group_scale"].reshape(shape[0], 1, -1) ** 2
    return Scored(x, np.broadcast_to(mean, shape), np.broadcast_to(np.sqrt(variance), shape))
