"""The 1979 estimate: maximum likelihood by EM, starting from the vote."""

import warnings

import numpy as np

from bayes_raters.base.nuts.diagnostics import ConvergenceWarning
from bayes_raters.common.arrays import Bools, Floats
from bayes_raters.dawid_skene.equations import independent, infer
from bayes_raters.dawid_skene.inputs.patterns import Patterns, normalise, starts, tally

FLOOR = 1e-10
"""Added to every count, so that an answer never seen before is still possible."""
MAX_STEPS = 10_000
TOLERANCE = 1e-8
"""EM stops when a step gains less than this share of the log likelihood."""


def maximum_likelihood(
    patterns: Patterns, prior_answers: Floats, checked: Bools
) -> dict[str, Floats]:
    """The best of the maxima that EM reaches. A rater with no ratings gets the others' mean.

    Any matrix with the right label frequencies fits a rater who is not `checked`, and EM would
    drift to one that overturns some ratings. Theirs stand as they are.
    """
    trusted = np.flatnonzero(~checked)
    found = [_climb(patterns, prior_answers, trusted, p) for p in starts(patterns, prior_answers)]
    _, prevalence, table = max(found, key=lambda result: result[0])
    confusion = table[:, :-1].transpose(1, 2, 0).copy()
    seen = checked | patterns.answers.sum(axis=0).reshape(len(table), -1).any(axis=0)[:-1]
    confusion[~seen] = confusion[seen].mean(axis=0)
    return {"prevalence": prevalence, "confusion": confusion}


def _climb(
    patterns: Patterns, prior_answers: Floats, trusted: np.ndarray, proba: Floats
) -> tuple[float, Floats, Floats]:
    previous = -np.inf
    for _ in range(MAX_STEPS):
        counts = tally(patterns, proba) + prior_answers
        counts[:, trusted] = np.eye(len(proba))[:, None]
        prevalence, table = normalise(proba @ patterns.count + FLOOR), normalise(counts + FLOOR)
        logs = np.log(table)
        proba, each, _, _ = infer(patterns, np.log(prevalence)[:, None], independent(logs))
        value = float(patterns.count @ each + np.vdot(prior_answers, logs))
        if value - previous <= TOLERANCE * max(-value, 1):
            break
        previous = value
    else:
        warnings.warn(
            f"EM had not settled after {MAX_STEPS:,} steps. Use the default DawidSkene().",
            ConvergenceWarning,
            stacklevel=2,
        )
    return value, prevalence, table
