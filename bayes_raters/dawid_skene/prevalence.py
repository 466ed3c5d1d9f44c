"""The interval for prevalence that goes with a point fit.

Hard items, habits and prevalence trade off along a curved ridge, so a normal approximation at the
mode is both too narrow and off centre. A short run of NUTS is used wherever it takes seconds.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, logit, ndtri

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.data.arrays import Floats
from bayes_raters.dawid_skene.posterior import Posterior

TAILS = np.array([1 - INTERVAL, 1 + INTERVAL]) / 2
MOST_WORK = 100_000
"""The dearest step that is sampled, in the units of `_work`. A run then takes some ten seconds."""
MODE_ERROR = 1.5
"""How far the joint mode may leave an item's log odds from the posterior's, by simulation."""


def interval(posterior: Posterior) -> Floats:
    """The lower and the upper end of each class's share."""
    return _sampled(posterior) if _work(posterior) <= MOST_WORK else _laplace(posterior.steadied())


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


def _laplace(posterior: Posterior) -> Floats:
    """Laplace's interval on the log odds, by conjugate gradients, so no Hessian is formed.

    With hard items it is widened by how far prevalence would move if every item's log odds were
    off by `MODE_ERROR`.
    """
    mode, patterns = posterior.mode(), posterior.patterns
    now, steps = posterior.parameters(mode), posterior.coordinates(mode)
    share, slope = now.prevalence, posterior.log_density(mode)[1]

    def curvature(direction: Floats) -> Floats:
        nudge = 1e-4 / np.linalg.norm(direction)
        return (
            (slope - posterior.log_density(mode + steps @ (nudge * direction))[1]) @ steps / nudge
        )

    hessian = LinearOperator(steps.shape, curvature, dtype=float)
    logits = steps[posterior.prior.places["prevalence"]]
    log_odds = (np.eye(len(share)) - share) / (1 - share[:, None]) @ logits
    with one_blas_thread():
        variance = np.array([row @ cg(hessian, row, rtol=0.01, maxiter=300)[0] for row in log_odds])
    if now.hard_share is not None:
        proba = patterns.infer(now.shares, now.responses)[0].reshape(2, len(share), -1).sum(axis=0)
        unsettled = np.average(proba * (1 - proba), 1, patterns.weight) / (share * (1 - share))
        variance += (MODE_ERROR * unsettled) ** 2
    return np.asarray(expit(logit(share) + np.outer(ndtri(TAILS), np.sqrt(variance))))
