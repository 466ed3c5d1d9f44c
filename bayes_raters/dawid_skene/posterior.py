"""The log posterior with classes summed out, and its mode."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from bayes_raters.base.diagnostics import ConvergenceWarning
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.data.arrays import Bools, Floats
from bayes_raters.dawid_skene.equations import Parameters, blur
from bayes_raters.dawid_skene.patterns import Patterns, normalise, total
from bayes_raters.dawid_skene.priors import Prior

MAX_STEPS = 2000
TOLERANCE = 1e-3
"""The search stops when no slope is larger than this, per posterior standard deviation."""
OVERLAP = 10
"""The ratings of already rated items, per rater, at which steadying has half its weight."""
TRUST = 0.75
"""How often an unchecked rating shows the class, and is no guess: about what the prior expects."""
INFORMATION_KEPT = 0.5
"""Roughly the share of a rating's information that is left when the class is unknown."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """A density over the vector of values that `Prior` lays out."""

    patterns: Patterns
    prior: Prior

    @cached_property
    def _wrong(self) -> Bools:
        return ~np.eye(self.patterns.classes, dtype=bool)

    @cached_property
    def pin(self) -> float:
        """The precision that holds log Σ exp(prevalence logits), which nothing else reads, at 0."""
        return INFORMATION_KEPT * self.patterns.weight.sum() + self.prior.items.sum()

    def steadied(self) -> Posterior:
        """This posterior with its priors drawn to the vote, as far as raters seldom overlap.

        A joint mode gains a little from every rater's chance quirks, and gains most where one
        class has all the items or skill is nil. Only overlap resists that. So each rater adds
        weight to the priors above them, which fades as they share more items with others.
        """
        patterns, prior = self.patterns, self.prior
        raters = np.count_nonzero(patterns.raters_of() & ~prior.answers.any(axis=(1, 2)))
        if not raters:  # As in the classic model, where each rater has a prior of their own.
            return self
        repeats = patterns.weight @ (patterns.sizes - 1)
        weight = 2 * raters / (1 + repeats / (OVERLAP * raters))
        scale = prior.scale.copy()
        for name in ("mean_skill", "mean_lean", "shared"):
            at = prior.places[name]
            scale[at] = (scale[at] ** -2 + weight / at.size) ** -0.5
        items = prior.items + weight * normalise(patterns.vote_shares @ patterns.weight)
        return replace(self, prior=replace(prior, scale=scale, items=items))

    def parameters(self, values: Floats) -> Parameters:
        """The probabilities that these values, or these draws of them, stand for."""
        at = self.prior.places
        odds = np.ones(values.shape[:-1] + self.prior.answers.shape)
        # A line search may try absurd values, and must get a finite answer.
        values = values.clip(-100, 100)
        odds[..., self._wrong] = np.exp(values[..., at["error"]])
        prevalence, clear = normalise(np.exp(values[..., at["prevalence"]])), normalise(odds)
        if "hard" not in at:
            return Parameters(prevalence, clear)
        share = expit(values[..., at["hard"]].clip(-30, 30))
        return Parameters(prevalence, clear, share, values[..., at["habit"]])

    def log_density(self, values: Floats) -> tuple[float, Floats]:
        """The log density up to a constant, and its gradient.

        The likelihood's gradient is that of the expected tallies, by Fisher's identity.
        """
        prior, at, classes = self.prior, self.prior.places, self.patterns.classes
        now = self.parameters(values)
        proba, each = self.patterns.infer(now.shares, now.responses)
        items, answers = self.patterns.tally(proba)
        items = items.reshape(-1, classes)
        residual = prior.whiten @ values - prior.mean / prior.scale
        level = np.logaddexp.reduce(values[at["prevalence"]])
        value = (
            self.patterns.weight @ each
            + prior.items @ np.log(now.prevalence)
            + np.vdot(prior.answers, np.log(now.clear))
            - (residual @ residual + self.pin * level**2) / 2
        )
        slope = -(residual @ prior.whiten)
        slope[at["prevalence"]] += _surplus(items.sum(axis=0) + prior.items, now.prevalence)
        slope[at["prevalence"]] -= self.pin * level * now.prevalence
        on_clear = answers[:, :classes] + prior.answers
        if now.hard_share is not None:
            split = np.array([1 - now.hard_share, now.hard_share])
            value += prior.hard @ np.log(split)
            slope[at["hard"]] += _surplus(items.sum(axis=1) + prior.hard, split)[1]
            on_hard = _surplus(answers[:, classes:], now.responses[:, classes:])
            slope[at["habit"]] += np.einsum("nkl->nl", on_hard)
            on_clear += now.clear * blur(on_hard / now.mixed)
        slope[at["error"]] += _surplus(on_clear, now.clear)[:, self._wrong]
        return value, slope

    def coordinates(self, values: Floats) -> csr_array:
        """A map from nearly standard normal coordinates to steps away from these values."""
        prior, at, classes = self.prior, self.prior.places, self.patterns.classes
        now = self.parameters(values)
        items, answers = self.patterns.tally(self.patterns.infer(now.shares, now.responses)[0])
        answers = INFORMATION_KEPT * answers
        information = np.zeros(len(values))
        information[at["prevalence"]] = self.pin * now.prevalence
        seen = total(answers[:, :classes] + prior.answers)
        information[at["error"]] = (seen * now.clear * (1 - now.clear))[:, self._wrong]
        if now.habit is not None:
            # Whether an item is hard is far less certain than its class.
            information[at["hard"]] = 0.1 * items[classes:].sum() + prior.hard.min()
            information[at["habit"]] = answers[:, classes:].sum(axis=1) / 2
        return prior.coordinates(information)

    def estimate(self) -> Parameters:
        """The steadied mode or, where nothing checks any rating, parameters that let all stand.

        The mode would then rest on the prior alone, and take a rare label for a mistake.
        """
        patterns, prior = self.patterns, self.prior
        if patterns.sizes.max() > 1 or prior.answers.any():
            return self.parameters(self.steadied().mode())
        prevalence = normalise(patterns.vote_shares @ patterns.weight + prior.items)
        confusion = TRUST * np.eye(patterns.classes) + (1 - TRUST) * prevalence
        return Parameters(prevalence, np.tile(confusion, (patterns.raters, 1, 1)))

    def mode(self) -> Floats:
        """The most probable values that a search from each of the starts finds."""
        starts = self.patterns.starts(self.prior.answers)
        with one_blas_thread():
            found = [self._climb(self._guess(*tallies)) for tallies in starts]
        return max(found, key=lambda result: result[0])[1]

    def _guess(self, items: Floats, answers: Floats) -> Floats:
        """Values that match these tallies, with each rater drawn to the raters' total."""
        prior, at = self.prior, self.prior.places
        typical = normalise(answers.sum(axis=0) + 1 + ~self._wrong)
        logs = np.log(answers + prior.answers + 2 * len(items) * typical)
        values = prior.centre()
        values[at["prevalence"]] = np.log(normalise(items + prior.items))
        values[at["error"]] = (logs - np.einsum("nkk->nk", logs)[..., None])[:, self._wrong]
        if "hard" in at:
            values[at["hard"]] = np.log(prior.hard[1] / prior.hard[0])
        return values

    def _climb(self, start: Floats) -> tuple[float, Floats]:
        steps = self.coordinates(start)

        def loss(position: Floats) -> tuple[float, Floats]:
            value, slope = self.log_density(start + steps @ position)
            return -value, -(slope @ steps)

        options = {"maxiter": MAX_STEPS, "gtol": TOLERANCE, "ftol": 0}
        result = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
        if result.status == 1:
            warnings.warn(
                f"Dawid-Skene had not settled after {MAX_STEPS:,} steps. Use sample instead.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return -result.fun, start + steps @ result.x


def _surplus(counts: Floats, proba: Floats) -> Floats:
    """Counts less their expectation: the gradient of Σ counts × log softmax in the logits."""
    return counts - total(counts) * proba
