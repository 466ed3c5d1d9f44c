"""How the anchored items were chosen, which decides how they may enter the likelihood.

- By their ratings, as doubtful or flagged items are. The classes are then missing at random, and
  the full likelihood corrects verification bias.
- At random. Their ratings may then count one by one, which no model of shared errors can limit.
- By their class, as confirmed cases and balanced tests are. That holds too, but they need class
  shares of their own, or they would drag the other items' along.

Each treatment does harm in another's case, so the data decide between them.
"""

import numpy as np
from scipy.special import xlogy

from bayes_raters.common.arrays import Floats, Ints

DOUBT = 2.0 ** np.arange(-7, 0)
"""The quantiles of confidence at which items are split, most finely among the doubtful."""
MARGIN = 3.0
"""The lead in log likelihood that counts as evidence."""


def chosen_by(known: Ints, proba: Floats, votes: Floats) -> str:
    """What best explains which items are anchored, by AIC: "class", "ratings" or "chance".

    `known` is each item's anchor or -1, and `proba` comes from a fit that saw no anchor.
    """
    anchored, classes = known >= 0, proba.shape[1]
    counts = np.bincount(known[anchored], minlength=classes)
    chance = counts / np.maximum(proba.sum(axis=0), counts + 1)
    by_class = xlogy(counts, chance).sum() + np.log1p(-proba[~anchored] @ chance).sum() - classes

    sure = proba.max(axis=1).round(6)
    band = np.searchsorted(np.quantile(sure, DOUBT), sure)
    leaders = votes == votes.max(axis=1, keepdims=True)
    leader = np.where(leaders.sum(axis=1) > 1, classes, votes.argmax(axis=1))
    rivals = []
    for stratum in (0 * band, band, leader, band * (classes + 1) + leader):
        sizes, hits = np.bincount(stratum), np.bincount(stratum, anchored)
        cells = np.array([hits, sizes - hits])[:, sizes > 0]
        rivals.append(xlogy(cells, cells / cells.sum(axis=0)).sum() - cells.shape[1])
    if by_class > max(rivals) + MARGIN:
        return "class"
    return "ratings" if max(rivals) > rivals[0] + MARGIN else "chance"
