"""The estimate that `fit` gives, and Laplace's approximation around it."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logit

from bayes_raters.base.nuts.algebra import flip
from bayes_raters.base.nuts.diagnostics import ConvergenceWarning
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.common.arrays import Floats
from bayes_raters.dawid_skene import density as d
from bayes_raters.dawid_skene.density import Problem
from bayes_raters.dawid_skene.equations import level_shares
from bayes_raters.dawid_skene.inputs.patterns import starts, tally
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.posterior import Posterior

APPROACH, MAX_STEPS = 10, 2000
"""After a few cautious steps, the search starts again in coordinates that suit where it is."""
TOLERANCE, LARGE = 2e-6, 20_000
"""On this many ratings, the search stops at a step that gains under this share of the objective.

On fewer, where steps are cheap and the prior makes flat ridges, it goes further.
"""
DECISIVE = np.log(1e4)
"""A mode is ruled out if another reads the anchored items' ratings this much better, in logs."""


def best_search(posterior: Posterior, study: Study) -> Search:
    """The highest of the modes from each start, among those that the anchors do not rule out.

    Raters who agree on thousands of items can outweigh a few anchors in the posterior, if that
    agreement has some cause besides the class. Anchors have no such weakness, so they go first.
    """
    with one_blas_thread():
        beginnings = starts(study.patterns, posterior.prior.answers)
        posterior = posterior.thinned(beginnings)
        found = [Search.run(posterior, proba) for proba in beginnings]
    if len(found) == 1:
        return found[0]
    kept = found
    if study.anchors is not None:
        blind = replace(posterior, patterns=replace(study, anchors=None).patterns)
        known = study.anchors[study.data.rated]
        truth = known[known >= 0], blind.patterns.of_item[known >= 0]
        logs = [[np.log(p[truth] + 0.01).sum() for p in blind.infer(s.values)[1:]] for s in found]
        # Extreme class shares can win on the anchors' probability, or on how far the ratings move
        # that towards the truth, but not on both.
        scores = np.array([(after, after - before) for before, after in logs])
        behind = (scores < scores.max(axis=0) - DECISIVE).all(axis=1)
        kept = [search for search, out in zip(found, behind, strict=True) if not out]
    one_bound = found[0].complete
    return min(kept, key=lambda s: replace(s, complete=one_bound).loss(s.position)[0])


@dataclass(frozen=True, eq=False)
class Search:
    """The mode of a variational bound on the posterior, with the random effects integrated out.

    A joint mode would gain from every rater's chance quirks, and has no maximum in their scales.
    Under a mean-field normal approximation, an effect with variance s² and complete-data
    information I costs ½ log(1 + s² I), which removes both faults.

    Attributes
    ----------
    complete
        The complete-data information of each value at the start. That of skills and leans follows
        the search, since it could otherwise gain by moving to where they are better informed. The
        errors that are not free have one sum, at the end.
    """

    posterior: Posterior
    problem: Problem
    complete: Floats
    position: Floats

    @classmethod
    def run(cls, posterior: Posterior, proba: Floats) -> Search:
        """Search by L-BFGS from these class × pattern probabilities."""
        values, at, free = posterior.guess(proba), posterior.at, posterior.free
        seen = (tally(posterior.patterns, proba) + posterior.prior.answers).sum(axis=0)
        tolerance = TOLERANCE * min(seen.sum() / LARGE, 1) ** 1.5
        complete, origin = posterior.complete_information(values, seen), np.zeros(free.sum())
        rest = complete[at.errors].sum(where=~free[at.errors])
        complete = np.append((complete * free)[posterior.listed], rest)
        for far, steps in ((True, APPROACH), (False, MAX_STEPS)):
            # For coordinates, a rating keeps about half its information when the class is unknown.
            information = posterior.complete_information(values, seen, 0.5, far)
            problem = posterior.problem(values, information)
            start = cls(posterior, problem, complete, origin)
            options = {"maxiter": steps, "gtol": 1e-6, "ftol": tolerance}
            result = minimize(start.loss, origin, jac=True, method="L-BFGS-B", options=options)
            values = d.place(result.x, problem)[0]
        if result.status == 1:
            warnings.warn(
                f"Dawid-Skene had not settled after {MAX_STEPS:,} steps. Use sample instead.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return replace(start, position=result.x)

    @property
    def values(self) -> Floats:
        """The values at the position."""
        return d.place(self.position, self.problem)[0]

    def loss(self, position: Floats) -> tuple[float, Floats]:
        """Minus the bound, and its gradient."""
        with np.errstate(all="ignore"):  # A line search may try absurd values.
            values, random, errors = d.place(position, self.problem)
            now = d.forward(values, *self.problem[:3])
            cost, on_values, now = self._integrate(values, random, errors, now)
            value, gradient = d.log_likelihood(values, self.problem, now)
            gradient += on_values
            more, gradient = d.add_priors(self.problem, values, random, errors, gradient)
        if not np.isfinite(value + cost + more + gradient.sum()):
            return 1e100, position
        return -value - cost - more, -gradient

    def prevalence_error(self, estimate: Floats) -> Floats:
        """The root mean squared error of an estimate's log odds, by Laplace's approximation.

        It is their standard deviation if the estimate is this mode. Conjugate gradients solve with
        the Hessian, from differences of the gradient.
        """
        problem, count = self.problem, self.problem.patterns.count
        placed, here = d.place(self.position, problem), self.loss(self.position)[1]
        shares = self.posterior.infer(placed[0])[1]
        prevalence, weight = shares @ count / count.sum(), count / count.sum()

        def curvature(direction: Floats) -> Floats:
            nudge = 1e-5 / np.linalg.norm(direction)
            return (self.loss(self.position + nudge * direction)[1] - here) / nudge

        def in_position(on_logits: Floats) -> Floats:
            return d.add_priors(problem, *placed, d.through_logits(on_logits, problem))[1]

        hessian, variance = LinearOperator((len(here),) * 2, curvature, dtype=float), []
        with one_blas_thread():
            for own, share in zip(np.eye(len(shares)), prevalence, strict=True):
                on_logits = (
                    weight * (own @ shares) * (own[:, None] - shares) / (share * (1 - share))
                )
                gradient = in_position(on_logits) - in_position(0 * shares)
                variance.append(gradient @ cg(hessian, gradient, rtol=0.01, maxiter=300)[0])
        return np.sqrt(np.abs(variance) + (logit(estimate) - logit(prevalence)) ** 2)

    def _integrate(
        self, values: Floats, random: d.Generation, errors: d.Generation, now: d.Forward
    ) -> tuple[float, Floats, d.Forward]:
        """The cost of integration less the Jacobian, and its gradient in the values.

        The cost also depends on each pattern's states. That part of the gradient is returned as a
        change to their probabilities, which the likelihood's own gradient then carries back.
        """
        (patterns, prior, at, *_), panels, plain = self.problem, self.posterior.panels, now.plain
        classes, quirk = len(plain), np.exp(2 * values[d.QUIRK])
        states = now.found.proba.reshape(-1, classes, len(patterns.count))
        proba = states.sum(axis=0)
        seen = panels.T @ flip(proba * patterns.count) + prior.answers.sum(axis=0)
        # Mistakes on hard items inform too, or moving mistakes to them would look like a saving.
        together, (_, easy, hard) = d.shared_error(values, classes), level_shares(prior.hard_share)
        hard /= np.sqrt(classes - 1)
        more = 1 + easy * np.expm1(-together) + hard * np.expm1(together)
        # A rater with a rating or two could be any rater, so is as informative as the typical one.
        own, variance = 1 - 2 / (seen.sum(axis=1, keepdims=True) + 2), plain * (1 - plain)
        # With many labels these tables are most of the time and memory, so they are reused.
        variance *= prior.wrong
        each = more * (1 - own) * variance[:, -1:]
        each += np.multiply(variance, more * own, out=variance)
        kept = np.multiply(each, quirk * seen, out=variance)
        kept = np.reciprocal(np.add(kept, 1, out=kept), out=kept)
        passed = np.einsum("lnk,lnk,nk->n", each, kept, seen)
        information, rest = self.complete[:-1].copy(), self.complete[-1]
        information[at.skill] = passed
        information[at.lean] = np.tile(passed * 2 / (classes - 1), classes - 1)

        precision = random.prior + information[at.random]
        error_precision = errors.prior + information[at.errors]
        value = np.log(random.precision / precision).sum()
        value += np.log(errors.precision / error_precision).sum() - quirk * rest
        on_scale = random.prior * (1 / precision - 1 / random.precision)
        gradient = np.bincount(prior.scale, on_scale, len(values))
        gradient[d.QUIRK] += errors.prior @ (1 / error_precision - 1 / errors.precision)
        gradient[d.QUIRK] -= quirk * rest

        information[at.random] = -0.5 / precision
        on_lean = information[at.lean].reshape(classes - 1, -1).mean(axis=0)
        on_passed = (information[at.skill] + 2 * on_lean)[:, None]
        kept *= kept
        on_seen = on_passed * np.einsum("lnk,lnk->nk", kept, each)
        gradient[d.QUIRK] += 2 * (np.vdot(on_seen, seen) - np.vdot(on_passed, passed))
        on_more = np.vdot(on_seen, seen) / more
        on_together = on_more * (hard * np.exp(together) - easy * np.exp(-together))
        d.through_shared_error(on_together, values, classes, gradient)
        on_each = on_passed * more * seen
        on_typical = np.einsum("lnk,nk->lk", kept, on_each * (1 - own))
        on_plain = np.multiply(kept, on_each * own, out=kept)
        on_plain[:, -1] += on_typical
        for factor in (prior.wrong, plain, np.subtract(0.5, plain, out=each), 2):
            on_plain *= factor
        gradient[at.errors] = d.through_softmax(on_plain, plain, prior.wrong)
        on_proba = flip(panels @ on_seen)
        moved = states * (1 + on_proba - (on_proba * proba).sum(axis=0))
        found = now.found._replace(proba=moved.reshape(now.found.proba.shape))
        return value / 2, gradient, now._replace(found=found)
