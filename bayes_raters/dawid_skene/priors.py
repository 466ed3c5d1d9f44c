"""The default priors, and those that the user set. density.py puts them together."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_raters.base.workflow.distributions import Distribution
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError

SCALES = {
    "skill_scale": "Rayleigh(0.5)",
    "bias_scale": "Rayleigh(0.7)",
    "quirk_scale": "Rayleigh(0.3)",
    "shared_scale": "Rayleigh(0.5)",
    "anchor_scale": "Rayleigh(1)",
    "group_scale": "Rayleigh(1)",
    "team_scale": "Rayleigh(1)",
    "caseload_scale": "Rayleigh(1)",
    "covariate_scale": "Rayleigh(1)",
}
"""The priors of the standard deviation of each kind of random effect.

Like those of Chung and others (2013), they keep an estimate off zero but let it come close.
"""

HIERARCHICAL = SCALES | {
    "prevalence": "Dirichlet(1)",
    "mean_skill": "Normal(2, 1)",  # Its mean grows by log(classes − 1), to be 88% right.
    "seniority": "Normal(1, 1)",  # The extra skill of raters who are called in.
    "mean_lean": "Normal(0, 0.5)",
    "prior_weight": "Normal(1, 0.5)",  # On a classifier's log probabilities.
    "hardness": "Beta(0.5, 1.5)",  # Mostly near 0, but the ratings can take it anywhere.
}

CLASSIC = {"prevalence": "Dirichlet(3)", "confusion": "Dirichlet(8)"}
"""The classic model is sampled under the priors of the R package rater.

By default, that weight of a row of a confusion matrix is divided by `CLASSIC_ACCURACY`.
"""
CLASSIC_ACCURACY = 0.6

TOSS_UP = 0.9
"""Bounds the shared error: below a toss-up, and a tenfold rise in the odds of a mistake.

Without a bound, hard items of one class can stand in for another class.
"""
UNPOOLED = 2.0
"""The quirk scale when every item is anchored, at which raters' own counts speak for them."""

_DEFAULTS = {
    pooled: {name: Distribution.read(text) for name, text in defaults.items()}
    for pooled, defaults in ((True, HIERARCHICAL), (False, CLASSIC))
}


def supports(hierarchical: bool) -> dict[str, str]:
    """The parameters that have priors, with the kind of value that each is."""
    return {name: prior.support for name, prior in _DEFAULTS[hierarchical].items()}


def resolve(hierarchical: bool, given: Mapping[str, Any], classes: int) -> dict[str, Any]:
    """Every prior as a `Distribution`, or a scale as its fixed value, for this many classes."""
    priors: dict[str, Any] = dict(_DEFAULTS[hierarchical])
    if hierarchical:
        mean, spread = priors["mean_skill"].parameters
        priors["mean_skill"] = Distribution("Normal", (mean + np.log(classes - 1), spread))
    else:
        rows = priors["confusion"].arrays[0] * even_errors(classes, CLASSIC_ACCURACY)
        priors["confusion"] = Distribution("Dirichlet", (tuple(rows.ravel()),))
    for name, prior in given.items():
        priors[name] = prior = Distribution.read(prior) if isinstance(prior, str) else prior
        if isinstance(prior, Distribution):
            prior.require_size(name, {"prevalence": classes, "confusion": classes**2}.get(name, 1))
    if (lean := priors.get("mean_lean")) and lean != Distribution("Normal", (0, lean.typical)):
        raise InputError(
            f"The prior of mean_lean is {lean}, but its values sum to zero over the labels. "
            "Use Normal(0, sigma)."
        )
    return priors


def weights(prior: Distribution, *shape: int) -> Floats:
    """A Dirichlet prior's weights."""
    return np.resize(prior.arrays[0], shape)


def distances(classes: int, ordered: bool) -> Floats:
    """Class × label: how far wrong each answer is. A rater's skill acts in proportion."""
    steps = np.abs(np.subtract.outer(np.arange(classes), np.arange(classes)))
    return np.sqrt(steps if ordered else np.sign(steps))


def even_errors(classes: int, accuracy: float) -> Floats:
    """The confusion matrix of a rater with this accuracy and no favourite mistake."""
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))
