"""A sampled fit, rating by rating: the log likelihood for ArviZ, and replicated labels."""

from collections.abc import Iterator

import numpy as np

from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.simulate import draw_labels
from bayes_raters.mrcl.panel import Panel, Scored, shifted

_BLOCK = 200_000


def item_log_likelihood(
    panel: Panel, items: Scored, own: tuple[Floats, Floats] | None,
    item: Ints, rater: Ints, label: Ints,
) -> Floats:  # fmt: skip
    """Draw × item: the log probability of each item's ratings, its own effect integrated out.

    An item's effect is learned from its ratings alone, so leaving the item out given the effect
    would defeat importance sampling. `items` are scored without their `own` effects, which are
    given with their scale. The integral is taken over a normal fitted to each effect's posterior.
    """
    order = np.argsort(item, kind="stable")
    item, rater, label = item[order], rater[order], label[order]
    first, scores = np.flatnonzero(np.diff(item, prepend=-1)), panel.link.scores
    counts, ratings = np.diff(first, append=len(item)), np.arange(len(item))

    def item_means() -> Iterator[tuple[Floats, Floats]]:
        for eta in _each_draw(panel, items, item, rater):
            yield eta, np.add.reduceat(eta[:scores], first, axis=1) / counts

    def log_likelihood(eta: Floats, shift: Floats) -> Floats:
        p = shifted(panel.link, eta, shift[..., item])[label, :, ratings]
        return np.add.reduceat(np.log(p + 1e-300), first).T

    if own is None:
        still = np.zeros((scores, 1, len(first)))
        return np.array([log_likelihood(eta, still)[0] for eta, _ in item_means()])

    # `kept` is the share of an effect's prior variance that is left once its ratings are seen.
    effects, item_scale = own
    totals = np.array([mean for _, mean in item_means()]) + effects.mT
    others = totals - effects.mT
    variance = np.mean(item_scale**2, axis=0)[:, None]
    kept = (effects.var(axis=0).T / variance).clip(1e-6, 1).mean(axis=0)
    kept = np.minimum(kept, (totals.var(axis=0) / variance).clip(1e-6, 1).mean(axis=0))
    points, mass = _nodes(scores)
    z = points.T[..., None]
    result = np.empty((len(effects), len(first)))
    for draw, (eta, mean) in enumerate(item_means()):
        scale = item_scale[draw][:, None]
        growth = scale**2 / variance
        pull = growth / (kept + growth * (1 - kept))
        centre = pull * (effects.mean(axis=0).T - (1 - kept) * (mean - others.mean(axis=0)))
        width = 1.1 * np.sqrt(pull * kept * variance)
        effect = centre[:, None] + width[:, None] * z
        ratio = (z**2 - (effect / scale[:, None]) ** 2) / 2 + np.log(width / scale)[:, None]
        terms = log_likelihood(eta, effect) + ratio.sum(axis=0)
        top = terms.max(axis=0)
        result[draw] = top + np.log(mass @ np.exp(terms - top))
    return result


def _nodes(scores: int) -> tuple[Floats, Floats]:
    """Standard normal points, node × score, and their masses: Gauss's rule, or Sobol's points."""
    if scores > 2:
        from scipy.stats import qmc

        half = qmc.MultivariateNormalQMC(np.zeros(scores), rng=0).random(32)
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / 32)).T
        return np.vstack([half, -half]), np.full(64, 1 / 64)
    points, mass = np.polynomial.hermite_e.hermegauss(11 if scores == 1 else 6)
    grid = np.array(list(np.ndindex((len(points),) * scores)))
    return points[grid], (mass / mass.sum())[grid].prod(axis=1)


def replicate(
    panel: Panel, items: Scored, item: Ints, rater: Ints, rng: np.random.Generator
) -> np.ndarray:
    """Draw × rating: the position of a label simulated from each draw."""
    predictors = _each_draw(panel, items, item, rater)
    return np.array(
        [draw_labels(panel.link.probabilities(eta), rng) for eta in predictors], np.int8
    )


def _each_draw(panel: Panel, items: Scored, item: Ints, rater: Ints) -> Iterator[Floats]:
    """Channel × rating predictors, computed a few draws at a time."""
    step = 1 + 10 * _BLOCK // (len(item) * panel.link.channels)
    for start in range(0, len(panel.weights), step):
        yield from panel.rating_predictors(slice(start, start + step), items, item, rater).swapaxes(
            0, 1
        )
