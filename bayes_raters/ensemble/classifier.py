"""Kernel ridge regression of class probabilities on item features.

An item's prediction must not have seen its own ratings, or they would count twice. For ridge
regression, leaving one item out has a closed form, so no folds are needed and nothing is random.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from bayes_raters.common.arrays import Floats
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.items import Items

LANDMARKS = 1000
"""The size of the Nyström basis. With no more items than this, the regression is exact."""
PENALTIES = np.logspace(2, -2, 9)
BLOCK = 5000


@dataclass(frozen=True, eq=False)
class Classifier:
    """``softmax(log shares + kernel(item, landmarks) @ weights)``, with a Gaussian kernel.

    Attributes
    ----------
    axes
        Feature × direction. Dense features lose ``x @ axes @ axes.T``, so that their distance is
        Mahalanobis's, with the covariance shrunk halfway to the identity. Many measurements of one
        thing then do not drown the others.
    widths
        For the dense and the sparse features, the mean squared distance between items.
    """

    encoder: Encoder
    axes: Floats
    landmarks: list[Any]
    widths: Floats
    weights: Floats
    shares: Floats

    @classmethod
    def learn(cls, items: Items, target: Floats) -> tuple[Classifier, Floats]:
        """Fit item × class probabilities, and predict each item from all the others.

        The penalty, and the factor from regression to log odds, give those the least log loss.
        """
        encoder = Encoder.learn(items)
        blocks = _encode(encoder, items)
        # Landmarks are spread evenly along a line through the features, whatever the items' order.
        order = np.argsort(sum(x @ np.sin(1 + np.arange(x.shape[1])) for x in blocks))
        chosen = order[
            np.linspace(0, len(order) - 1, min(len(order), LANDMARKS)).round().astype(int)
        ]
        _, spread, directions = np.linalg.svd(blocks[0][chosen], full_matrices=False)
        whitening = directions.T * np.sqrt(1 - (1 + spread**2 / len(chosen)) ** -0.5)
        blocks = _whiten(blocks, whitening)
        widths = 2 * np.array(
            [(x * x).sum() / len(order) - np.sum(x.mean(axis=0) ** 2) for x in blocks]
        )
        shares = (target.sum(axis=0) + 0.5) / (len(target) + 0.5 * target.shape[1])
        empty = cls(encoder, whitening, [x[chosen] for x in blocks], widths, np.empty(0), shares)

        strength, axes = np.linalg.eigh(empty._kernel(empty.landmarks))
        kept = strength > 1e-8 * strength.max()
        basis = axes[:, kept] / np.sqrt(strength[kept])
        x = empty._times(blocks, basis)
        strength, axes = np.linalg.eigh(x.T @ x)
        x, residual = x @ axes, target - target.mean(axis=0)
        projected, squares, fits = x.T @ residual, x * x, []
        for penalty in PENALTIES:
            weights = projected / (strength + penalty)[:, None]
            leverage = (squares @ (1 / (strength + penalty)))[:, None]
            left_out = (x @ weights - leverage * residual) / (1 - leverage)
            loss, factor = _calibrate(left_out, target, shares)
            fits.append((loss, factor * weights, factor * left_out))
        _, weights, left_out = min(fits, key=lambda fit: round(fit[0], 9))
        found = replace(empty, weights=basis @ (axes @ weights))
        return found, softmax(np.log(shares) + left_out, axis=1)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Classifier:
        """The inverse of `state`."""
        parts: dict[str, Any] = state | {"encoder": Encoder(**state["encoder"])}
        return cls(**parts)

    def state(self) -> dict[str, Any]:
        """Arrays and plain values, for saving."""
        return vars(self) | {"encoder": vars(self.encoder)}

    def predict(self, items: Items) -> Floats:
        """Item × class probabilities."""
        scores = self._times(_whiten(_encode(self.encoder, items), self.axes), self.weights)
        return softmax(np.log(self.shares) + scores, axis=1)

    def _times(self, blocks: list[Any], matrix: Floats) -> Floats:
        starts = range(0, max(blocks[0].shape[0], 1), BLOCK)
        return np.vstack(
            [self._kernel([x[s : s + BLOCK] for x in blocks]) @ matrix for s in starts]
        )

    def _kernel(self, blocks: list[Any]) -> Floats:
        """Dense and sparse features weigh the same. The constant serves as an intercept."""
        distance = np.zeros((blocks[0].shape[0], self.landmarks[0].shape[0]))
        varies = self.widths > 1e-12
        for x, known, width, used in zip(blocks, self.landmarks, self.widths, varies, strict=True):
            if used:
                norms = (x * x).sum(axis=1)[:, None] + (known * known).sum(axis=1)
                distance += (norms - 2 * (x @ known.T)) / (width * varies.sum())
        return 1 + np.exp(-distance)


def _encode(encoder: Encoder, items: Items) -> list[Any]:
    return [x for x in (encoder.dense(items), encoder.sparse(items)) if x is not None]


def _whiten(blocks: list[Any], axes: Floats) -> list[Any]:
    return [blocks[0] - blocks[0] @ axes @ axes.T, *blocks[1:]]


def _calibrate(scores: Floats, target: Floats, shares: Floats) -> tuple[float, float]:
    """The least mean log loss of these scores as log odds, and the factor on them that gives it."""

    def loss(factor: float) -> float:
        return -np.vdot(target, log_softmax(np.log(shares) + factor * scores, axis=1)) / len(target)

    best = minimize_scalar(loss, bounds=(0, 30), options={"xatol": 1e-8})
    return best.fun, best.x
