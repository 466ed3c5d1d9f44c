"""Items' scores given their ratings, integrated over a grid, for a mode with no features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.results.panel import Panel, Scored


@dataclass(frozen=True, eq=False)
class ScoreGrid:
    """The `posterior` of each rated item's score at the `points`.

    `chance` is (label, rater) × point, and `cell` is each rating's row of it.
    """

    points: Scored
    posterior: Floats
    chance: Floats
    cell: Ints

    @classmethod
    def of(cls, panels: list[Panel], prior: Scored, ratings: Ratings, weight: Floats) -> ScoreGrid:
        """For ratings with this `weight` each, whose raters have their places in the `panels`."""
        mean, sd = prior.mean[0], prior.sd[0]
        grid = np.linspace((mean - 4.5 * sd).min(), (mean + 4.5 * sd).max(), 161)
        points = Scored(np.empty((len(grid), 0)), grid[None, :, None], np.zeros((1, len(grid), 1)))
        chance = np.concatenate([panel.expect(points, lambda p: p) for panel in panels], axis=1)
        cell = ratings.label * chance.shape[1] + ratings.rater
        chance = chance.reshape(-1, len(grid)) + 1e-300
        answers = csr_array((weight, (ratings.rated_row, cell)), (len(mean), len(chance)))
        logs = answers @ np.log(chance) - ((grid - mean) / sd) ** 2 / 2
        return cls(points, softmax(logs, axis=1), chance, cell)
