"""The terms of equations.py as a PyMC model, and the way back from its draws."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.sparse as ps
import pytensor.tensor as pt
from scipy.sparse import csr_matrix

from bayes_raters.base.workflow.bayesian import ForeignDraws
from bayes_raters.base.workflow.groups import LABEL_DIM, Draws
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.mrcl.design.coefficients import report
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.design.regression import Regression
from bayes_raters.mrcl.results.panel import rating_predictors
from bayes_raters.mrcl.terms import GAIN, SCORE, Term


def state_in_pymc(
    design: Design,
    coords: Mapping[str, pd.Index],
    centred: bool = False,
    extra: Callable[[pm.Model], Any] | None = None,
) -> pm.Model:
    """The model under a fit's own names."""
    family, priors = design.family, design.priors
    last = {
        n: tuple(LABEL_DIM if d == "label" else d for d in own) for n, own in family.dims.items()
    }
    with pm.Model(coords=_coords(design, coords)) as model:
        item = pm.Data("item_index", design.item, dims="rating")
        rater = pm.Data("rater_index", design.rater, dims="rating")
        x = pm.Data("features", design.x, dims=("item", "feature"))[item] if design.x.size else None
        named = zip(priors.names, priors.values * priors.units, strict=True)
        scales = [priors.scales[n].in_pymc(n) if n in priors.scales else v for n, v in named]

        def coefficients(term: Term, mean: Any) -> Any:
            dims, scale = term.dims + last[term.predictor], scales[priors.place[term.name]]
            if term.name in priors.own:
                shape = tuple(len(model.coords[dim]) for dim in dims)
                return priors.own[term.name].in_pymc(term.name, shape, dims=dims)
            if centred:
                values = pm.Normal(term.name, mean, scale, dims=dims)
                return mean + design.balanced(values - mean) if term.name == GAIN else values
            z = pm.Normal(f"{term.name}_z", dims=dims)
            z = design.balanced(z) if term.name == GAIN else z
            return pm.Deterministic(term.name, mean + scale * z, dims=dims)

        inherited: dict[tuple[str, bool], Any] = {}
        eta = dict.fromkeys(family.rows, 0)
        for term in sorted(design.terms, key=lambda term: term.level != "shared"):
            key = term.predictor, term.sloped
            if term.level == "shared":
                inherited[key] = inherited.get(key, 0) + _times(design, term, coefficients(term, 0))
            elif term.level == "rater":
                own = coefficients(term, inherited.get(key, 0))[rater]
                if term.sloped:
                    own = (pt.shape_padright(x, own.ndim - 2) * own).sum(axis=1)
                eta[term.predictor] += own
            else:
                added = _times(design, term, coefficients(term, 0))
                eta[term.predictor] += added[item] if term.level == "item" else added
        if extra is not None:
            eta[SCORE] += _users_term(extra(model), eta[SCORE])
        dims = ("rating", *last[SCORE])
        eta[SCORE] = pm.Deterministic(SCORE, eta[SCORE], dims=dims)

        rating, observed = family.in_pymc(design.y, **eta)
        dims = dims[: observed.ndim]
        observed = pm.Data("labels", observed, dims=dims)
        if (design.weight == 1).all():
            model.register_rv(rating, "ratings", observed=observed, dims=dims)
        else:
            pm.Potential("ratings", pt.dot(design.weight, pm.logp(rating, observed)).sum())
    return model


def _users_term(term: Any, score: Any) -> Any:
    if getattr(term, "ndim", None) != score.ndim:
        each = "rating and label" if score.ndim > 1 else "rating"
        raise InputError(f"extra must return a value for each {each}, to add to the score.")
    return term


def _times(design: Design, term: Term, values: Any) -> Any:
    """A term's design times its coefficients."""
    columns = design.columns[term.name]
    if term.per_item or (term.level == "shared" and not term.by):
        return values
    rest = [values.shape[axis] for axis in range(len(term.by), values.ndim)]
    flat = values.reshape((columns.count, -1))
    if columns.topics is not None:
        flat = flat - pt.dot(columns.topics, pt.dot(columns.topics.T, flat))
    if columns.dense:
        return pt.dot(columns.matrix, flat).reshape((-1, *rest))
    return ps.structured_dot(ps.as_sparse_variable(csr_matrix(columns.matrix)), flat).reshape(
        (-1, *rest)
    )


def _coords(design: Design, named: Mapping[str, pd.Index]) -> dict[str, Any]:
    """A fit's coordinates. Related questions repeat raters and columns, which are then numbered."""
    if named["question"].has_duplicates:
        raise InputError("A related question is called 'main'. Give it another name.")
    sizes = {"rating": len(design.item), "item": len(design.x), "rater": design.raters}
    for term in (term for term in design.terms if term.by and term.level != "rater"):
        sizes.update(zip(term.by[1:], design.shapes[term.name][1:], strict=True))
        rest = np.prod(design.shapes[term.name][1:], dtype=int)
        sizes.setdefault(term.by[0], design.columns[term.name].count // rest)
    coords = {**named, **{d: range(n) for d, n in sizes.items() if len(named.get(d, ())) != n}}
    return {LABEL_DIM if d == "label" else d: list(ids) for d, ids in coords.items() if len(ids)}


def read_draws(
    design: Design, regression: Regression, foreign: ForeignDraws
) -> tuple[Draws, Floats]:
    """The draws as a fit reports them, and what their score has beyond the model's own terms."""
    family, totals = design.family, {}
    for term in design.terms:
        values = family.in_rows(foreign[term.name], term.predictor)
        totals[term.name] = values.reshape(len(values), -1, *values.shape[1 + len(term.by) :])
    if GAIN in totals:  # The centred model's variable still has the mean that its use leaves out.
        shared = design.at(GAIN, "shared")
        mean = sum(design.columns[term.name].matrix @ totals[term.name] for term in shared)
        totals[GAIN] = mean + design.balanced((totals[GAIN] - mean).mT).mT
    named = report(design, totals) | {name: foreign[name] for name in design.priors.scales}
    score = family.in_rows(foreign[SCORE][:, : len(regression.data)])
    ours = rating_predictors(regression.rated(), named)[: family.scores].transpose(1, 2, 0)
    return named, family.reported(score - ours)
