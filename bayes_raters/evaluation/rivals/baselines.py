"""The ordinary learners that a model of raters has to beat."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_raters.base.model import is_number, require_choice
from bayes_raters.base.plurality import median_probability
from bayes_raters.base.scores import leaders, majority, middles
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.rivals.learners import (
    Classifier,
    Unencoded,
    fit_ridges,
    is_estimator,
    rows_of,
    seeded,
    tune_ridges,
)
from bayes_raters.evaluation.splits import scoring_folds

COMMONEST = "commonest label"
LEARNERS = ("logistic", "forest", "boosting")


@dataclass(frozen=True)
class Baseline:
    """A standard classifier on z-scored features, for `compare`.

    Parameters
    ----------
    learner
        ``"logistic"`` is ridge regression, with the penalty that has the least log loss in five
        inner folds. ``"forest"`` has 200 trees, or 50 per rater. ``"boosting"`` has 50 rounds.
        Any scikit-learn classifier can be given in their place.
    labels
        Learn each item's ``"majority"``, all ratings ``"pooled"``, or a model ``"per-rater"``,
        whose predictions then vote.
    ties
        Whether items with a tied majority are dropped, or take the earliest of the tied labels.
    settings
        Arguments of scikit-learn's forest or gradient boosting. For the logistic, ``rho`` fixes
        the penalty: mean log loss plus ρ‖w‖².
    median
        Whether, with three or more ordered labels, the median takes the place of the majority.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate(items=60, random_seed=0)
    >>> br.Baseline(labels="per-rater").fit(data).predict_ratings(data).shape
    (240, 2)
    """

    uses_features: ClassVar[bool] = True

    learner: Any = "logistic"
    labels: str = "majority"
    ties: str = "drop"
    settings: Mapping[str, Any] = field(default_factory=dict)
    median: bool = True

    def __post_init__(self) -> None:
        if not is_estimator(self.learner):
            require_choice("learner", self.learner, LEARNERS)
        require_choice("labels", self.labels, ("majority", "per-rater", "pooled"))
        require_choice("ties", self.ties, ("drop", "earliest"))
        require_choice("median", self.median, (True, False))
        if not isinstance(self.settings, Mapping):
            raise InputError(f"settings is {self.settings!r}: give a dictionary.")
        if self.learner != "logistic":
            self._estimator()
        elif set(self.settings) - {"rho"} or not is_number(self.settings.get("rho", 1), 1e-12):
            raise InputError(f"settings is {self.settings!r}: the logistic takes one, rho > 0.")

    @property
    def name(self) -> str:
        """Its name in tables, such as ``per-rater forest``."""
        return f"{self.labels} {self._kind}"

    @property
    def _kind(self) -> str:
        return self.learner if isinstance(self.learner, str) else type(self.learner).__name__

    def fit(self, data: Ratings) -> BaselineFit:
        """Learn from the features of the rated items."""
        data.require_classes("A classifier")
        return self.learn(data, _verdicts(data, self.median))

    def learn(self, data: Ratings, support: np.ndarray) -> BaselineFit:
        """`fit`, with the majority read from this rated item × label array, such as a consensus."""
        if not data.item_table.has_features:
            raise InputError("A baseline learns from features or text. Give an items table.")
        items = data.item_table.take(data.rated)
        own = Unencoded.wanted_by(self.learner) if is_estimator(self.learner) else None
        encoder = own or Encoder.learn(items, robust=False)
        x, classes = encoder.matrix(items), len(data.labels)
        tasks: list[tuple[Ints, Ints]] = []
        if self.labels == "per-rater":
            row = data.rated_row
            for given in _by_rater(data.rater).values():
                rows, place = np.unique(row[given], return_inverse=True)
                cells = np.bincount(place * classes + data.label[given], None, len(rows) * classes)
                tasks.append((rows, cells.reshape(-1, classes)))
        elif self.labels == "pooled":
            tasks.append((np.arange(len(items)), data.votes[data.rated]))
        else:
            rows = _settled(support) if self.ties == "drop" else np.arange(len(items))
            tasks.append((rows, np.eye(classes, dtype=np.intp)[majority(support[rows])]))
        return BaselineFit(self, data, encoder, self._members(data, x, tasks))

    def _members(self, data: Ratings, x: Any, tasks: list[tuple[Ints, Ints]]) -> list[Any]:
        problems = [(rows_of(x, rows), counts) for rows, counts in tasks]
        if self.learner != "logistic":
            return [Classifier.learn(self._estimator(), *problem) for problem in problems]
        if "rho" in self.settings:
            return fit_ridges(problems, [2 * self.settings["rho"] * c.sum() for _, c in tasks])
        fold = np.zeros(len(data.items), np.intp)
        with suppress(InputError):  # With one item, all penalties tie and the strongest is used.
            for number, held_out in enumerate(scoring_folds(data, 5)):
                fold[held_out] = number
        return tune_ridges(problems, fold[data.rated[np.concatenate([r for r, _ in tasks])]])

    def _estimator(self) -> Any:
        from sklearn.base import is_regressor
        from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

        if self.learner == "forest":
            estimator = RandomForestClassifier(50 if self.labels == "per-rater" else 200)
        elif self.learner == "boosting":
            estimator = GradientBoostingClassifier(
                n_estimators=50, learning_rate=0.2, max_features="sqrt"
            )
        elif is_regressor(estimator := self.learner):
            raise InputError(f"{self._kind} predicts numbers, not labels. Give a classifier.")
        try:
            return seeded(estimator).set_params(**self.settings)
        except ValueError as error:
            raise InputError(f"settings of the {self._kind}: {error}") from error


@dataclass(frozen=True, eq=False, repr=False)
class BaselineFit:
    """Fitted classifiers: one, or one for each rater who has a rating."""

    model: Baseline
    data: Ratings
    encoder: Encoder | Unencoded
    members: list[Any]

    def predict_proba(self, items: Any) -> pd.DataFrame:
        """Each label's probability. Per rater, it is the share of their models that vote for it.

        Where the median is the verdict, it is that of a usual panel drawn from those votes.
        """
        items = Items.from_frame(items)
        return pd.DataFrame(self._proba(items), items.ids, self.data.labels)

    def consensus_proba(self) -> pd.DataFrame:
        """`predict_proba` of the rated items."""
        return self.predict_proba(self.data.item_table.take(self.data.rated))

    def predict_ratings(self, data: Ratings) -> Floats:
        """Each label's probability for these pairs of item and rater, rating × label.

        Per rater, someone without a model gets the frequencies of the training labels.
        """
        items, row = data.item_table.take(data.rated), data.rated_row
        if self.model.labels != "per-rater":
            return self._proba(items)[row]
        x = self.encoder.matrix(items)
        member = self.data.raters[self.data.rater_counts > 0].get_indexer(data.raters)[data.rater]
        proba = np.tile(frequencies(self.data.votes.sum(axis=0)), (len(data), 1))
        for number, own in _by_rater(member).items():
            if number >= 0:
                proba[own] = self.members[number].predict_proba(rows_of(x, row[own]))
        return proba

    def _proba(self, items: Items) -> Floats:
        x = self.encoder.matrix(items)
        if self.model.labels != "per-rater":
            return self.members[0].predict_proba(x)
        votes = np.zeros((len(items), len(self.data.labels)))
        for member in self.members:
            votes[np.arange(len(items)), majority(member.predict_proba(x))] += 1
        shares = votes / len(self.members)
        if not (self.model.median and self.data.graded):
            return shares
        size = int(np.median(np.bincount(self.data.item)[self.data.rated]))
        return median_probability(shares.T, size).T


@dataclass(frozen=True)
class CommonestLabel:
    """Gives every item the frequencies of the training items' majority labels, or medians."""

    uses_features: ClassVar[bool] = True

    median: bool = True

    def fit(self, data: Ratings) -> _Commonest:
        """Count the majority labels."""
        votes = _verdicts(data, self.median)
        return _Commonest(data, frequencies(leaders(votes[_settled(votes)]).sum(axis=0)))


@dataclass(frozen=True, eq=False)
class _Commonest:
    data: Ratings
    frequencies: Floats

    def predict_proba(self, items: Any) -> Floats:
        return np.tile(self.frequencies, (len(items), 1))

    def consensus_proba(self) -> Floats:
        return self.predict_proba(self.data.rated)

    def predict_ratings(self, data: Ratings) -> Floats:
        return np.tile(frequencies(self.data.votes.sum(axis=0)), (len(data), 1))


def _verdicts(data: Ratings, median: bool) -> Floats:
    """Rated item × label, whose leader is the majority or, if wanted and possible, the median."""
    votes = data.rater_votes[data.rated]
    return middles(votes) if median and data.graded else votes


def _settled(support: np.ndarray) -> Ints:
    """The rows with one leading label, or all rows if there are none."""
    rows = np.flatnonzero(leaders(support).sum(axis=1) == 1)
    return rows if len(rows) else np.arange(len(support))


def frequencies(counts: Ints) -> Floats:
    """Each label's share, with half a count added so that none is impossible."""
    return (counts + 0.5) / (counts + 0.5).sum()


def _by_rater(rater: Ints) -> dict[int, Ints]:
    """The positions of each rater's ratings, in order of rater."""
    order = np.argsort(rater, kind="stable")
    raters, starts = np.unique(rater[order], return_index=True)
    return dict(zip(raters.tolist(), np.split(order, starts[1:]), strict=True))
