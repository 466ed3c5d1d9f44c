"""The ensemble's member for ordered labels and for scores: MRCL."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.common.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings

if TYPE_CHECKING:
    from bayes_raters.mrcl import MRCLFit

WEIGHT = 0.75
"""MRCL's weight. It is the only member that knows neighbouring grades to be alike."""


def is_graded(data: Ratings) -> bool:
    """Whether the labels have an order that says more than two classes would."""
    return data.ordered and len(data.labels) > 2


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
