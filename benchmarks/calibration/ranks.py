"""Simulation-based calibration (Talts et al., 2018), for any model.

Draw parameters from the prior, simulate data from them, and sample the posterior. If the sampler
is right, each true value is as likely to take any rank among the draws as any other.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

KEPT = 99
"""Draws kept of each run, so that ranks run from 0 to 99 and 90 of them lie in a 90% interval."""


def rank(truth, draws):
    """The rank of each true value among `KEPT` evenly thinned draws (the first axis)."""
    draws = np.asarray(draws)
    if len(draws) < KEPT:
        raise ValueError(f"Ranks need at least {KEPT} draws, not {len(draws)}.")
    thinned = draws[np.linspace(0, len(draws) - 1, KEPT).round().astype(int)]
    return (thinned < truth).sum(axis=0)


def uniformity(ranks):
    """The p-value of independent ranks under uniformity.

    This is Neyman's smooth test on four Legendre polynomials. A shifted, narrow or wide posterior
    bends the histogram smoothly, so it needs far fewer runs than a chi-squared test on bins.
    """
    grid = np.linspace(-1, 1, KEPT + 1)
    basis = np.linalg.qr(np.polynomial.legendre.legvander(grid, 4))[0][:, 1:] * np.sqrt(KEPT + 1)
    statistic = (basis[np.asarray(ranks)].sum(axis=0) ** 2).sum() / len(ranks)
    return stats.chi2.sf(statistic, 4)


def coverage(ranks):
    """The share of true values inside the central 90% interval."""
    ranks = np.asarray(ranks)
    return np.mean((ranks >= 5) & (ranks <= KEPT - 5))


@dataclass(frozen=True)
class Calibration:
    """Ranks by quantity, each an array of run × entry."""

    ranks: dict[str, np.ndarray]

    def p_values(self):
        """Each quantity's smallest p-value, times its number of entries (Bonferroni)."""
        return {
            name: min(1.0, ranks.shape[1] * min(uniformity(entry) for entry in ranks.T))
            for name, ranks in self.ranks.items()
        }

    @property
    def p_value(self):
        """One p-value for the claim that every rank is uniform."""
        return min(1.0, len(self.ranks) * min(self.p_values().values()))

    @property
    def coverage(self):
        """The coverage of 90% intervals, averaged over the quantities."""
        return float(np.mean([coverage(ranks) for ranks in self.ranks.values()]))

    def rows(self, **labels):
        """A record per quantity, for `benchmarks.common.show`."""
        return [
            labels | {"quantity": name, "uniformity p": p, "coverage": coverage(self.ranks[name])}
            for name, p in self.p_values().items()
        ]


def calibrate(run, runs, random_seed=0):
    """Call ``run(rng)`` many times and rank what it returns.

    `run` draws from the prior, simulates and samples. It returns ``{name: (truth, draws)}``, where
    `draws` has the shape of `truth` after a first axis of draws.
    """
    results = [
        {name: rank(*pair).ravel() for name, pair in run(rng).items()}
        for rng in np.random.default_rng(random_seed).spawn(runs)
    ]
    return Calibration({name: np.stack([r[name] for r in results]) for name in results[0]})
