"""The interval for prevalence that goes with a point fit.

Hard items, habits and prevalence trade off along a curved ridge, so a normal approximation at the
mode is both too narrow and off centre. A short run of NUTS is used wherever it takes seconds.
"""

from itertools import product

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, logit, ndtri

from bayes_raters.base.fit import TAILS
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.data.arrays import Floats
from bayes_raters.dawid_skene.posterior import Posterior

MOST_WORK = 100_000
"""The dearest step that is sampled, in the units of `_work`. A run takes up to ten seconds."""
MODE_ERROR = 1.5
"""How far the joint mode may leave an item's log odds from the posterior's, by simulation."""


def interval(posterior: Posterior, estimate: Floats) -> Floats:
    """The lower and the upper end of each class's share, stretched to hold the fit's estimate."""
    if _work(posterior) <= MOST_WORK:
        ends = np.vstack([_sampled(posterior), estimate])
    else:
        # Here the classic model's priors, which its estimate lacks, can outweigh sampling error.
        centre, spread = _laplace(posterior.steadied())
        reach = np.outer(ndtri(TAILS), spread)
        ends = expit(np.vstack([centre + reach, logit(estimate) + reach]))
    return np.array([ends.min(axis=0), ends.max(axis=0)])


def _work(posterior: Posterior) -> int:
    """The cost of a gradient: 1 for each distinct answer in each state, and 10 for each value."""
    patterns, prior = posterior.patterns, posterior.prior
    states = patterns.classes * (2 if "hard" in prior.places else 1)
    return patterns.answers.nnz * states + 10 * len(prior.mean)


def _sampled(posterior: Posterior) -> Floats:
    from bayes_raters.base.nuts import Nuts
    from bayes_raters.dawid_skene.sampling import draw

    short = Nuts(draws=500, tune=100, chains=1, target_accept=0.8, random_seed=0, progress=False)
    return np.quantile(draw(posterior, short)[0].prevalence[0], TAILS, axis=0)


def _laplace(posterior: Posterior) -> tuple[Floats, Floats]:
    """The centre and the standard deviation of each class's log odds.

    Without hard items the centre is the mean. With them, no local correction reaches the mean,
    so the spread grows by how far prevalence would move if every item were off by `MODE_ERROR`.
    """
    peak, patterns = _Peak(posterior, posterior.mode()), posterior.patterns
    now = posterior.parameters(peak.mode)
    share, logits = now.prevalence, peak.steps[posterior.prior.places["prevalence"]]
    log_odds = (np.eye(len(share)) - share) / (1 - share[:, None]) @ logits
    centre, variance = logit(share), np.array([row @ peak.solve(row) for row in log_odds])
    if now.hard_share is None:
        centre += log_odds @ peak.to_mean()
    else:
        proba = patterns.infer(now.shares, now.responses)[0].reshape(2, len(share), -1).sum(axis=0)
        unsettled = np.average(proba * (1 - proba), 1, patterns.weight) / (share * (1 - share))
        variance += (MODE_ERROR * unsettled) ** 2
    return centre, np.sqrt(variance)


class _Peak:
    """The posterior around its mode, from differences of the gradient: no Hessian is formed."""

    def __init__(self, posterior: Posterior, mode: Floats) -> None:
        self.posterior, self.mode, self.steps = posterior, mode, posterior.coordinates(mode)

    def slope(self, position: Floats | float = 0.0) -> Floats:
        """The gradient of the log density, in the coordinates of `steps`."""
        values = self.mode + self.steps @ np.broadcast_to(position, self.mode.shape)
        return self.posterior.log_density(values)[1] @ self.steps

    def solve(self, vector: Floats) -> Floats:
        """Laplace's covariance times a vector, by conjugate gradients."""
        here = self.slope()

        def curvature(direction: Floats) -> Floats:
            nudge = 1e-4 / np.linalg.norm(direction)
            return (here - self.slope(nudge * direction)) / nudge

        hessian = LinearOperator(self.steps.shape, curvature, dtype=float)
        with one_blas_thread():
            return cg(hessian, vector, rtol=0.01, maxiter=300)[0]

    def to_mean(self, probes: int = 8, nudge: float = 0.01) -> Floats:
        """The step from the mode to the mean: ½ Σ T[Σ], for covariance Σ and third derivatives T.

        The trace T[Σ] is the mean of T[u, Σ u] over random signs u.
        """
        trace = np.zeros(len(self.mode))
        for u in np.random.default_rng(0).choice([-1.0, 1.0], (probes, len(trace))):
            v = self.solve(u)
            for a, b in product((1, -1), repeat=2):
                trace += a * b * self.slope(nudge * (a * u + b * v))
        return self.solve(trace / (4 * nudge**2 * probes)) / 2
