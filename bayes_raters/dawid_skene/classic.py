"""The 1979 estimate: maximum likelihood by EM, starting from the vote."""

import warnings

import numpy as np

from bayes_raters.base.diagnostics import ConvergenceWarning
from bayes_raters.data.arrays import Floats
from bayes_raters.dawid_skene.equations import Parameters
from bayes_raters.dawid_skene.patterns import Patterns, normalise

FLOOR = 1e-10
"""Added to every count, so that an answer never seen before is still possible."""
MAX_STEPS = 10_000
TOLERANCE = 1e-8
"""EM stops when a step gains less than this share of the log likelihood."""


def maximum_likelihood(patterns: Patterns, prior_answers: Floats) -> Parameters:
    """The best of the maxima that EM reaches. A rater with no ratings gets the others' mean."""
    found = [_climb(patterns, prior_answers, *start) for start in patterns.starts(prior_answers)]
    _, prevalence, confusion = max(found, key=lambda result: result[0])
    seen = patterns.raters_of() | prior_answers.any(axis=(1, 2))
    confusion[~seen] = confusion[seen].mean(axis=0)
    return Parameters(prevalence, confusion)


def _climb(
    patterns: Patterns, prior_answers: Floats, items: Floats, answers: Floats
) -> tuple[float, Floats, Floats]:
    previous, has_prior = -np.inf, prior_answers.any()
    # Any matrix with the right label frequencies fits a rater whom nothing checks, and EM would
    # drift to one that overturns some ratings. Theirs stand as they are.
    checked = patterns.raters_of(patterns.sizes > 1) | prior_answers.any(axis=(1, 2))
    for _ in range(MAX_STEPS):
        counts = answers + prior_answers
        counts[~checked] = np.eye(patterns.classes)
        prevalence, confusion = normalise(items + FLOOR), normalise(counts + FLOOR)
        proba, each = patterns.infer(prevalence, confusion)
        value = np.einsum("p,p", patterns.weight, each)
        if has_prior:
            value += np.sum(prior_answers * np.log(confusion))
        if value - previous <= TOLERANCE * max(-value, 1):
            break
        previous, (items, answers) = value, patterns.tally(proba)
    else:
        warnings.warn(
            f"EM had not settled after {MAX_STEPS:,} steps. Use the default DawidSkene().",
            ConvergenceWarning,
            stacklevel=2,
        )
    return value, prevalence, confusion
