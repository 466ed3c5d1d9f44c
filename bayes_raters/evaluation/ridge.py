"""Ridge logistic regression, for all inner folds at once.

Tuning a model per rater takes tens of thousands of tiny fits, where scikit-learn's cost per call
would be most of a study's time. The tests check the answers against scikit-learn's.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_raters.base.scores import ratio
from bayes_raters.data.arrays import Floats, Ints

PENALTIES = np.logspace(4, -3, 15)

# A weak prior gives a finite intercept to a rater who only ever gave one label.
INTERCEPT_SD = 2.5

# Past these sizes, rotating a dense or a sparse matrix costs more than it saves.
_MOST_DENSE, _MOST_SPARSE = 1_000, 250


@dataclass(frozen=True, eq=False)
class Ridge:
    """A fitted regression. Its weights are ``basis @ coefficients``, or without a basis those."""

    basis: Any
    coefficients: Floats
    intercepts: Floats

    def predict_proba(self, x: Any) -> Floats:
        """Probabilities, row × label."""
        weights = self.coefficients if self.basis is None else self.basis @ self.coefficients
        return np.exp(_log_softmax((x @ weights + self.intercepts).T)).T


def fit_ridge(x: Any, counts: Ints, penalty: float) -> Ridge:
    """Minimise the log loss of `counts` (row × label) plus ``penalty / 2`` times ‖weights‖²."""
    problem = _Problem(x, counts, np.ones((1, len(counts)), bool))
    problem.solve(penalty, 1e-10)
    return problem.ridge(problem.w)


def tune_ridges(problems: Sequence[tuple[Any, Ints, Ints]]) -> list[Ridge]:
    """Fit each (x, counts, each row's fold), at the one penalty of least held-out log loss."""
    folds = np.arange(-1, max(fold.max() for *_, fold in problems) + 1)[:, None]
    paths = [_Problem(x, counts, fold != folds) for x, counts, fold in problems]
    least, best = np.inf, []
    for penalty in PENALTIES:
        loss = sum(path.solve(penalty, 1e-4) for path in paths)
        if loss < least:
            least, best = loss, [path.w for path in paths]
        elif loss > 1.02 * least:  # Well into overfitting, where fits are also slowest.
            break
    return [path.ridge(w) for path, w in zip(paths, best, strict=True)]


class _Problem:
    """Softmax regressions on B subsets of the same rows, solved together by Newton-CG.

    ``w`` is label × B × (feature + 1), the intercept last. Subset 0 keeps every row.
    """

    def __init__(self, x: Any, counts: Ints, kept: np.ndarray) -> None:
        self.basis: Any = None
        self.turn: Floats | None = None
        if min(x.shape) <= (_MOST_DENSE if isinstance(x, np.ndarray) else _MOST_SPARSE):
            x = self._rotate(x)
        if isinstance(x, np.ndarray):
            self.x = np.column_stack([x, np.ones(len(x))])
        else:
            from scipy.sparse import csr_array, hstack

            self.x = hstack([x, csr_array(np.ones((x.shape[0], 1)))], format="csr")
        self.xt, self.squares = self.x.T, self.x * self.x
        self.counts, self.held_out = counts.T[:, None] * kept, counts.T[:, None] * ~kept
        self.totals = self.counts.sum(axis=0)
        self.w = np.zeros((counts.shape[1], len(kept), self.x.shape[1]))

    def _rotate(self, x: Any) -> Floats:
        """Principal components: no more than the rows, and well served by diagonal scaling."""
        wide = x.shape[1] > x.shape[0]
        gram = x @ x.T if wide else x.T @ x
        values, vectors = np.linalg.eigh(gram if isinstance(gram, np.ndarray) else gram.toarray())
        real = values > 1e-12 * values.max(initial=0)
        sizes, vectors = np.sqrt(values[real]), vectors[:, real]
        self.basis, self.turn = (x.T, vectors / sizes) if wide else (None, vectors)
        return vectors * sizes if wide else x @ vectors

    def ridge(self, w: Floats) -> Ridge:
        weights = w[:, 0, :-1].T
        return Ridge(self.basis, weights if self.turn is None else self.turn @ weights, w[:, 0, -1])

    def solve(self, penalty: float, tolerance: float) -> float:
        """Move `w` to the optimum at this penalty, and return the log loss of the rows left out."""
        classes = len(self.w)
        precision = np.append(np.full(self.w.shape[2] - 1, penalty), INTERCEPT_SD**-2)
        if classes == 2:  # Two columns hold ±w/2, where binary regression penalises w itself.
            precision *= 2

        def evaluate(w: Floats) -> tuple[Floats, Floats]:
            log_p = _log_softmax(_times(w, self.xt))
            return log_p, _dot(w, precision * w) / 2 - _dot(self.counts, log_p)

        log_p, loss = evaluate(self.w)
        for _ in range(200):
            p = np.exp(log_p)
            gradient = _times(self.totals * p - self.counts, self.x) + precision * self.w
            step = self._newton_step(p, gradient, precision, tolerance)
            gain, size = -_dot(gradient, step), np.ones_like(loss)
            if gain.max() < tolerance:
                break
            for _ in range(40):
                log_p, tried = evaluate(self.w + size * step)
                if not (worse := tried > loss * (1 + 1e-12) - 1e-4 * size * gain).any():
                    break
                size[worse] /= 2
            self.w, loss = self.w + size * step, tried
        return float(-(self.held_out * log_p).sum())

    def _newton_step(self, p: Floats, gradient: Floats, precision: Floats, floor: float) -> Floats:
        weighted = self.totals * p
        curvature = (weighted * (1 - p)).sum(axis=0) / max(len(p) - 1, 1)
        diagonal = curvature @ self.squares + precision
        step, residual = np.zeros_like(gradient), -gradient
        direction = residual / diagonal
        norm = _dot(residual, direction)
        enough = np.maximum(0.01 * norm, 0.01 * floor)
        for _ in range(200):
            if (norm <= enough).all():
                break
            change = _times(direction, self.xt)
            change -= (p * change).sum(axis=0)
            product = _times(weighted * change, self.x) + precision * direction
            length = ratio(norm, _dot(direction, product))
            step += length * direction
            residual = residual - length * product
            scaled, before = residual / diagonal, norm
            norm = _dot(residual, scaled)
            direction = scaled + ratio(norm, before) * direction
        return step


def _times(stack: Floats, matrix: Any) -> Floats:
    return (stack.reshape(-1, stack.shape[2]) @ matrix).reshape(*stack.shape[:2], -1)


def _dot(a: np.ndarray, b: Floats) -> Floats:
    """The inner product within each subset, shaped to broadcast."""
    return np.einsum("kbn,kbn->b", a, b)[:, None]


def _log_softmax(scores: Floats) -> Floats:
    scores = scores - scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))
