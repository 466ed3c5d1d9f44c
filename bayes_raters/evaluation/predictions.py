"""Asking any fit, ours or a user's, about a fold's items."""

from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayes_raters.base.fit import Fit
from bayes_raters.base.scores import leaders, majority
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.ensemble.model import Ensemble
from bayes_raters.evaluation.rater_loss import plug_in
from bayes_raters.evaluation.rivals.averages import Regressor, RegressorFit
from bayes_raters.evaluation.rivals.baselines import Baseline, BaselineFit
from bayes_raters.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class Answer:
    """Predictions for some cases, a row each.

    Attributes
    ----------
    proba
        The probability of each label.
    choice
        The label predicted, as a 1 in its column. Tied labels share the 1 equally.
    carried
        Whether a ridge logistic carried the model's labels over to new items.
    """

    proba: Floats
    choice: Floats
    carried: bool = False

    @classmethod
    def of(cls, proba: Floats) -> Self:
        """Choose the most probable labels."""
        top = leaders(proba)
        return cls(proba, top / top.sum(axis=1, keepdims=True))

    def without_ties(self) -> Self:
        """The same, with every tie going to the earliest label."""
        return replace(self, choice=np.eye(self.choice.shape[1])[majority(self.choice)])


class Scores(NamedTuple):
    """The `Answer` for continuous ratings: a number for each case."""

    values: Floats
    carried: bool = False


def item_answer(model: Any, fit: Any, data: Ratings, split: Split) -> Answer:
    """The consensus of each of the fold's items.

    A model that uses no features labels the training items, and the tuned ridge logistic carries
    those labels over to new ones.
    """
    if from_ratings := not (split.new and uses_features(model, fit)):
        train, rated = _consensus(fit, data, split)
        if not split.new:
            return Answer.of(rated[np.searchsorted(train.rated, split.items)])
        fit = Baseline().learn(train, rated)
    items = data.item_table.take(split.items)
    asked = items if isinstance(fit, Fit | BaselineFit) else _as_users_see(items)
    proba = _probabilities(fit.predict_proba(asked), items.ids, data.labels)
    return replace(Answer.of(proba), carried=from_ratings)


def rating_answer(
    model: Any, fit: Any, data: Ratings, split: Split, items: Answer | None = None
) -> Answer:
    """Each rating of the fold's items. A model that ignores raters repeats its `items` answer."""
    rows = split.rows
    if uses_features(model, fit) and hasattr(fit, "predict_ratings"):
        asked = replace(data.take(rows), label=np.zeros_like(rows), related={})
        proba = fit.predict_ratings(asked)
        return Answer.of(_probabilities(proba, pd.RangeIndex(len(rows)), data.labels))
    items = items or item_answer(model, fit, data, split)
    item = np.searchsorted(split.items, data.item[rows])
    return Answer(items.proba[item], items.choice[item], items.carried)


def both_answers(model: Any, fit: Any, data: Ratings, split: Split) -> tuple[Answer, Answer]:
    """`item_answer` and `rating_answer` from one fit."""
    items = item_answer(model, fit, data, split)
    return items, rating_answer(model, fit, data, split, items)


def rated_answers(model: Any, fit: Any, data: Ratings, split: Split) -> tuple[Answer, Floats]:
    """On rated items, `item_answer` and the `plug_in` probability of each held-out rating."""
    train, rated = _consensus(fit, data, split)
    proba = np.zeros((len(data.items), len(data.labels)))
    proba[train.rated] = rated
    said = plug_in(data, proba, np.flatnonzero(split.visible), split.rows)
    return Answer.of(proba[split.items]), said


def item_scores(model: Any, fit: Any, data: Ratings, split: Split) -> Scores:
    """The score of each of the fold's items. A ridge regression carries scores to new items."""
    knows = uses_features(model, fit, "predict")
    if carried := not (split.new and knows):
        if not hasattr(fit, "consensus"):
            raise InputError("Its fit has no consensus(). Add one, or compare on new items.")
        train = data.take(split.visible)
        rated = _numbers(fit.consensus(), data.items[train.rated])
        if not split.new:
            return Scores(rated[np.searchsorted(train.rated, split.items)])
        fit = Regressor().learn(train, rated)
    items = data.item_table.take(split.items)
    asked = items if isinstance(fit, Fit | RegressorFit) else _as_users_see(items)
    return Scores(_numbers(fit.predict(asked), items.ids), carried)


def rating_scores(model: Any, fit: Any, data: Ratings, split: Split) -> tuple[Scores, Scores]:
    """`item_scores`, and each held-out rating. A model that ignores raters gives it the item's."""
    items, rows = item_scores(model, fit, data, split), split.rows
    ask = getattr(fit, "predict_ratings", None) if data.has_rater_ids else None
    options = {} if split.new else {"use_ratings": True}
    if ask is None or items.carried or not set(options) <= set(signature(ask).parameters):
        own = items.values[np.searchsorted(split.items, data.item[rows])]
        return items, Scores(own, items.carried)
    asked = replace(data.take(rows), label=np.zeros_like(rows), related={})
    return items, Scores(_numbers(np.asarray(ask(asked, **options)), pd.RangeIndex(len(rows))))


def uses_features(model: Any, fit: Any, method: str = "predict_proba") -> bool:
    """Whether a fit can predict items that it has not seen."""
    if isinstance(model, Ensemble):
        return model.features
    return getattr(model, "uses_features", hasattr(fit, method))


def _consensus(fit: Any, data: Ratings, split: Split) -> tuple[Ratings, Floats]:
    """The visible ratings, and the fit's probabilities for their items."""
    if not hasattr(fit, "consensus_proba"):
        raise InputError("Its fit has no consensus_proba(). Add one, or compare on new items.")
    train = data.take(split.visible)
    return train, _probabilities(fit.consensus_proba(), data.items[train.rated], data.labels)


def _as_users_see(items: Items) -> pd.DataFrame | Items:
    """A frame shaped like the items table, unless there is a sparse matrix, which none can hold."""
    if items.matrix is not None:
        return items
    parts = {"item": items.ids, "group": items.group, "text": items.text}
    first = pd.DataFrame({name: part.array for name, part in parts.items() if part is not None})
    return pd.concat([first, items.table.reset_index(drop=True)], axis=1)


def _numbers(answer: Any, ids: pd.Index) -> Floats:
    """A model's scores in the order of `ids`, checked."""
    if isinstance(answer, pd.Series) and (
        ids.isin(answer.index).all() or not answer.index.equals(pd.RangeIndex(len(ids)))
    ):
        answer = answer.reindex(ids)
    scores = np.asarray(answer, float)
    if scores.shape != (len(ids),) or not np.isfinite(scores).all():
        raise InputError(f"Give a finite score for each of the {len(ids):,} cases asked about.")
    return scores


def _probabilities(answer: Any, ids: pd.Index, labels: pd.Index) -> Floats:
    """A model's probabilities in the order of `ids` and `labels`, checked."""
    if isinstance(answer, pd.DataFrame):
        if unknown := [label for label in answer.columns if label not in labels]:
            raise InputError(
                f"The probabilities have the columns {listing(unknown)}. Name them by the labels."
            )
        numbered = answer.index.equals(pd.RangeIndex(len(ids)))
        answer = answer.reindex(columns=labels, fill_value=0)
        answer = answer if numbered and not ids.isin(answer.index).all() else answer.reindex(ids)
    proba = np.asarray(answer, float)
    shaped = proba.shape == (len(ids), len(labels))
    if not (shaped and (proba >= -1e-9).all() and np.allclose(proba.sum(axis=1), 1, atol=1e-4)):
        raise InputError(
            f"Give probabilities of the {len(labels)} labels that sum to 1, for each of the "
            f"{len(ids):,} items asked about."
        )
    return proba
