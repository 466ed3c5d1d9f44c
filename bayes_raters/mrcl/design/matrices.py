"""Ratings as the arrays of one regression."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.common.memory import require_memory
from bayes_raters.mrcl.design.columns import Columns
from bayes_raters.mrcl.design.priors import Priors
from bayes_raters.mrcl.design.regression import Inputs, Regression
from bayes_raters.mrcl.equations import terms_of
from bayes_raters.mrcl.families import Family
from bayes_raters.mrcl.terms import Term


class Hierarchy(NamedTuple):
    """A linear predictor's shared and rater terms, as a regression for each rater.

    Attributes
    ----------
    x
        The items' features, if the predictor has slopes, in the coordinates of `Design.span`.
    covariates, blocks
        Rater × column: a 1, then the other shared terms' designs, and where each design lies.
    scale
        The places in `Priors`: (covariate, then the raters' own) × (slopes, intercept).
    """

    x: Floats
    covariates: Floats
    blocks: dict[tuple[str, ...], slice]
    scale: Ints


@dataclass(frozen=True, eq=False)
class Design:
    """What the solver and the sampler see.

    Related questions are stacked below the main one. Each has its own copy of the raters and of its
    rated items, and its own coefficients at the item and rating levels.

    Attributes
    ----------
    terms
        Those that these ratings have.
    item, rater, y, weight
        For each rating: its row of `x`, which of the `raters` gave it, its response and its weight.
    columns, shapes
        By term: its design, and the shape along its columns of the main question's coefficients.
    gain_axis
        The unit vector along which the raters' gains are 0: their numbers of ratings.
    """

    family: Family
    terms: list[Term]
    priors: Priors
    item: Ints
    rater: Ints
    y: Floats
    weight: Floats
    x: Floats
    raters: int
    columns: Mapping[str, Columns]
    shapes: Mapping[str, tuple[int, ...]]
    gain_axis: Floats

    @classmethod
    def of(cls, regression: Regression, given: Mapping[str, Any]) -> Design:
        """The regression of the training ratings, under the priors that are `given`."""
        data, family = regression.data, regression.family
        for name, other in data.related.items():
            if data.continuous != other.continuous:
                raise InputError(
                    f"Of the main question and {name!r}, one has scores and the other labels. "
                    "Read both with the same label type, or fit them apart."
                )
            if len(other.labels) != len(data.labels) and not data.continuous:
                raise InputError(
                    f"The related question {name!r} has {len(other.labels)} labels and the main "
                    f"one {len(data.labels)}. Recode them to the same number, or fit them apart."
                )
        questions = [data, *data.related.values()]
        inputs = [regression.rated(number) for number in range(len(questions))]
        x = np.vstack([each.x for each in inputs]) if data.related else inputs[0].x
        _require_memory(len(data), len(data.raters), min(x.shape) + 1, family.predictors + 1)

        terms, columns = [], {}
        shapes: dict[str, tuple[int, ...]] = {}
        for term in terms_of(family.parameters):
            if term.sloped and not x.shape[1]:
                continue
            if term.level == "rater":
                shapes[term.name] = (len(data.raters),)
            elif main := columns_of(term, inputs[0]):
                others = [columns_of(term, each) or _none(term, each) for each in inputs[1:]]
                columns[term.name] = Columns.stack([main, *others], apart=term.level != "shared")
                first = [len(regression.coords[dim]) for dim in term.by[:-1]]
                shapes[term.name] = (*first, main.count // prod(first))[: len(term.by)]
            else:
                continue
            terms.append(term)

        sizes = {"feature": x.shape[1]}
        for term in terms:
            sizes.update(zip(term.by, shapes[term.name], strict=True))
        item, start = [], 0
        for question in questions:
            item.append(start + question.rated_row)
            start += len(question.rated)
        rater = np.concatenate([n * len(data.raters) + q.rater for n, q in enumerate(questions)])
        counts = np.bincount(rater, minlength=len(questions) * len(data.raters))
        design = cls(
            family, terms, Priors.of(terms, given, sizes, family.unit), np.concatenate(item), rater,
            np.hstack([family.response(question) for question in questions]), np.ones(len(rater)),
            x, len(counts), columns, shapes, counts / np.linalg.norm(counts),
        )  # fmt: skip
        design._check_own_priors(sizes)
        return design

    def _check_own_priors(self, sizes: Mapping[str, int]) -> None:
        for term in self.own_priors:
            rows, prior = self.family.rows[term.predictor], self.priors.own[term.name]
            prior.require_size(term.name, prod(sizes[d] for d in term.dims) * len(np.r_[rows]))
            if term.in_score and self.family.scores < len(self.family.basis):
                raise InputError(
                    f"The prior of {term.name} is {prior}, but with the {self.family.name} "
                    "likelihood its values sum to zero over the labels. Use Normal(0, sigma)."
                )

    @property
    def own_priors(self) -> list[Term]:
        """The terms whose priors are not normal around 0."""
        return [term for term in self.terms if term.name in self.priors.own]

    def at(self, predictor: str, *levels: str) -> list[Term]:
        """A linear predictor's terms at these levels."""
        return [t for t in self.terms if t.predictor == predictor and t.level in levels]

    @cached_property
    def item_effects(self) -> Term | None:
        """The term that gives each item an effect of its own."""
        return next((term for term in self.terms if term.per_item), None)

    def balanced(self, gains: Any) -> Any:
        """Independent normal gains, along the last axis, given that they average 0 over ratings."""
        return gains - (gains @ self.gain_axis)[..., None] * self.gain_axis

    @cached_property
    def span(self) -> tuple[Floats, Floats | None]:
        """`x` in orthonormal coordinates for the span of its rows, and their basis.

        With no more features than items, or a prior that tells directions apart, that is `x`
        itself, and the basis is None.
        """
        if self.x.shape[1] <= len(self.x) or any(term.sloped for term in self.own_priors):
            return self.x, None
        basis, triangle = np.linalg.qr(self.x.T)
        return np.ascontiguousarray(triangle.T), basis

    @cached_property
    def hierarchies(self) -> dict[str, Hierarchy]:
        """For each linear predictor."""
        return {predictor: self._hierarchy(predictor) for predictor in self.family.rows}

    def _hierarchy(self, predictor: str) -> Hierarchy:
        designs: dict[tuple[str, ...], Floats] = {(): np.ones((self.raters, 1))}
        designs |= {t.by: self.columns[t.name].matrix for t in self.at(predictor, "shared")}
        ends = np.cumsum([0, *(matrix.shape[1] for matrix in designs.values())])
        blocks = dict(zip(designs, map(slice, ends, ends[1:]), strict=False))
        scale, terms = np.zeros((ends[-1] + 1, 2), np.intp), self.at(predictor, "shared", "rater")
        for term in terms:
            rows = blocks[term.by] if term.level == "shared" else -1
            scale[rows, 0 if term.sloped else 1] = self.priors.place[term.name]
        x = self.span[0] if any(term.sloped for term in terms) else self.x[:, :0]
        return Hierarchy(x, np.hstack(list(designs.values())), blocks, scale)


def columns_of(term: Term, inputs: Inputs) -> Columns | None:
    """A term's design for these inputs."""
    return Columns.of(term.design(inputs)) if term.design else None


def _none(term: Term, inputs: Inputs) -> Columns:
    return Columns(
        csr_array((len(inputs.items if term.level == "item" else inputs.ratings or ()), 0))
    )


def _require_memory(ratings: int, raters: int, width: int, labels: int) -> None:
    size = 8 * ratings * (2 * width + 4 * labels**2) + 400 * raters * width * labels
    job = f"MRCL on {ratings:,} ratings with {width - 1:,} features and {labels} labels"
    require_memory(size, job, "Use fewer features, such as their principal components.")
