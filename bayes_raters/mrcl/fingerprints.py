"""Numbers that follow from the ratings' content, so that no name or row order changes a fit."""

import numpy as np

from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl.design import Design


def fingerprints(design: Design) -> list[Floats]:
    """One for each item, each rater and each label, from those of the ratings that it is in."""
    members = design.item, design.rater, design.label
    prints = [
        np.cos(design.x).sum(axis=1),
        np.cos(design.covariates).sum(axis=1),
        np.zeros(design.likelihood.classes),
    ]
    for _ in range(3):
        parts = (k * p[m] for k, p, m in zip((0.7, 1.1, 1.3), prints, members, strict=True))
        mixed = np.sin(sum(parts) + 1)
        prints = [
            p + np.arcsinh(np.bincount(m, mixed, len(p)))
            for p, m in zip(prints, members, strict=True)
        ]
    return prints
