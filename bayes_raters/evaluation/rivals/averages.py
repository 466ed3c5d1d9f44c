"""The simple rivals for grades and scores: an item's mean or median, and a ridge on the mean."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_raters.base.scores import middles
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, option, setting
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.rivals.learners import Unencoded, as_input, seeded
from bayes_raters.evaluation.splits import panel_evidence

OVERALL = "overall mean"

# Leaving one item out takes the eigenvectors of a matrix that is square in the shorter side.
_MOST_LEFT_OUT = 3_000


@dataclass(frozen=True, eq=False)
class _Answered:
    """The answers for the rated items: their scores, or their labels' probabilities."""

    answers: Floats

    def consensus(self) -> Floats:
        return self.answers

    consensus_proba = consensus


@dataclass(frozen=True)
class MedianVote:
    """Each item gets the median of its raters' grades, and is taken to be sure of it."""

    def fit(self, data: Ratings) -> _Answered:
        """Find the medians."""
        if data.continuous:
            raise InputError("The median vote is for grades. For continuous scores, use median.")
        if not data.ordered:
            raise InputError(f"A median needs ordered labels. Give {option('order')}.")
        return _Answered(middles(data.rater_votes[data.rated]))


@dataclass(frozen=True)
class Average:
    """Each item gets the mean or the median of its raters' scores. A rater's repeats count once."""

    statistic: str

    def fit(self, data: Ratings) -> _Answered:
        """Average the scores."""
        _require_scores(data, f"The {self.statistic}")
        own = pd.Series(data.values).groupby([data.item, data.rater]).mean()
        return _Answered(own.groupby(level=0).agg(self.statistic).to_numpy())


@dataclass(frozen=True)
class Regressor:
    """Learns each item's mean score from its z-scored features.

    It is a scikit-learn `estimator`, or by default ridge regression with a cross-validated penalty.
    """

    uses_features: ClassVar[bool] = True

    estimator: Any = None

    def fit(self, data: Ratings) -> RegressorFit:
        """Learn from the features of the rated items."""
        _require_scores(data, "A regression")
        return self.learn(data, panel_evidence(data)[data.rated])

    def learn(self, data: Ratings, scores: Floats) -> RegressorFit:
        """`fit`, to these scores of the rated items."""
        from sklearn.base import is_classifier
        from sklearn.dummy import DummyRegressor
        from sklearn.linear_model import RidgeCV

        if not data.item_table.has_features:
            raise InputError("A regression learns from features or text. Give an items table.")
        items, given = data.item_table.take(data.rated), self.estimator is not None
        if given and is_classifier(self.estimator):
            raise InputError("It predicts labels, and these ratings are scores. Give a regressor.")
        own = Unencoded.wanted_by(self.estimator) if given else None
        encoder = own or Encoder.learn(items, robust=False)
        x = encoder.matrix(items)
        if given:
            estimator = seeded(self.estimator)
        elif 0 in x.shape or len(scores) < 3:
            estimator = DummyRegressor()
        else:
            large = sparse.issparse(x) and min(x.shape) > _MOST_LEFT_OUT
            estimator = RidgeCV(np.logspace(-2, 5, 15), cv=3 if large else None)
        return RegressorFit(data, encoder, estimator.fit(as_input(estimator, x), scores))


@dataclass(frozen=True, eq=False, repr=False)
class RegressorFit:
    """A fitted regression of items' scores."""

    data: Ratings
    encoder: Encoder | Unencoded
    estimator: Any

    def predict(self, items: Items) -> Floats:
        """Each item's score, from its features."""
        return self.estimator.predict(as_input(self.estimator, self.encoder.matrix(items)))

    def consensus(self) -> Floats:
        """`predict` for the rated items."""
        return self.predict(self.data.item_table.take(self.data.rated))


@dataclass(frozen=True)
class OverallMean:
    """Gives every item the mean of the training items' mean scores."""

    uses_features: ClassVar[bool] = True

    def fit(self, data: Ratings) -> _Constant:
        """Average the items' means."""
        return _Constant(panel_evidence(data)[data.rated].mean(), len(data.rated))


@dataclass(frozen=True)
class _Constant:
    score: float
    rated: int

    def predict(self, items: Any) -> Floats:
        return np.full(len(items), self.score)

    def consensus(self) -> Floats:
        return np.full(self.rated, self.score)


SIMPLE = {
    "median-vote": MedianVote(),
    "mean": Average("mean"),
    "median": Average("median"),
    "ridge": Regressor(),
}
"""The rivals that `compare` knows by name."""


def _require_scores(data: Ratings, what: str) -> None:
    if not data.continuous:
        raise InputError(
            f"{what} is for continuous scores. Use median-vote for grades, or read the ratings "
            f"with {setting(label_type='continuous')}."
        )
