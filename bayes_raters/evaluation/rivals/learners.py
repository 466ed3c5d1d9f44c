"""scikit-learn's classifiers, fitted to counts of labels and answering for every label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayes_raters.common.arrays import Floats, Ints

PENALTIES = np.logspace(4, -3, 15)

# A weak prior gives a finite intercept to a rater who only ever gave one label.
INTERCEPT_SD = 2.5

# Past these sizes, rotating a dense or a sparse matrix costs more than it saves.
_MOST_DENSE, _MOST_SPARSE = 1_000, 250


@dataclass(frozen=True, eq=False)
class Classifier:
    """A fitted scikit-learn classifier or, with nothing to tell apart, the labels' shares."""

    estimator: Any
    shares: Floats

    @classmethod
    def learn(cls, estimator: Any, x: Any, counts: Ints) -> Classifier:
        """Fit `estimator` to `counts`, row × label."""
        totals = counts.sum(axis=0)
        if np.count_nonzero(totals) < 2 or not x.shape[1]:
            return cls(None, totals / totals.sum())
        row, label = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(totals))
        return cls(estimator.fit(_short_indices(x[row]), label), totals / totals.sum())

    def predict_proba(self, x: Any) -> Floats:
        """Probabilities, row × label."""
        proba = np.tile(self.shares, (x.shape[0], 1))
        if self.estimator is not None:
            proba[:, self.estimator.classes_] = self.estimator.predict_proba(_short_indices(x))
        return proba


@dataclass(frozen=True, eq=False)
class Ridge:
    """A ridge logistic regression. Its weights are the product of `factors`."""

    factors: list[Any]
    intercepts: Floats

    def predict_proba(self, x: Any) -> Floats:
        """Probabilities, row × label."""
        from scipy.special import softmax

        weights = self.factors[-1]
        for factor in self.factors[-2::-1]:
            weights = factor @ weights
        return softmax(x @ weights + self.intercepts, axis=1)


def fit_ridges(problems: Sequence[tuple[Any, Ints]], penalties: Sequence[float]) -> list[Ridge]:
    """For each (x, counts), minimise the log loss plus its ``penalty / 2`` times ‖weights‖²."""
    stack = _Stack(problems)
    return stack.ridges(stack.solve(np.array(penalties), np.ones(len(stack.counts), bool), 1e-8))


def tune_ridges(problems: Sequence[tuple[Any, Ints]], fold: Ints) -> list[Ridge]:
    """Fit all at the one penalty of least held-out log loss. `fold` runs over all their rows."""
    from scipy.special import log_softmax

    stack, starts = _Stack(problems), dict.fromkeys(range(fold.max() + 1))
    least, best, start = np.inf, PENALTIES[0], None
    for penalty in PENALTIES:
        loss = 0.0
        for number in starts:
            out = fold == number
            w = starts[number] = stack.solve(penalty, ~out, 1e-4, starts[number])
            loss -= (stack.counts[out] * log_softmax(stack.x[out] @ w, axis=1)).sum()
        if loss < least:
            least, best, start = loss, penalty, starts[0]
        elif loss > 1.02 * least:  # Well into overfitting, where fits are also slowest.
            break
    return stack.ridges(stack.solve(best, np.ones(len(fold), bool), 1e-8, start))


class _Stack:
    """Separate regressions as the diagonal blocks of one design.

    A model per rater means thousands of tiny fits, whose time would all be the cost of a call.
    """

    def __init__(self, problems: Sequence[tuple[Any, Ints]]) -> None:
        self.bases, blocks = zip(*(_principal_components(x) for x, _ in problems), strict=True)
        blocks = tuple(_beside(x, np.ones((x.shape[0], 1))) for x in blocks)
        self.widths = np.array([x.shape[1] for x in blocks])
        self.x = blocks[0]
        if len(blocks) > 1:
            self.x = sparse.block_diag([sparse.coo_array(x) for x in blocks], "csr")
        self.counts = np.vstack([counts for _, counts in problems])

    def solve(self, penalty: Any, kept: np.ndarray, tolerance: float, start: Any = None) -> Floats:
        """The weights, column × label, that the `kept` rows give."""
        from sklearn.linear_model import LogisticRegression

        classes = self.counts.shape[1]
        # In units of its prior standard deviation, every weight has the same penalty.
        sd = np.repeat(np.broadcast_to(penalty, self.widths.shape) ** -0.5, self.widths)
        sd[self.widths.cumsum() - 1] = INTERCEPT_SD
        if classes < 2:
            return np.zeros((len(sd), 1))
        # A row of no weight for each label makes scikit-learn answer for the unseen ones too.
        row, label = np.nonzero(self.counts * kept[:, None])
        weight = np.r_[self.counts[row, label], np.full(classes, 1e-12)]
        x = self.x[np.r_[row, np.zeros(classes, int)]] * sd
        solver = LogisticRegression(
            fit_intercept=False,
            solver="newton-cg",
            tol=tolerance * 100 / max(weight.sum(), 1),
            max_iter=1_000,
            warm_start=True,
        )
        if start is not None:
            solver.coef_ = (start / sd[:, None]).T[int(classes == 2) :]
        w = solver.fit(x, np.r_[label, :classes], weight).coef_.T * sd[:, None]
        return np.column_stack([0 * w, w]) if classes == 2 else w

    def ridges(self, weights: Floats) -> list[Ridge]:
        parts = np.split(weights, self.widths.cumsum()[:-1])
        return [Ridge([*b, w[:-1]], w[-1]) for b, w in zip(self.bases, parts, strict=True)]


def _principal_components(x: Any) -> tuple[list[Any], Any]:
    """The factors of a basis of the rows' span, and `x` in it: a wide matrix becomes square."""
    dense = isinstance(x, np.ndarray)
    if x.shape[1] <= x.shape[0] or x.shape[0] > (_MOST_DENSE if dense else _MOST_SPARSE):
        return [], x
    values, vectors = np.linalg.eigh(x @ x.T if dense else (x @ x.T).toarray())
    real = values > 1e-12 * values.max(initial=0)
    sizes, vectors = np.sqrt(values[real]), vectors[:, real]
    return [x.T, vectors / sizes], vectors * sizes


def _beside(x: Any, column: Floats) -> Any:
    if isinstance(x, np.ndarray):
        return np.hstack([x, column])
    return sparse.hstack([x, sparse.csr_array(column)], format="csr")


def _short_indices(x: Any) -> Any:
    """scikit-learn's trees refuse the 64-bit indices that SciPy's sparse arrays may have."""
    if not sparse.issparse(x):
        return x
    return type(x)((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), shape=x.shape)
