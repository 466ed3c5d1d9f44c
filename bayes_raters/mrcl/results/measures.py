"""What many-facet Rasch measurement reports, and drift. Every function takes and returns draws."""

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.design.drift import waves
from bayes_raters.mrcl.results.panel import Panel, Scored
from bayes_raters.mrcl.terms import BIAS, GAIN


def item_scores(panel: Panel, items: Scored) -> Floats:
    """Draw × item (× label): the score of a `panel` of one rater, whose gain is left out."""
    eta = panel.predictors(items)[:, :, 0]
    scores = eta[: panel.family.scores].transpose(1, 2, 0)
    return panel.family.reported(scores + panel.biases if BIAS in panel.family.rows else scores)


def thresholds(panel: Panel, average: Panel) -> Floats:
    """Draw × rater × cut: the item score at which a rater is as likely to be above it as below."""
    rows = panel.family.rows
    widths = np.exp(panel.intercepts[..., rows.get("spacing", slice(0))])
    cuts = np.concatenate([0 * panel.biases, widths.cumsum(axis=2)], axis=2)
    gain = panel.intercepts[..., rows[GAIN]] if GAIN in rows else 0
    return average.biases + (cuts - cuts.mean(axis=2, keepdims=True) - panel.biases) / (1 + gain)


def reliability(values: Floats) -> Floats:
    """The share of the variance between units that their estimates capture, for each draw."""
    values = values - values.mean(axis=1, keepdims=True)
    missed, total = (
        np.square(v).reshape(len(v), -1).mean(axis=1)
        for v in (values - values.mean(axis=0), values)
    )
    return (1 - missed / (total + 1e-300)).clip(0)


def change(drift: Floats) -> Floats:
    """Draw × rater (× label): a drift term's mean in a rater's later half, less their earlier."""
    earlier, later = waves((np.arange(100) + 0.5) / 100).reshape(2, 50, -1).mean(axis=1)
    return np.tensordot(drift, later - earlier, (2, 0))
