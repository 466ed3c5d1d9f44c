"""A regression's coefficients as they are solved for, and as a fit reports them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.terms import GAIN, Term


class Grid(NamedTuple):
    """A `Hierarchy`'s coefficients: draw × (covariate or rater) (× feature) × predictor's row."""

    shared_slopes: np.ndarray
    shared_intercepts: np.ndarray
    rater_slopes: np.ndarray
    rater_intercepts: np.ndarray


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Deviations from the level above, with a first axis of draws.

    Attributes
    ----------
    scales
        The standard deviations of `Priors`.
    grids, columns
        By linear predictor, the shared and rater levels. By term, the other two.
    """

    design: Design
    scales: Floats
    grids: Mapping[str, Grid]
    columns: Mapping[str, np.ndarray]

    @classmethod
    def zeros(cls, design: Design, draws: int) -> Coefficients:
        """To be filled in, term by term."""
        grids, columns = {}, {}
        for predictor, (x, covariates, *_) in design.hierarchies.items():
            width = len(np.r_[design.family.rows[predictor]])
            shapes = [(n, *slopes) for n in covariates.shape[::-1] for slopes in (x.shape[1:], ())]
            grids[predictor] = Grid(*(np.zeros((draws, *shape, width)) for shape in shapes))
            for term in design.at(predictor, "item", "rating"):
                columns[term.name] = np.zeros((draws, design.columns[term.name].count, width))
        return cls(design, np.tile(design.priors.values, (draws, 1)), grids, columns)

    @classmethod
    def from_prior(cls, design: Design, draws: int, rng: np.random.Generator) -> Coefficients:
        """Independent draws: first the scales, then the coefficients given those."""
        drawn, priors = cls.zeros(design, draws), design.priors
        for place, prior in zip(priors.learned, priors.scales.values(), strict=True):
            drawn.scales[:, place] = prior.draw((draws,), rng) / priors.units[place]
        for term in design.terms:
            values = drawn[term]
            if term.name in priors.own:
                unit = design.family.unit_of(term.predictor)
                values.flat = priors.own[term.name].draw((draws, values[0].size), rng) / unit
            else:
                values.T[:] = drawn.scale_of(term) * rng.standard_normal(values.T.shape)
        return drawn.balanced()

    def balanced(self) -> Coefficients:
        """These coefficients, once the gains' mean has been taken out of them."""
        for term in self.design.at(GAIN, "rater"):
            self[term][..., 0] = self.design.balanced(self[term][..., 0])
        return self

    def __getitem__(self, term: Term) -> np.ndarray:
        """A view of a term's coefficients: draw × column (× feature) × predictor's row."""
        if term.name in self.columns:
            return self.columns[term.name]
        values = self.grids[term.predictor][2 * (term.level == "rater") + (not term.sloped)]
        return values[:, self.design.hierarchies[term.predictor].blocks.get(term.by, slice(None))]

    def scale_of(self, term: Term) -> Floats:
        """The standard deviation of a term's coefficients in each draw."""
        return self.scales[:, self.design.priors.place[term.name]]

    def totals(self, rng: np.random.Generator | None = None) -> dict[str, np.ndarray]:
        """By term, on the real features, and with what raters inherit. `rng` is as in `embed`."""
        design = self.design
        totals: dict[str, np.ndarray] = {}
        for term in sorted(design.terms, key=lambda term: term.level == "rater"):
            values = self[term]
            if term.sloped and (basis := design.span[1]) is not None:
                values = embed(values, basis, self.scale_of(term)[:, None, None, None], rng)
            for parent in (other for other in design.terms if other.parent_of(term)):
                shared = totals[parent.name].astype(values.dtype)
                if parent.by:
                    covariates = design.columns[parent.name].matrix.astype(values.dtype)
                    shared = covariates @ shared.reshape(*shared.shape[:2], -1)
                values = values + shared.reshape(len(values), -1, *values.shape[2:])
            totals[term.name] = values
        return totals

    def named(self, rng: np.random.Generator | None = None) -> dict[str, np.ndarray]:
        """The main question's coefficients and the learned scales, as a fit reports them."""
        priors = self.design.priors
        scales = dict(
            zip(priors.scales, (self.scales * priors.units).T[priors.learned], strict=True)
        )
        return report(self.design, self.totals(rng)) | scales


def report(design: Design, totals: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The main question's part of `Coefficients.totals`, along each term's own dimensions."""
    named = {}
    for term in (term for term in design.terms if term.by != ("question",)):
        shape = design.shapes[term.name]
        values = totals[term.name][:, : prod(shape)]
        for other in design.at(term.predictor, "shared") if not term.by else ():
            if (other.by, other.sloped, other.level) == (("question",), term.sloped, term.level):
                values = values + totals[other.name][:, :1]
        if term.level != "rater" and (contrasts := design.columns[term.name].contrasts) is not None:
            values = np.einsum("ab,tb...->ta...", contrasts, values, optimize=True)
        values = values.reshape(len(values), *shape, *values.shape[2:])
        named[term.name] = design.family.reported(values, term.predictor)
    return named


def given_scales(design: Design) -> dict[str, float]:
    """The scales that are fixed, which a posterior leaves out since ArviZ cannot summarise them."""
    names = {term.scale for term in design.terms} - design.priors.scales.keys()
    values = zip(
        design.priors.names, (design.priors.values * design.priors.units).tolist(), strict=True
    )
    return {name: value for name, value in values if name in names}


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
