"""What the sampler needs when each rater has a gain.

The ratings cannot tell higher item scores from lower biases, nor wider ones from smaller gains.
Both are long ridges in the posterior. The first goes when biases and item scores get coordinates as
one predictor, from which the biases are then taken out. The second goes since the gains average 0.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_raters.base.nuts.algebra import Matrix, Vector
from bayes_raters.base.nuts.compiled import kernel
from bayes_raters.base.nuts.vectors import add, dot, sparse_combine, sparse_project
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.nuts.layout import Layout
from bayes_raters.mrcl.terms import BIAS, GAIN, SCORE


class Gain(NamedTuple):
    """From the sampler's predictors to the family's.

    The gains' component along `axis` is taken out before the likelihood sees them. So that it is
    as narrow as the coordinates expect, it is observed to be 0 with this `noise`.

    Attributes
    ----------
    scores
        How many scores a gain multiplies, or 0 if there is none.
    biases
        Coefficient × (predictor, rating): what moves from each score to its bias.
    axis, of_rating
        `Design.gain_axis` for each coefficient, and for each rating.
    scale
        The place of the gains' standard deviation.
    """

    scores: int
    biases: sparse.csr_array
    axis: Vector
    of_rating: Vector
    noise: float
    scale: int


def joined(point: Coefficients) -> Coefficients:
    """The same coefficients, in a design that has the terms of the bias in the score."""
    stated = point.design.terms
    terms = [replace(t, predictor=SCORE) if t.predictor == BIAS else t for t in stated]
    moved = Coefficients.zeros(replace(point.design, terms=terms), 1)
    for before, after in zip(stated, terms, strict=True):
        moved[after][:] = point[before]
    return moved


def gain_of(design: Design, layouts: dict[str, Layout], offsets: Ints, noise: Floats) -> Gain:
    """For a `joined` design, whose rows begin at `offsets`. `noise` is the last row's n."""
    if GAIN not in layouts:
        return Gain(0, sparse.csr_array((0, 0)), np.empty(0), np.empty(0), 0.0, 0)
    family, own = design.family, layouts[GAIN]
    rows = np.eye(family.predictors)
    biases = sparse.kron(rows[family.bias] - rows[family.rows[SCORE]], layouts[SCORE].biases().T)
    biases = sparse.vstack([sparse.csr_array((offsets[0], biases.shape[1])), biases], "csr")
    axis = np.zeros(offsets[-1])
    axis[offsets[-2] + own.intercepts] = design.gain_axis
    return Gain(
        family.scores, biases, axis, design.gain_axis[design.rater[own.order]],
        float(design.gain_axis**2 @ noise[own.intercepts]), design.priors.place[GAIN],
    )  # fmt: skip


@kernel
def separate(gain: Gain, theta: Vector, eta: Matrix) -> None:
    """Take the biases out of the scores, and the gains' mean out of the gains."""
    sparse_combine(eta.ravel(), gain.biases, theta[: len(gain.biases.indptr) - 1])
    add(eta[-1], 0, -dot(gain.axis, 0, theta, 0, len(theta)), gain.of_rating, 0, eta.shape[1])


@kernel
def through_separation(
    gain: Gain, theta: Vector, scales: Vector, by_eta: Matrix, by: Vector, by_scale: Vector
) -> float:
    """Add to the gradients, and return the log density of observing that mean to be 0."""
    sparse_project(by[: len(gain.biases.indptr) - 1], gain.biases, by_eta.ravel())
    mean, scale = dot(gain.axis, 0, theta, 0, len(theta)), scales[gain.scale]
    by_mean = -dot(gain.of_rating, 0, by_eta[-1], 0, by_eta.shape[1]) - mean / gain.noise
    add(by, 0, by_mean, gain.axis, 0, len(by))
    by_scale[gain.scale] += scale / (gain.noise + scale**2)
    return 0.5 * (np.log1p(scale**2 / gain.noise) - mean**2 / gain.noise)
