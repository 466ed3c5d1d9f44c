"""scikit-learn's classifiers, fitted to counts of labels and answering for every label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.common.memory import require_memory
from bayes_raters.data.items import Items

PENALTIES = np.logspace(4, -3, 15)

# A weak prior gives a finite intercept to a rater who only ever gave one label.
INTERCEPT_SD = 2.5

# Past these sizes, rotating a dense or a sparse matrix costs more than it saves.
_MOST_DENSE, _MOST_SPARSE = 1_000, 250


def is_estimator(model: Any) -> bool:
    """Whether an object is a scikit-learn estimator that learns from X and y."""
    if isinstance(model, type) or not (hasattr(model, "get_params") and hasattr(model, "fit")):
        return False
    return len(signature(model.fit).parameters) > 1


def seeded(estimator: Any) -> Any:
    """A fresh copy of an estimator, with 0 for every ``random_state`` that is None."""
    from sklearn.base import clone

    unset = [name for name, value in estimator.get_params().items() if value is None]
    seeds = {name: 0 for name in unset if name.split("__")[-1] == "random_state"}
    return clone(estimator).set_params(**seeds)


@dataclass(frozen=True)
class Unencoded:
    """Stands in for the encoder where a pipeline has its own: it gets the table, or the text."""

    whole_table: bool

    @classmethod
    def wanted_by(cls, estimator: Any) -> Unencoded | None:
        """What an estimator reads for itself, if it has a ColumnTransformer or a vectoriser."""
        from sklearn.compose import ColumnTransformer

        parts = estimator.get_params().values()
        if any(isinstance(part, ColumnTransformer) for part in parts):
            return cls(True)
        return cls(False) if any(hasattr(part, "build_analyzer") for part in parts) else None

    def matrix(self, items: Items) -> pd.DataFrame | pd.Series:
        """The items' own columns."""
        if items.text is not None:
            text = items.text.fillna("")
            return items.table.assign(text=text.array) if self.whole_table else text
        if not self.whole_table:
            raise InputError("It reads text, and the items have none. Give a 'text' column.")
        return items.table


def rows_of(x: Any, rows: Ints) -> Any:
    """These rows of a matrix or a frame."""
    return getattr(x, "iloc", x)[rows]


@dataclass(frozen=True, eq=False)
class Classifier:
    """A fitted scikit-learn classifier or, with nothing to tell apart, the labels' shares."""

    estimator: Any
    shares: Floats

    @classmethod
    def learn(cls, estimator: Any, x: Any, counts: Ints) -> Classifier:
        """Fit `estimator` to `counts`, row × label, with the labels that occur numbered from 0."""
        totals = counts.sum(axis=0)
        if np.count_nonzero(totals) < 2 or 0 in x.shape:
            return cls(None, totals / totals.sum())
        counts = counts[:, totals > 0]
        row, label = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
        return cls(
            estimator.fit(as_input(estimator, rows_of(x, row)), label), totals / totals.sum()
        )

    def predict_proba(self, x: Any) -> Floats:
        """Probabilities, row × label. Without its own, a classifier is sure of its label."""
        proba, seen = np.tile(self.shares, (x.shape[0], 1)), self.shares > 0
        if hasattr(self.estimator, "predict_proba"):
            proba[:, seen] = self.estimator.predict_proba(as_input(self.estimator, x))
        elif self.estimator is not None:
            proba[:, seen] = np.eye(seen.sum())[self.estimator.predict(as_input(self.estimator, x))]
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


def as_input(estimator: Any, x: Any) -> Any:
    """`x` as an estimator takes it. Some refuse sparse arrays, and trees their 64-bit indices."""
    from sklearn.utils import get_tags

    if not sparse.issparse(x):
        return x
    if not get_tags(estimator).input_tags.sparse:
        remedy = "Use one that takes sparse features."
        require_memory(16 * x.shape[0] * x.shape[1], "A dense copy for the classifier", remedy)
        return x.toarray()
    return type(x)((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), shape=x.shape)
