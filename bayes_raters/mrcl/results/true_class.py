"""Each rated item's true class, from its ratings and its features.

A regression per rater says what a panel would answer, its shared mistakes included. Dawid-Skene
asks which class best explains the answers, but starts every item from the same prevalence. By
Bayes' rule, MRCL's prediction can take the place of that start:

    P(class | ratings, features) ∝ P(class | ratings) × P(class | features) / P(class)

The prediction must not have seen the item's own ratings, or they would count twice.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_raters.base.resources import one_blas_thread
from bayes_raters.base.workflow.groups import Draws
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.optimize.fingerprints import fingerprints
from bayes_raters.mrcl.optimize.newton import Problem, find_mode

FOLDS = 5
TYPICAL = 200
"""How many items stand for all in P(class)."""

type Predict = Callable[[Draws, Ints], Floats]
"""From a mode and the positions of some items, their probabilities by features alone."""


def true_class_proba(
    data: Ratings, from_ratings: Floats, design: Design, scales: Floats, predict: Predict
) -> Floats:
    """Rated item × label, given Dawid-Skene's. Each fold is predicted by a mode without it."""
    prints = fingerprints(design)[0][: len(data.rated)]
    order, ratio = np.argsort(prints), np.empty(from_ratings.shape)
    typical = order[:: -(-len(order) // TYPICAL)]
    start: list[Floats] = []
    for rows in (order[first::FOLDS] for first in range(min(FOLDS, len(order)))):
        weight = np.where(np.isin(design.item, rows), 1e-12, design.weight)
        with one_blas_thread():
            mode = find_mode(Problem(replace(design, weight=weight)), scales, 1e-6, *start)
            proba = predict(mode.coefficients.named(), data.rated[np.append(rows, typical)]) + 1e-12
        ratio[rows], start = proba[: len(rows)] / proba[len(rows) :].mean(axis=0), [mode.theta]
    # Items that differ only in name fall into different folds, but get the same answer.
    proba = from_ratings * pd.DataFrame(ratio).groupby(prints.round(9)).transform("mean").to_numpy()
    return proba / proba.sum(axis=1, keepdims=True)
