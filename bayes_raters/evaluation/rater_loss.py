"""Scoring a held-out rating by what a model's probabilities imply that its rater would say.

A model that corrects a biased rater disagrees with that rater, and consensus loss punishes it. So
every model, a vote too, is read in the same way: its probabilities for an item pass through the
rater's confusion matrix, which is estimated in one of two ways.

- `stacked` fits it to the model's held-out predictions for other items, as in stacked
  generalisation (Wolpert, 1992). It forgives a model for being too sure or too cautious.
- `plug_in` takes the model's probabilities for the ratings that it saw as the truth, which is one
  M step of Dawid and Skene (1979). It asks whether those probabilities can be believed.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_raters.base.panels import indicators
from bayes_raters.common.arrays import Floats, Ints, ranks
from bayes_raters.data.ratings import Ratings

POOLING = 5
"""Each row of a rater's confusion matrix starts with this many ratings of the average rater."""
STACKING_FOLDS, STEPS = 5, 10


@dataclass(frozen=True, eq=False)
class HeldOutRatings:
    """Each held-out rating's item and weight and, by model, the probability of its label."""

    item: Ints
    weight: Floats
    stacked: Mapping[str, Floats]
    plug_in: Mapping[str, Floats]


def stacked(ratings: Ratings, proba: Floats) -> Floats:
    """The probability of each rating. `proba` is rating × class, from a fit that did not see it."""
    rank = ranks(ratings.items[ratings.rated].astype(str))
    fold, said = rank[ratings.rated_row] % STACKING_FOLDS, np.empty(len(ratings))
    for number in np.unique(fold):
        out = fold == number
        said[out] = _expected(ratings, proba, ratings.weight * ~out, STEPS)[out]
    return said


def plug_in(ratings: Ratings, proba: Floats, seen: Ints, asked: Ints) -> Floats:
    """The probability of the ratings `asked` about. `proba` is item × class, given those `seen`."""
    both = ratings.take(np.r_[seen, asked])
    weight = both.weight * (np.arange(len(both)) < len(seen))
    return _expected(both, proba[both.item], weight, 1)[len(seen) :]


def _expected(ratings: Ratings, proba: Floats, weight: Floats, steps: int) -> Floats:
    """Each rating's probability, after EM for the confusion matrices on the weighted ones."""
    classes, rater = len(ratings.labels), ratings.rater * ratings.has_rater_ids
    cell = np.unique(rater * classes + ratings.label, return_inverse=True)[1]
    keys = [(key, indicators(key, int(key.max()) + 1).T) for key in (ratings.label, cell, rater)]
    joint = proba
    for _ in range(steps):
        counts = joint * (weight / joint.sum(axis=1))[:, None]
        by_label, by_cell, by_rater = ((sums @ counts)[key] for key, sums in keys)
        pooled = (by_label + 1 / classes) / (counts.sum(axis=0) + 1)
        joint = proba * (by_cell + POOLING * pooled) / (by_rater + POOLING)
    return joint.sum(axis=1)
