"""Whether the items that the reference rated look like a random sample."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_raters.base.panels import indicators
from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Floats
from bayes_raters.data.items import Items
from bayes_raters.evaluation.reference.prediction_powered import Verdicts
from bayes_raters.evaluation.reference.score_intervals import FEWEST_GROUPS, Sampling

FALSE_ALARMS = 0.001
"""At most this share of random samples is called into doubt."""


def imbalance(verdicts: Verdicts, items: Items, sampling: Sampling) -> str | None:
    """In what the sampled items differ from the others of their level beyond chance, if at all."""
    values, raters = verdicts.values, verdicts.present.sum(axis=1, keepdims=True)
    together = ratio(values.sum(axis=1), raters)
    spread = ratio(np.square(values).sum(axis=(1, 2))[:, None], raters)
    aspects = {
        "the judges' ratings": np.c_[together, values.reshape(len(values), -1)],
        "how far the judges agree": spread - np.square(together).sum(axis=1, keepdims=True),
    }
    if items.group is not None and items.group.nunique() < FEWEST_GROUPS:
        aspects["their groups"] = pd.get_dummies(items.group).to_numpy(float)
    limit = -ndtri(FALSE_ALARMS / 2 / sum(columns.shape[1] for columns in aspects.values()))
    scores = {name: _z_scores(columns, sampling).max() for name, columns in aspects.items()}
    worst = max(scores, key=lambda name: scores[name])
    return worst if scores[worst] > limit else None


def _z_scores(columns: Floats, sampling: Sampling) -> Floats:
    """The size of a cluster-robust score test that being sampled is unrelated to each column."""
    share = (sampling.sample_size / sampling.items)[sampling.level]
    centred = (columns - sampling.means(columns)[sampling.level]).round(9)
    terms = (sampling.sampled - share)[:, None] * centred
    totals = indicators(sampling.unit, int(sampling.unit.max()) + 1).T @ terms
    # A sample that misses a rare value shows little variance, so it gets at least a simple one's.
    simple = (share * (1 - share)) @ np.square(centred)
    variance = np.maximum(np.square(totals).sum(axis=0), simple)
    return ratio(np.abs(totals.sum(axis=0)), np.sqrt(variance))
