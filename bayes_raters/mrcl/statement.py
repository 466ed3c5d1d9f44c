"""MRCL stated plainly in PyMC: the reference that the solver and the sampler are tested against."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse as ps
import pytensor.tensor as pt

from bayes_raters.base.workflow.groups import LABEL_DIM
from bayes_raters.data.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.columns import Columns
from bayes_raters.mrcl.design import Design
from bayes_raters.mrcl.posterior import COLUMN_NAMES, SCORE_DIMS
from bayes_raters.mrcl.prior import Scale
from bayes_raters.mrcl.regression import Regression


def state_in_pymc(
    data: Ratings,
    regression: Regression,
    designs: list[Design],
    given: Mapping[Scale, float],
    centred: bool,
) -> pm.Model:
    """The model under a fit's own names. One-vs-all has a design, and scales, for each label."""
    design, link = designs[0], regression.link
    prior, label = design.prior(given), (LABEL_DIM,) if link.basis.size > 1 else ()
    attributes = design.covariates[:, 1 : 1 + design.attributes]
    questions = design.covariates[:, 1 + design.attributes :]

    def normal(name: str, mean: Any, kind: Scale, *dims: str) -> Any:
        if centred:
            return pm.Normal(name, mean, scale[kind], dims=dims)
        return pm.Deterministic(
            name, mean + scale[kind] * pm.Normal(f"{name}_z", dims=dims), dims=dims
        )

    def by_rater(names: tuple[str, str, str], scales: tuple[Scale, ...], *dims: str) -> Any:
        """The mean, shifted by each rater's attributes and question, with their own deviation."""
        (mean, shifts, own), (of_mean, of_attribute, of_question, of_rater) = names, scales
        expected = normal(mean, 0, of_mean, *dims)
        if design.attributes:
            expected += pt.tensordot(
                attributes, normal(shifts, 0, of_attribute, "attribute", *dims), 1
            )
        if design.questions:
            effects = normal(f"question_{own}", 0, of_question, "question", *dims)
            expected += pt.tensordot(questions, effects, 1)
        return normal(own, expected, of_rater, "rater", *dims)[design.rater]

    with pm.Model(coords=_coords(data, regression, design)) as model:
        scale = {
            kind: pm.HalfNormal(kind.variable, prior.value[kind], dims=label if designs[1:] else ())
            if prior.learned[kind]
            else prior.value[kind]
            for kind in design.scales
        }
        score = by_rater(
            ("mean_intercept", "attribute_intercepts", "intercepts"),
            (
                Scale.MEAN_INTERCEPT,
                Scale.ATTRIBUTE_INTERCEPT,
                Scale.MEAN_INTERCEPT,
                Scale.INTERCEPT,
            ),
            *label,
        )
        if design.x.shape[1]:
            weights = by_rater(
                ("mean_weights", "attribute_weights", "weights"),
                (Scale.MEAN, Scale.ATTRIBUTE, Scale.QUESTION, Scale.RATER),
                "feature",
                *label,
            )
            x = design.x[design.item]
            score += ((x[..., None] if label else x) * weights).sum(axis=1)
        for kind, columns in design.columns.items():
            name = COLUMN_NAMES[kind]
            effects = normal(name, 0, kind, *SCORE_DIMS[name], *label)
            score += (effects if kind is Scale.ITEM else _times(columns, effects))[design.item]
        spacing = None
        if design.likelihood.channels > design.likelihood.scores:
            spacing = by_rater(
                ("mean_spacing", "attribute_spacing", "spacing"),
                (Scale.MEAN_SPACING, Scale.ATTRIBUTE_INTERCEPT, Scale.MEAN_SPACING, Scale.SPACING),
                "inner_label",
            )

        dims: tuple[str, ...]
        observed = np.stack([each.label for each in designs], axis=-1)
        if designs[1:]:
            rating, dims = pm.Bernoulli.dist(logit_p=score), ("rating", LABEL_DIM)
        else:
            rating = pm.Categorical.dist(logit_p=design.likelihood.pymc_logits(score, spacing))
            observed, dims = observed[:, 0], ("rating",)
        if (design.weight == 1).all():
            model.register_rv(rating, "ratings", observed=observed, dims=dims)
        else:
            pm.Potential("ratings", pt.dot(design.weight, pm.logp(rating, observed)).sum())
    return model


def _times(columns: Columns, weights: Any) -> Any:
    if columns.topics is not None:
        weights = weights - pt.dot(columns.topics, pt.dot(columns.topics.T, weights))
    if columns.dense:
        return pt.dot(columns.matrix, weights)
    from scipy.sparse import csr_matrix

    matrix = ps.as_sparse_variable(csr_matrix(columns.matrix))
    scores = ps.structured_dot(matrix, weights.reshape((columns.count, -1)))
    return scores if weights.ndim == 2 else scores[:, 0]


def _coords(data: Ratings, regression: Regression, design: Design) -> dict[str, Any]:
    """A fit's coordinates. Related questions repeat raters and columns, which are then numbered."""
    coords: dict[str, Any] = regression.coords(data) | {"rating": range(len(design.label))}
    coords[LABEL_DIM] = coords.pop("label")
    if design.questions:
        if "main" in data.related:
            raise InputError("A related question is called 'main'. Give it another name.")
        sizes = {SCORE_DIMS[COLUMN_NAMES[kind]][0]: c.count for kind, c in design.columns.items()}
        coords |= {dim: range(size) for dim, size in sizes.items()}
        coords |= {"rater": range(len(design.covariates)), "question": ["main", *data.related]}
    return {dim: list(values) for dim, values in coords.items() if len(values)}
