"""Intervals for one minus a ratio of observed to chance disagreement, over samples of items.

The variance is the delta method's, which is what resampling items approaches. Alone it fails
where it matters most: a study that happens to hold no disagreement, or no agreement on a rare
label, shows no variance at all. So, as Agresti and Coull do for a proportion, two imaginary
pairs of ratings join the real ones, and the interval is formed on Fisher's z scale.
"""

from dataclasses import dataclass

import numpy as np

from bayes_raters.common.arrays import Floats

LEVEL = 0.95
"""The confidence level of an interval, unless ``prob=`` gives another."""


@dataclass(frozen=True, eq=False)
class Disagreement:
    """Observed and chance disagreement, and how each item moves them.

    Attributes
    ----------
    observed_terms, chance_terms
        Each item's first-order effect on `observed` and `chance`. They sum to 0.
    label_terms
        The chance disagreement, to first order, of a study whose ratings are all this label.
    """

    observed: float
    chance: float
    observed_terms: Floats
    chance_terms: Floats
    label_terms: Floats


def interval(
    parts: Disagreement, steps: Floats, sizes: Floats, prob: float, floor: float | None = None
) -> tuple[float, float]:
    """Bounds for ``1 - observed / chance``, which cannot lie below `floor`.

    `sizes` is the number of raters of each item, and `steps` are as in `Distance.steps`. The
    default floor is that of a correlation.
    """
    from scipy.special import expit, logit, stdtrit

    sizes = sizes[sizes > 1]
    items, raters = len(sizes), float(1 / np.mean(1 / sizes))
    least = -np.inf if floor is None else floor
    if floor is None:
        floor = -1 / (raters - 1)
    observed, chance, weight = _imaginary_items(parts.label_terms, steps, raters)
    count = items + weight.sum()
    mean_observed = (items * parts.observed + weight @ observed) / count
    mean_chance = (items * parts.chance + weight @ chance) / count
    ratio = float(mean_observed / mean_chance)

    terms = items * (parts.observed_terms - ratio * parts.chance_terms)
    shift = parts.observed - ratio * parts.chance
    squares = terms @ terms + items * shift**2 + weight @ np.square(observed - ratio * chance)
    error = np.sqrt(squares / (count * (count - 1))) / mean_chance

    span = max(1 - floor, ratio * (1 + 1 / count))
    share = ratio / span
    reach = stdtrit(count - 1, (1 + prob) / 2) * error / (span * share * (1 - share))
    lower, upper = 1 - span * expit(logit(share) + np.array([reach, -reach]))
    estimate = 1 - parts.observed / parts.chance
    return min(max(lower, least), estimate), max(upper, estimate)


def _imaginary_items(
    label_terms: Floats, steps: Floats, raters: float
) -> tuple[Floats, Floats, Floats]:
    """The observed and chance disagreement of each imaginary item, and its weight.

    The weight of two ratings is shared by unanimous items, one for each label. That of two more is
    shared by split items: between neighbouring labels or, if all are equally far apart, all.
    """
    size = len(label_terms)
    if len(steps) > 1:
        observed, chance = steps / 2, (label_terms[1:] + label_terms[:-1]) / 2
    else:
        observed, chance = steps * (1 - 1 / min(size, raters)), label_terms.mean(keepdims=True)
    return (
        np.concatenate([np.zeros(size), observed * raters / (raters - 1)]),
        np.concatenate([label_terms, chance]),
        np.repeat([1 / size, 1 / len(observed)], [size, len(observed)]) * 2 / raters,
    )
