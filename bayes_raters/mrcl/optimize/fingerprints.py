"""Numbers that follow from the ratings' content, so that no name or row order changes a fit."""

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.terms import BIAS, SCORE


def fingerprints(design: Design) -> tuple[Floats, Floats, Floats]:
    """One for each item, rater and row of the response, from those of the ratings that it is in."""
    item, label = np.cos(design.x).sum(axis=1), np.zeros(len(design.y))
    rater = np.cos(
        design.hierarchies[BIAS if BIAS in design.hierarchies else SCORE].covariates
    ).sum(axis=1)
    for _ in range(3):
        mixed = np.sin(
            0.7 * item[design.item] + 1.1 * rater[design.rater] + (1 + 1.3 * label) @ design.y
        )
        item = item + np.arcsinh(np.bincount(design.item, mixed, len(item)))
        rater = rater + np.arcsinh(np.bincount(design.rater, mixed, len(rater)))
        label = label + np.arcsinh(design.y @ mixed)
    return item, rater, label
