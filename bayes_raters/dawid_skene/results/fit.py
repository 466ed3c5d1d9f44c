"""A fitted Dawid-Skene model, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from bayes_raters.base.fit import INTERVAL, summarise, tails
from bayes_raters.base.nuts.algebra import softmax
from bayes_raters.base.workflow.bayesian import USER_TERM, BayesianFit
from bayes_raters.base.workflow.distributions import Distribution
from bayes_raters.common.arrays import Bools, Floats
from bayes_raters.common.errors import listing
from bayes_raters.dawid_skene.inputs.patterns import normalise
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.results.labelling import Labelling, Labels
from bayes_raters.dawid_skene.results.parameters import DIMS, Parameters, by_level
from bayes_raters.dawid_skene.results.pointwise import Pointwise
from bayes_raters.dawid_skene.results.raters import class_table, rater_table
from bayes_raters.dawid_skene.search import best_search
from bayes_raters.dawid_skene.settings import Settings

AVERAGED = 250
"""About how many draws of each chain go into an item's probabilities."""


class DawidSkeneFit(Labelling, BayesianFit):
    """What `DawidSkene` learned about the items, the raters and the classes.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate_dawid_skene(items=100, raters=6, classes=2, random_seed=0)
    >>> fit = br.DawidSkene().fit(data)
    >>> list(fit.prevalence())
    ['prevalence', 'prevalence_lower', 'prevalence_upper', 'vote_share']
    >>> list(fit.raters())
    ['count', 'bias', 'skill', 'accuracy', 'sensitivity', 'specificity', 'flag']
    >>> fit.confusion().loc["r1"].shape
    (2, 2)
    >>> list(fit.doubtful(3))
    ['label', 'probability', 'runner_up', 'hard', 'count']
    >>> list(fit.next_ratings(5))
    ['item', 'rater', 'gain']
    >>> fit.score(pd.DataFrame({"item": "new", "rater": ["r1", "stranger"], "label": 1})).shape
    (1, 2)
    """

    model: Settings

    def raters(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A row per rater, with intervals when sampled.

        ``skill`` is Youden's J: 1 if always right, 0 at chance, negative if reversed. ``bias`` is
        how many steps too high the rater answers, on average; among three or more unordered
        labels, it is their excess use of the label in ``favours``. Both weigh the classes in use
        equally, and ``accuracy`` weighs them by prevalence. With two labels, the second is the
        positive one. ``flag`` is "copier", "chance", "reversed", "unchecked" or empty. A rater
        is unchecked if no colleague, anchor or prior bears on them, and then has no estimates.
        """
        draws = self.draws("prevalence"), self.draws("confusion")
        return rater_table(self.data, *draws, self._checked, self._study.copiers, prob)

    def confusion(self) -> pd.DataFrame:
        """The probability of each answer, with a row per rater and true label."""
        labels, known = self.data.labels, self._checked[:, None, None]
        index = pd.MultiIndex.from_product([self.data.raters, labels.rename("true_label")])
        matrices = np.where(known, self._mean("confusion"), np.nan)
        return pd.DataFrame(matrices.reshape(len(index), -1), index, labels)

    def sensitivity_specificity(self, prob: float = INTERVAL) -> pd.DataFrame:
        """Each label against the rest, with a row per rater and label; intervals when sampled."""
        draws = self.draws("prevalence"), self.draws("confusion")
        return class_table(self.data, *draws, self._checked, prob)

    def prevalence(self, prob: float = INTERVAL) -> pd.DataFrame:
        """Each class's share, corrected for rater error, with an interval and the raw share.

        A point fit's interval is Laplace's approximation, in the log odds.
        """
        table = summarise("prevalence", self.draws("prevalence"), prob)
        if not self.sampled:
            ends = expit(logit(table["prevalence"]) + np.outer(ndtri(tails(prob)), self._error))
            table["prevalence_lower"], table["prevalence_upper"] = ends
        votes = self._study.votes
        table["vote_share"] = (votes / votes.sum(axis=1, keepdims=True)).mean(axis=0)
        return pd.DataFrame(table, self.data.labels)

    def describe(self) -> list[str]:
        shares = zip(self.data.labels[:12], self._mean("prevalence"), strict=False)
        more = ", …" if len(self.data.labels) > 12 else ""
        lines = ["prevalence: " + ", ".join(f"{label} {p:.1%}" for label, p in shares) + more]
        if numbers := [name for name in DIMS if name in self.posterior and not DIMS[name]]:
            lines.append(", ".join(f"{name} {self._mean(name):.2f}" for name in numbers))
        if (anchors := self._study.anchors) is not None:
            lines.append(f"anchored items: {np.count_nonzero(anchors >= 0):,}")
        copiers = self._study.copiers
        for first in np.unique(copiers[copiers >= 0]):
            group = self.data.raters[copiers == first]
            lines.append(f"counted as one, since they share their mistakes: {listing(group)}")
        flags = self.raters()["flag"]
        at_chance, backwards = (flags == "chance").sum(), (flags == "reversed").sum()
        lines.append(f"raters no better than chance: {at_chance:,}; reversed: {backwards:,}")
        if unchecked := (flags == "unchecked").sum():
            lines.append(f"raters whom nothing checks, so of unknown skill: {unchecked:,}")
        return lines

    def _dims(self) -> dict[str, tuple[str, ...]]:
        return DIMS

    def _coords(self) -> dict[str, pd.Index]:
        names = self._study.predictors.names(self.data.raters)
        return (
            super()._coords()
            | names
            | {"true_label": self.data.labels, "rated_item": self.data.items[self.data.rated]}
        )

    @cached_property
    def _study(self) -> Study:
        return replace(super()._study, own_shares=USER_TERM in self.posterior)

    def _priors(self) -> dict[str, Distribution]:
        study, pooled = self._study, self.model.hierarchical
        priors = self.model._settings_for(study)["priors"]
        if pooled:  # The mean of the items' shares is reported, and the prior is on their base.
            priors["base"] = priors.pop("prevalence")
        else:
            answers = self.model._posterior(study).prior.answers
            priors["confusion"] = Distribution("Dirichlet", (answers.transpose(1, 2, 0)[:-1],))
        wanted = {*self.posterior, "base"}
        return {n: p for n, p in priors.items() if n in wanted and isinstance(p, Distribution)}

    def _from_prior(self, draws: int, rng: np.random.Generator) -> Self:
        from bayes_raters.dawid_skene.sampling import draw_from_prior

        posterior = self.model._posterior(replace(self._study, own_shares=False))
        return replace(self, posterior=draw_from_prior(posterior, draws, rng), sample_stats={})

    def _every_draw(self) -> Iterator[Parameters]:
        return (self._at(*index) for index in np.ndindex(self.posterior["prevalence"].shape[:2]))

    def _log_likelihood(self, leave_out: str) -> Floats:
        ratings = Pointwise(self._study)
        return np.array([ratings.log_likelihood(one, leave_out) for one in self._every_draw()])

    def _replicate(self, leave_out: str | None, rng: np.random.Generator) -> np.ndarray:
        ratings = Pointwise(self._study)
        return np.array([ratings.replicate(one, leave_out, rng) for one in self._every_draw()])

    @property
    def _checked(self) -> Bools:
        return self.state["checked"]

    @cached_property
    def _error(self) -> Floats:
        search = best_search(self.model._posterior(self._study), self._study)
        return search.prevalence_error(self._mean("prevalence"))

    def _mean(self, name: str) -> Floats:
        return np.asarray(self.posterior[name].mean(axis=(0, 1)))

    def _at(self, chain: int, draw: int, averaged: Bools | None = None) -> Parameters:
        named = {name: values[chain, draw] for name, values in self.posterior.items()}
        return Parameters(named, self.model.hard_share, averaged)

    def _thinned(self, averaged: Bools | None) -> Iterator[Parameters]:
        chains, draws = self.posterior["prevalence"].shape[:2]
        for chain in range(chains):
            for draw in range(0, draws, max(1, draws // AVERAGED)):
                yield self._at(chain, draw, averaged)

    def _infer(self, study: Study) -> Labels:
        patterns = study.patterns
        strangers = len(study.data.raters) > len(self.data.raters)
        witnesses, states, shares = patterns.answers.sum(axis=1).clip(1), np.zeros(()), np.zeros(())
        for one in self._thinned(self.data.rater_counts > 0 if strangers else None):
            log_shares = one.log_shares(patterns)
            found = one.infer(patterns).proba.reshape(-1, *log_shares.shape) + 1e-300
            by_class, power = found.sum(axis=0), one.evidence(witnesses)
            proba = softmax(power * np.log(by_class) + (1 - power) * log_shares)[0]
            states, shares = states + found / by_class * proba, shares + np.exp(log_shares)
        states = (states / states.sum(axis=(0, 1))).transpose(2, 0, 1)[patterns.of_item]
        misleading = self.model.misleading_share * self.model.hierarchical
        redrawn = misleading * normalise(shares).T[patterns.of_item]
        return Labels(states, (1 - misleading) * states.sum(axis=1) + redrawn)

    def _responses(self) -> tuple[Floats, Floats, Floats]:
        mean = Parameters(
            {name: self._mean(name) for name in self.posterior}, self.model.hard_share
        )
        responses = mean.responses
        return self._mean("prevalence"), responses.levels, by_level(responses)[:-1]
