"""The ensemble's member for ordered labels and for scores: MRCL."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

from bayes_raters.base.panels import indicators
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkeneFit

if TYPE_CHECKING:
    from bayes_raters.mrcl import MRCLFit

STACKED = 30_000
"""About the most ratings that set the weight of MRCL."""


def ratings_alone(data: Ratings) -> Ratings:
    """For MRCL: no features, and each rater's label for an item only once."""
    items = Items(data.item_table.table.iloc[:, :0], group=data.item_table.group)
    data = replace(data, item_table=items, rater_table=data.rater_table.iloc[:, :0], related={})
    if not data.has_rater_ids:
        return _by_anyone(data)
    return data.take(
        ~pd.DataFrame(np.c_[data.item, data.rater, data.label]).duplicated().to_numpy()
    )


def member(data: Ratings, saved: tuple[Any, Any] | None = None) -> MRCLFit:
    """The fit for ordered labels, or the one whose posterior and state were `saved`."""
    from bayes_raters.mrcl import MRCL, MRCLFit

    return (
        MRCLFit(MRCL(), ratings_alone(data), *saved) if saved else MRCL().fit(ratings_alone(data))
    )


def weigh(mrcl: MRCLFit, dawid_skene: DawidSkeneFit | None, trust: float) -> float:
    """MRCL's weight: grades may mark off a continuum, or be classes that only have an order.

    It starts as the stacking weight (Yao et al., 2018) in the mix of MRCL and a model of classes
    that best predicts each rating from its item's others. That model stands for the other members:
    it tells raters apart as far as Dawid-Skene has `trust`, and otherwise, like the vote, does not.
    It has more parameters and no use for the order, so its odds fall unless it leads clearly.
    """
    if dawid_skene is None:
        return 1.0
    data = dawid_skene.data
    rows = np.flatnonzero(data.rated_row % (1 + len(data) // STACKED) == 0)
    data, weight = data.take(rows), dawid_skene._study.weight[rows]
    item, grid = data.rated_row, mrcl.score_grid(data, weight)
    graded = _left_out(grid.posterior[item], grid.chance[grid.cell], weight)
    # Every item starts from the same class shares, since it is the raters' models that compete.
    prevalence, levels, responses = dawid_skene._responses()
    anyone = np.average(responses, axis=0, weights=data.rater_counts)[..., data.label]
    own = responses[data.rater, :, :, data.label]
    by_class = (trust * own + (1 - trust) * np.moveaxis(anyone, -1, 0)).reshape(len(data), -1)
    by_class += 1e-100
    logs = indicators(item, len(data.rated)).T @ (weight[:, None] * np.log(by_class))
    states = softmax(logs + np.log(np.outer(levels, prevalence).ravel() + 1e-100), axis=1)
    classed = _left_out(states[item], by_class, weight)
    shares = np.linspace(0.025, 0.975, 39)
    share = shares[np.argmax(np.log(classed + shares[:, None] * (graded - classed)) @ weight)]
    lead = np.bincount(item, weight * np.log(classed / graded))
    clear = ndtr(lead.sum() / (lead.std() * len(lead) ** 0.5 + 1e-12) - 2)
    return float(share / (share + (1 - share) * clear))


def _left_out(posterior: Floats, chance: Floats, weight: Floats) -> Floats:
    """Each rating's probability, from its `chance` in each state of the item that it informed."""
    before = (posterior + 1e-100) / (chance + 1e-100) ** weight[:, None]
    return (before * chance).sum(axis=1) / before.sum(axis=1)


def fit_scores(data: Ratings, features: bool) -> MRCLFit:
    """The fit for continuous ratings, with their features if those are wanted and can be used."""
    from bayes_raters.mrcl import MRCL

    if features and data.item_table.has_features:
        try:
            return MRCL(attributes=()).fit(data if data.has_rater_ids else _by_anyone(data))
        except InputError as error:  # The ratings alone still give scores.
            logging.getLogger("bayes_raters").warning(f"The features are not used. {error}")
    return member(data)


def _by_anyone(data: Ratings) -> Ratings:
    anyone = pd.DataFrame(index=pd.Index(["anyone"], name="rater"))
    return replace(data, rater=0 * data.rater, rater_table=anyone, has_rater_ids=True)
