"""A fitted Dawid-Skene model, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from bayes_raters.base.fit import INTERVAL, summarise, tails
from bayes_raters.base.model import require_count
from bayes_raters.base.nuts.algebra import softmax
from bayes_raters.base.workflow.bayesian import USER_TERM, BayesianFit
from bayes_raters.base.workflow.distributions import Distribution
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.memory import require_memory
from bayes_raters.data.simulate import draw_labels
from bayes_raters.dawid_skene.inputs.patterns import normalise
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.posterior import Posterior
from bayes_raters.dawid_skene.results import class_shares
from bayes_raters.dawid_skene.results.kinds import ByKind
from bayes_raters.dawid_skene.results.labelling import Labelling, Labels
from bayes_raters.dawid_skene.results.laplace import approximate
from bayes_raters.dawid_skene.results.parameters import DIMS, Parameters, by_level
from bayes_raters.dawid_skene.results.pointwise import Pointwise
from bayes_raters.dawid_skene.results.raters import (
    against_the_rest,
    class_table,
    rater_scores,
    rater_table,
)
from bayes_raters.dawid_skene.results.schools import STUDIES, find_schools
from bayes_raters.dawid_skene.search import Search, best_search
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
    ['count', 'bias', 'skill', 'accuracy', 'sensitivity', 'specificity', 'positive', 'flag']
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
        equally, and ``accuracy`` weighs them by prevalence. ``sensitivity`` and ``specificity``
        are about the class in ``positive``: the one that the ratings were read with, or else the
        second of two. ``flag`` is "copier", "chance", "reversed", "unchecked" or empty. A rater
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
        """Each label against the rest, with a row per rater and label, and intervals.

        A point fit's intervals are Laplace's approximation, in the log odds.
        """
        estimates = against_the_rest(self.draws("prevalence"), self.draws("confusion"))
        draws = against_the_rest(self._uncertain["prevalence"], self._uncertain["confusion"])
        return class_table(self.data, estimates, draws, self._checked, prob)

    def prevalence(self, prob: float = INTERVAL, *, by: Hashable = None) -> pd.DataFrame:
        """Each class's share, corrected for rater error, with an interval and the raw share.

        A point fit's interval is Laplace's approximation, in the log odds.

        Parameters
        ----------
        by
            ``"group"`` or a column of the items table, for a row per subgroup and class. If the
            model did not give those subgroups shares of their own, it is fitted again with them.
        """
        if by is not None:
            return self._prevalence_by(by, prob)
        table = summarise("prevalence", self.draws("prevalence"), prob)
        if not self.sampled:
            ends = expit(logit(table["prevalence"]) + np.outer(ndtri(tails(prob)), self._error))
            table["prevalence_lower"], table["prevalence_upper"] = ends
        votes = self._study.votes
        table["vote_share"] = (votes / votes.sum(axis=1, keepdims=True)).mean(axis=0)
        return pd.DataFrame(table, self.data.labels)

    def _prevalence_by(self, by: Hashable, prob: float) -> pd.DataFrame:
        if not self.model.hierarchical:
            raise InputError(
                "The classic model gives all items the same class shares. Use the default "
                f"DawidSkene(), or drop {option('by')}."
            )
        (codes, levels), _ = class_shares.subgroups(self.data, by), tails(prob)
        study = class_shares.with_subgroups(self._study, by, codes)
        same = study is self._study
        draws = self._uncertain if same else self._refit(self.model._posterior(study), study)
        each = self._each(draws, min(len(draws["prevalence"]), 1000))
        return class_shares.subgroup_table(study, each, codes, levels, prob)

    def covariate_effects(self, prob: float = INTERVAL) -> pd.DataFrame:
        """Each covariate's log odds ratio for the true class, given the others, with an interval.

        A number's is per unit, and a category's level is ``versus`` its first. The odds are those
        of the ``positive`` class or, among more than two, of each label against the first.

        Examples
        --------
        >>> import bayes_raters as br
        >>> data = br.simulate(items=100, features=2, random_seed=0)
        >>> fit = br.DawidSkene(covariates=list(data.item_table.table)).fit(data)
        >>> list(fit.covariate_effects())
        ['effect', 'effect_lower', 'effect_upper', 'versus', 'positive']
        """
        encoder = self._study.predictors.covariates
        if encoder is None or not encoder.dense_names:
            raise InputError(
                "The fit has no covariates that vary. Name columns of the items table in "
                "DawidSkene(covariates=[...]), or in --covariates."
            )
        effects = self._uncertain["covariate_effects"]
        return class_shares.effect_table(encoder, effects, self.data.labels, prob)

    def draw_labels(self, draws: int = 100, random_seed: int | None = 0) -> pd.DataFrame:
        """Multiple imputations of the true class: a row per rated item, and a column per draw.

        Each column has its own draw of the parameters. Analyse each, and pool the results by
        Rubin's rules. Whatever that analysis relates to the class must be among the model's
        ``covariates``, or the relation is understated.

        Examples
        --------
        >>> import bayes_raters as br
        >>> fit = br.DawidSkene().fit(br.simulate_dawid_skene(items=50, random_seed=0))
        >>> fit.draw_labels(20).shape
        (50, 20)
        """
        data, patterns = self.data, self._study.patterns
        size = 24 * require_count("draws", draws) * len(data.rated)
        require_memory(size, f"{draws:,} labels for each item", "Use fewer draws.")
        if random_seed is not None:
            require_count("random_seed", random_seed, 0)
        rng, columns = np.random.default_rng(random_seed), []
        for one in self._each(self._uncertain, draws, rng):
            states = one.infer(patterns).proba.reshape(-1, len(data.labels), len(patterns.count))
            columns.append(data.labels[draw_labels(states.sum(axis=0)[:, patterns.of_item], rng)])
        table = pd.DataFrame(dict(enumerate(columns)))
        return table.set_axis(data.items[data.rated]).rename_axis(columns="draw")

    def schools(self) -> pd.DataFrame:
        """Groups of raters who agree with each other more than their skill and bias explain.

        A row per rater has their ``school``, and the shares of ratings on which they agree with
        colleagues within it and outside it. Two figures hold for the whole table. ``p_value`` is
        against raters who have no special ties, and is at least 0.005. ``silhouette`` is near 1
        where the ties form separate groups. Unless those are at most 0.01 and above 0.7, all are
        in school 1. Raters who share under ten items, or are not among the 200 busiest, have none.

        Examples
        --------
        >>> import bayes_raters as br
        >>> fit = br.DawidSkene().fit(br.simulate_dawid_skene(raters=6, random_seed=0))
        >>> fit.schools()["school"].tolist()
        [1, 1, 1, 1, 1, 1]
        """
        ratings, one, rng = Pointwise(self._study), self._estimate, np.random.default_rng(0)
        return find_schools(self.data, (ratings.replicate(one, None, rng) for _ in range(STUDIES)))

    def describe(self) -> list[str]:
        first_few = zip(self.data.labels[:12], self._mean("prevalence"), strict=False)
        more = ", …" if len(self.data.labels) > 12 else ""
        lines = ["prevalence: " + ", ".join(f"{label} {p:.1%}" for label, p in first_few) + more]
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

    @property
    def _measured(self) -> Bools:
        return super()._measured & self._checked

    @cached_property
    def _mode(self) -> Search:
        return best_search(self.model._posterior(self._study), self._study)

    @cached_property
    def _error(self) -> Floats:
        return self._mode.prevalence_error(self._mean("prevalence"))

    @cached_property
    def _uncertain(self) -> dict[str, Floats]:
        """Draws for intervals: the sampler's, or those of Laplace's approximation."""
        if self.sampled:
            return {name: self.draws(name) for name in self.posterior}
        by_em = {name: self._mean(name) for name in self.posterior if not self.model.hierarchical}
        return approximate(self._mode, by_em)

    def _refit(self, posterior: Posterior, study: Study) -> dict[str, Floats]:
        """`_uncertain` for a wider model. NUTS makes a shorter run than `sample` does."""
        if USER_TERM in self.posterior:
            raise InputError(
                "This answer needs the model fitted again, which would lose the term that you "
                "added. Work it out from fit.posterior, or ask a fit without the term."
            )
        search = best_search(posterior, study)
        if not self.sampled:
            return approximate(search)
        from bayes_raters.dawid_skene.sampling import draw_briefly

        return draw_briefly(posterior, search.values)

    def _each(
        self, draws: dict[str, Floats], count: int, rng: np.random.Generator | None = None
    ) -> Iterator[Parameters]:
        """So many of these draws, in a random order, and each once while they last."""
        order = (rng or np.random.default_rng(0)).permutation(len(draws["prevalence"]))
        for at in np.resize(order, count):
            yield Parameters({n: v[at] for n, v in draws.items()}, self.model.hard_share)

    @cached_property
    def _by_kind(self) -> dict[bytes, dict[str, Floats]]:
        return {}

    def _draws_by_kind(self, kind: Ints) -> dict[str, Floats]:
        if (key := kind.tobytes()) not in self._by_kind:
            if self.model.hierarchical:
                posterior = ByKind.split(self.model._posterior(self._study), kind)
                draws = self._refit(posterior, self._study)
            else:
                draws = self._uncertain
            self._by_kind[key] = rater_scores(self.data, draws["prevalence"], draws["confusion"])
        return self._by_kind[key]

    def _mean(self, name: str) -> Floats:
        return np.asarray(self.posterior[name].mean(axis=(0, 1)))

    @property
    def _estimate(self) -> Parameters:
        return Parameters(
            {name: self._mean(name) for name in self.posterior}, self.model.hard_share
        )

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
        witnesses, states, before = patterns.answers.sum(axis=1).clip(1), np.zeros(()), np.zeros(())
        for one in self._thinned(self.data.rater_counts > 0 if strangers else None):
            log_shares = one.log_shares(patterns)
            found = one.infer(patterns).proba.reshape(-1, *log_shares.shape) + 1e-300
            by_class, power = found.sum(axis=0), one.evidence(witnesses)
            proba = softmax(power * np.log(by_class) + (1 - power) * log_shares)[0]
            states, before = states + found / by_class * proba, before + np.exp(log_shares)
        states = (states / states.sum(axis=(0, 1))).transpose(2, 0, 1)[patterns.of_item]
        lead = self._lead(study, states.sum(axis=1))
        misleading = self.model.misleading_share * self.model.hierarchical / (1 + lead)
        redrawn = misleading * normalise(before).T[patterns.of_item]
        return Labels(states, (1 - misleading) * states.sum(axis=1) + redrawn)

    def _responses(self) -> tuple[Floats, Floats, Floats]:
        responses = self._estimate.responses
        return self._mean("prevalence"), responses.levels, by_level(responses)[:-1]
