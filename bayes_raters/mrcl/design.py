"""Ratings as the arrays of one regression, and its coefficients."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.columns import Columns
from bayes_raters.mrcl.likelihoods import Likelihood, Link, Logistic
from bayes_raters.mrcl.prior import Prior, Scale


@dataclass(frozen=True, eq=False)
class Design:
    """What the solver and the sampler see.

    Related questions are stacked below the main one: each has its own copy of the raters and of
    its rated items, and a column of `covariates` that marks its raters.

    Attributes
    ----------
    item, rater, label, weight
        For each rating: its row of `x`, its row of `covariates`, its label and its weight.
    x
        The features of the rated items.
    columns
        What else adds to an item's score, equally for all raters, by the scale of its prior.
    covariates
        For each rater: 1, then `attributes` columns, then a column per question if several.
    """

    likelihood: Likelihood
    item: Ints
    rater: Ints
    label: Ints
    weight: Floats
    x: Floats
    columns: Mapping[Scale, Columns]
    covariates: Floats
    attributes: int = 0

    @property
    def questions(self) -> int:
        """How many columns of `covariates` mark a question."""
        return self.covariates.shape[1] - 1 - self.attributes

    def by_covariate(self, constant: Scale, attribute: Scale, question: Scale) -> Ints:
        """A scale for each column of `covariates`."""
        return np.repeat([constant, attribute, question], [1, self.attributes, self.questions])

    @property
    def slope_scales(self) -> Ints:
        """The scale of each covariate's weights."""
        return self.by_covariate(Scale.MEAN, Scale.ATTRIBUTE, Scale.QUESTION)

    @property
    def intercept_scales(self) -> Ints:
        """The scale of each covariate's intercepts, then of the raters' own, by channel."""
        columns = [
            [*self.by_covariate(mean, Scale.ATTRIBUTE_INTERCEPT, mean), own]
            for mean, own in (
                (Scale.MEAN_INTERCEPT, Scale.INTERCEPT),
                (Scale.MEAN_SPACING, Scale.SPACING),
            )
        ]
        scores, channels = self.likelihood.scores, self.likelihood.channels
        return np.repeat(np.array(columns).T, [scores, channels - scores], axis=1)

    @cached_property
    def scales(self) -> list[Scale]:
        """The scales that have coefficients."""
        used = {*self.intercept_scales.flat, *self.columns}
        if self.x.shape[1]:
            used |= {*self.slope_scales, Scale.RATER}
        return [scale for scale in Scale if scale in used]

    def prior(self, given: Mapping[Scale, float]) -> Prior:
        """The priors of the scales, apart from those given."""
        return Prior.build(self.scales, given, features=self.x.shape[1], attributes=self.attributes)

    @cached_property
    def span(self) -> tuple[Floats, Floats | None]:
        """`x` in orthonormal coordinates for the span of its rows, and their basis.

        With no more features than items, that is `x` itself, and the basis is None.
        """
        if self.x.shape[1] <= len(self.x):
            return self.x, None
        basis, triangle = np.linalg.qr(self.x.T)
        return np.ascontiguousarray(triangle.T), basis


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Deviations from the level above, with a first axis of draws and a last of channels.

    Slopes are draw × (covariate or rater) × feature × score, in the coordinates of `Design.span`.
    """

    scales: Floats
    shared_slopes: np.ndarray
    shared_intercepts: np.ndarray
    rater_slopes: np.ndarray
    rater_intercepts: np.ndarray
    columns: Mapping[Scale, np.ndarray]


def embed(
    values: np.ndarray, basis: np.ndarray, scale: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """Turn coordinates on orthonormal columns into full vectors, along the second-last axis.

    The data say nothing about the directions outside the basis. They are zero at the mode, and
    given `rng` they are drawn from their prior, with standard deviation `scale`.
    """
    if rng is None or basis.shape[-1] == basis.shape[-2]:
        return basis @ values
    noise = rng.standard_normal((*values.shape[:-2], basis.shape[-2], values.shape[-1]), np.float32)
    noise *= scale
    basis = basis.astype(np.float32)
    return noise + basis @ (values.astype(np.float32) - basis.mT @ noise)


def build_designs(
    data: Ratings,
    link: Link,
    x: Floats,
    columns: Mapping[Scale, Columns],
    attributes: Floats | None,
    item_effect: bool,
) -> list[Design]:
    """The regression for these ratings, or one for each label if the link is one-vs-all.

    `x` and `columns` have a row for each of `rated_by_any`, and `attributes` one for each rater.
    """
    for name, other in data.related.items():
        if len(other.labels) != len(data.labels):
            raise InputError(
                f"The related question {name!r} has {len(other.labels)} labels and the main one "
                f"{len(data.labels)}. Recode them to the same number, or fit them apart."
            )
    questions = [data, *data.related.values()]
    encoded, raters = rated_by_any(data), len(data.raters)
    rows = [np.searchsorted(encoded, question.rated) for question in questions]
    item, rater, first = [], [], 0
    for number, question in enumerate(questions):
        row = np.zeros(len(data.items), np.intp)
        row[question.rated] = first + np.arange(len(question.rated))
        item.append(row[question.item])
        rater.append(number * raters + question.rater)
        first += len(question.rated)
    attributes = np.empty((raters, 0)) if attributes is None else attributes
    covariates = np.hstack([np.ones((raters, 1)), attributes])
    if data.related:
        marks = np.eye(len(questions)).repeat(raters, axis=0)
        covariates = np.hstack([np.tile(covariates, (len(questions), 1)), marks])
        x, columns = x[np.concatenate(rows)], {s: c.for_questions(rows) for s, c in columns.items()}
    if item_effect:
        columns = {**columns, Scale.ITEM: Columns.indicating(np.arange(len(x)), len(x))}

    def design(likelihood: Likelihood, label: Ints) -> Design:
        return Design(
            likelihood, np.concatenate(item), np.concatenate(rater), label, np.ones(len(label)),
            x, columns, covariates, attributes.shape[1],
        )  # fmt: skip

    label = np.concatenate([question.label for question in questions])
    if isinstance(link, Likelihood):
        return [design(link, label)]
    return [design(Logistic(2), (label == k).astype(np.intp)) for k in range(link.classes)]


def rated_by_any(data: Ratings) -> Ints:
    """The items that were rated for the main question or for a related one."""
    if not data.related:
        return data.rated
    return np.unique(np.concatenate([q.rated for q in (data, *data.related.values())]))
