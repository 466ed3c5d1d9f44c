"""MRCL as a competent user would write it in PyMC, scikit-learn or Bambi."""

import numpy as np
from scipy import sparse


def features(data):
    x = data.item_table.table.to_numpy()
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)


def pymc_model(data, item_effect):
    """Non-centred throughout, with the package's priors and without its curves."""
    import pymc as pm
    import pytensor.tensor as pt

    x, raters, classes = features(data), len(data.raters), len(data.labels)
    items, width = x.shape
    each = (classes,) if classes > 2 and not data.ordered else ()

    def effect(name, scale, *shape):
        scale = pm.HalfNormal(f"{name}_scale", scale)
        return scale * pm.Normal(f"{name}_z", shape=shape)

    with pm.Model() as model:
        mean = pm.Deterministic("mean_weights", effect("mean", 3 / width**0.5, width, *each))
        weights = pm.Deterministic(
            "weights", mean + effect("rater", width**-0.5, raters, width, *each)
        )
        intercepts = pm.Normal("mean_intercept", 0, 2.5, shape=each) + effect(
            "intercept", 1, raters, *each
        )
        rows = x[data.item][..., None] if each else x[data.item]
        score = pm.Deterministic("intercepts", intercepts)[data.rater] + (
            rows * weights[data.rater]
        ).sum(1)
        if item_effect:
            score += pm.Deterministic("item_effects", effect("item", 1.5, items, *each))[data.item]
        if each:
            pm.Categorical("ratings", logit_p=score, observed=data.label)
        elif classes == 2:
            pm.Bernoulli("ratings", logit_p=score, observed=data.label)
        else:
            spacing = pm.Normal("mean_spacing", shape=classes - 2) + effect(
                "spacing", 0.5, raters, classes - 2
            )
            cuts = pt.concatenate([pt.zeros((raters, 1)), pt.exp(spacing).cumsum(axis=1)], axis=1)
            cuts = (cuts - cuts.mean(axis=1, keepdims=True))[data.rater]
            pm.OrderedLogistic("ratings", score, cuts, compute_p=False, observed=data.label)
    return model


def expanded_design(data, mean_scale, rater_scale, intercept_scale, mean_intercept_scale=2.5):
    """The sparse design on which a ridge logistic with a unit penalty is MRCL's mode."""
    x = features(data)[data.item]
    (ratings, width), raters = x.shape, len(data.raters)
    columns = (data.rater[:, None] * width + np.arange(width)).ravel()
    starts = np.arange(ratings + 1)
    own = sparse.csr_array((x.ravel(), columns, width * starts), (ratings, raters * width))
    indicators = sparse.csr_array((np.ones(ratings), data.rater, starts), (ratings, raters))
    shared = np.column_stack([mean_scale * x, np.full(ratings, mean_intercept_scale)])
    blocks = [sparse.csr_array(shared), rater_scale * own, intercept_scale * indicators]
    design = sparse.hstack(blocks, format="csr")
    design.indices, design.indptr = design.indices.astype(np.int32), design.indptr.astype(np.int32)
    return design


def ridge_objective(design, label, coefficients):
    margin = (2 * label - 1) * (design @ coefficients)
    return np.logaddexp(0, -margin).sum() + coefficients @ coefficients / 2
