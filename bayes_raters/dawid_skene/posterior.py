"""Setting up the density, with coordinates and a start for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.sparse import csr_array

from bayes_raters.base.nuts.algebra import softmax
from bayes_raters.base.panels import called_in, indicators
from bayes_raters.base.workflow.distributions import Distribution, Kernel
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.dawid_skene import density as d
from bayes_raters.dawid_skene import priors
from bayes_raters.dawid_skene.density import Coordinates, Layout, Prior, Problem
from bayes_raters.dawid_skene.equations import Margins
from bayes_raters.dawid_skene.inputs.knowledge import prior_answers
from bayes_raters.dawid_skene.inputs.patterns import Patterns, normalise, tally, votes
from bayes_raters.dawid_skene.inputs.study import Study

FLAT = 1e4
"""A scale at which a normal prior says nothing."""
QUIRKS, QUIRKS_A_RATING, NEGLIGIBLE = 20_000, 4, 0.01
"""A search has this many quirks, so many more for each rating, and any that are not negligible."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """A model and its data, as the arrays of density.py.

    Attributes
    ----------
    free
        Which values are learned.
    fixed, usual
        The hyperparameters that are not, and the log scales that a search starts from.
    """

    patterns: Patterns
    prior: Prior
    at: Layout
    free: Bools
    fixed: Floats
    usual: Floats
    kinds: list[int]

    @classmethod
    def of(cls, settings: Mapping[str, Any], study: Study) -> Posterior:
        """From the settings of a `DawidSkene`, with its priors resolved."""
        data, patterns, pooled = study.data, study.patterns, settings["hierarchical"]
        answers, stated = prior_answers(settings["rater_priors"], data), settings["priors"]
        kinds = [len(names) for names in study.predictors.names(data.raters).values()]
        senior, hard_share = np.append(called_in(data), 0.0), float(settings["hard_share"] * pooled)
        classes, raters, _ = answers.shape
        sizes = [len(priors.SCALES), classes - 1, classes - 1]
        sizes += [classes**2, (classes - 1) * sum(kinds), raters, (classes - 1) * raters]
        ends = np.cumsum([d.FIRST_SCALE, *sizes, answers.size]).tolist()
        at = Layout._make(
            [*map(slice, ends, ends[1:]), slice(0, ends[3]), slice(ends[3], ends[-2])]
        )
        steps = priors.distances(classes, data.ordered)[:, None]
        real = np.arange(raters) < raters - 1
        distance, wrong = (np.broadcast_to(each, answers.shape) for each in (steps, np.sign(steps)))

        by_kind = np.arange(d.FIRST_PREDICTOR, at.log_scales.stop)
        parent, scale = np.full(at.random.stop, d.ZERO), np.zeros(at.random.stop, np.int64)
        parent[at.skill], scale[at.skill] = d.MEAN_SKILL, d.SKILL
        parent[at.lean], scale[at.lean] = np.r_[at.mean_lean].repeat(raters), d.BIAS
        scale[at.shared] = d.SHARED
        scale[at.effects] = np.repeat(by_kind, kinds).repeat(classes - 1)

        free, fixed = np.full(ends[-1], pooled), np.zeros(at.hyper.stop)
        free[at.intercept], free[at.errors] = True, ((steps > 0) & real[:, None]).ravel()
        free[at.shared] &= wrong[:, 0].ravel() > 0
        free[at.skill] &= real
        free[at.lean] &= np.tile(real, classes - 1)
        free[[d.ZERO, d.PRIOR_WEIGHT, d.HARDNESS, d.SENIORITY, *by_kind]] &= np.array(
            [False, patterns.log_prior.any(), hard_share, senior.any(), *kinds], bool
        )
        if classes == 2 and pooled:  # A skill and a lean can give any matrix.
            free[at.shared] = free[[d.SHARED, d.QUIRK]] = False
            free[at.errors] &= not isinstance(stated["quirk_scale"], Distribution)
            fixed[[d.SHARED, d.QUIRK]] = -np.log(FLAT)
        places: dict[str, Any] = {name: n for n, name in enumerate(priors.SCALES, d.FIRST_SCALE)}
        places |= {"mean_skill": d.MEAN_SKILL, "seniority": d.SENIORITY, "mean_lean": at.mean_lean}
        places |= {"prior_weight": d.PRIOR_WEIGHT, "hardness": d.HARDNESS}
        kernels, usual = np.tile(Kernel(), (at.hyper.stop, 1)), np.zeros(at.hyper.stop)
        for name, place in places.items() if pooled else ():
            if isinstance(given := stated[name], Distribution):
                kernels[place], usual[place] = given.kernel, np.log(given.typical / np.sqrt(2))
            else:
                free[place], fixed[place] = False, np.log(given)
        kernels[~free[at.hyper]] = Kernel()
        confirmations = settings["confirmations"] * study.unanchored / classes * pooled
        if not pooled:
            rows = priors.weights(stated["confusion"], classes, classes)
            answers, fixed[d.QUIRK] = answers + rows.T[:, None] * real[:, None], np.log(FLAT)
        prior = Prior(
            np.ascontiguousarray(kernels.T),
            parent[at.random],
            scale[at.random],
            priors.weights(stated["prevalence"], classes),
            answers,
            float(confirmations),
            hard_share,
            distance,
            wrong,
            np.ascontiguousarray(helmert(classes).T),
            patterns.count @ patterns.predictors / patterns.count.sum(),
            senior,
        )
        return cls(patterns, prior, at, free, fixed, usual[at.log_scales], kinds)

    @cached_property
    def margins(self) -> Margins:
        """The ratings of each pattern, by rater and by label."""
        classes, raters, _ = self.prior.wrong.shape
        by_rater = self.patterns.answers @ indicators(np.tile(np.arange(raters), classes), raters)
        return Margins(by_rater, np.ascontiguousarray(votes(self.patterns)))

    @cached_property
    def panels(self) -> csr_array:
        """Pattern × rater: how many ratings' worth of information there is on the matrices.

        The lone rating of an item with no anchor shows only how often its rater gives each label.
        Counted in full, it would reward moving all such items into one class and leaving their
        labels to the quirks, so it counts as half. Two labels have no quirks.
        """
        by_rater = self.margins.raters
        lone = (by_rater.sum(axis=1) < 1.001) & ~self.patterns.excluded.any(axis=0)
        return csr_array(by_rater * np.where(lone & (len(self.prior.wrong) > 2), 0.5, 1)[:, None])

    @cached_property
    def listed(self) -> Ints:
        """The values that `Coordinates` has entries for: all but the errors that are not free."""
        errors = self.at.errors
        return np.r_[: errors.start, errors.start + np.flatnonzero(self.free[errors])]

    def problem(self, values: Floats, information: Floats) -> Problem:
        """The density, in coordinates that have these values at the origin."""
        prior, at = self.prior, self.at
        listed = self.listed
        free, mean, precision = self.free[listed], *np.zeros((2, len(listed)))
        information = information[listed] * free
        information[at.hyper] += ~free[at.hyper]
        mean[at.random] = values[prior.parent]
        mean[at.errors] = d.expected_errors(values, prior, at)[self.free[at.errors]]
        precision[at.random] = np.exp(-2 * values[prior.scale])
        precision[at.errors] = np.exp(-2 * values[d.QUIRK])
        hint = information * values[listed] + precision * (values[listed] - mean) * free
        coordinates = Coordinates(np.flatnonzero(free), listed[at.errors], information, hint)
        return Problem(self.patterns, prior, at, coordinates, self.margins)

    def thinned(self, starts: list[Floats]) -> Posterior:
        """The same without the quirks that nothing moves, where they far outnumber the ratings.

        A quirk is about its variance times its cell's answers, seen less expected. With many labels
        nearly every cell has none seen and a tiny fraction of one expected.
        """
        prior, errors = self.prior, self.at.errors
        most = QUIRKS + QUIRKS_A_RATING * self.patterns.answers.nnz
        if np.count_nonzero(self.free[errors]) <= most:
            return self
        values, proba = self.guess(starts[0]), np.max(starts, axis=0)
        answers = tally(self.patterns, proba) + prior.answers
        answers += answers.sum(axis=0) * softmax(values[errors].reshape(answers.shape))[0]
        size = answers.ravel() * self.free[errors]
        least = min(np.partition(size, -most)[-most], NEGLIGIBLE * np.exp(-2 * values[d.QUIRK]))
        return replace(self, free=np.r_[self.free[: errors.start], size > least])

    def information(self, values: Floats, cells: Floats, items: float, far: bool = False) -> Floats:
        """Each value's Fisher information, from that of the errors and of an item's log odds.

        `far` from the mode, a scale gets the curvature that it has if its effects are all near 0.
        Fisher's is then far too small, and the scale of a million quirks would be thrown to e⁻²⁰.
        """
        prior, at, patterns = self.prior, self.at, self.patterns
        classes, scales = len(cells), np.exp(values[: at.hyper.stop])
        found, passed = np.zeros(len(values)), cells / (1 + scales[d.QUIRK] ** 2 * cells)
        found[at.errors], found[at.shared] = cells.ravel(), passed.sum(axis=1).ravel()
        found[at.skill] = (passed * prior.distance**2).sum(axis=(0, 2))
        found[at.lean] = np.tile(passed.sum(axis=(0, 2)) * 2 / (classes - 1), classes - 1)
        found[at.effects] = items * (patterns.count @ patterns.predictors**2).repeat(classes - 1)

        below, variance = found[at.random], scales[prior.scale] ** 2
        passed = below / (1 + variance * below)
        found[at.hyper] = 1 + np.bincount(prior.parent, passed, at.hyper.stop)
        power, informed = 1 if far else 2, 1 - 1 / (1 + scales[d.QUIRK] ** 2 * cells)
        found[at.hyper] += 2 * np.bincount(prior.scale, (variance * passed) ** power, at.hyper.stop)
        found[d.QUIRK] += 2 * np.sum(informed**power)
        found[at.intercept] += items * patterns.count.sum()
        found[d.PRIOR_WEIGHT] += items * patterns.count @ (patterns.log_prior**2).sum(axis=0)
        found[d.SENIORITY] += (
            passed[at.skill.start - at.random.start :][: len(prior.called_in)] @ prior.called_in
        )
        found[d.HARDNESS] += 0.01 * cells.sum()
        return found

    def complete_information(
        self, values: Floats, seen: Floats, share: float = 1, far: bool = False
    ) -> Floats:
        """A `share` of the `information` if classes were known. `seen` is rater × class."""
        prior, at = self.prior, self.at
        plain = softmax(values[at.errors].reshape(prior.wrong.shape))[0]
        prevalence = np.exp(d.log_prevalence(values, prior, at))
        items = prevalence @ (1 - prevalence) / (len(prevalence) - 1)
        cells = share * seen * plain * (1 - plain) * prior.wrong
        return self.information(values, cells, share * items, far)

    def observed_information(self, values: Floats) -> Floats:
        """`information` with each item's class unknown, as sums of squared scores."""
        prior, patterns = self.prior, self.patterns
        plain, shares, proba = self.infer(values)
        squares, known = tally(patterns, proba**2), prior.answers.sum(axis=0)
        seen = squares * (1 - plain) ** 2 + (squares.sum(axis=0) - squares) * plain**2
        complete = tally(patterns, proba).sum(axis=0) * plain * (1 - plain)
        kept = seen.sum(axis=1, keepdims=True) / (complete.sum(axis=1, keepdims=True) + 1e-12)
        cells = (kept.clip(max=1) * complete + known * plain * (1 - plain)) * prior.wrong
        items = ((proba - shares) ** 2).sum(axis=0) @ patterns.count / patterns.count.sum()
        found = self.information(values, cells, float(items) / (len(plain) - 1))
        # Where one class tells much more than the others, a skill and a lean can stand in for each
        # other, and neither is as well known as their sum.
        rows = cells.sum(axis=0) + 1e-12
        apart = 1 / (rows.mean(axis=1) * (1 / rows).mean(axis=1))
        found[self.at.skill] *= apart
        found[self.at.lean] *= np.tile(apart, len(plain) - 1)
        return found

    def infer(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The table C, and class × pattern probabilities before and after the ratings."""
        plain, _, _, shares, found = d.forward(values, self.patterns, self.prior, self.at)
        return plain, shares, found.proba.reshape(-1, *shares.shape).sum(axis=0)

    def guess(self, proba: Floats) -> Floats:
        """Values that match these class probabilities, with each rater drawn to the others."""
        prior, at, patterns = self.prior, self.at, self.patterns
        classes, answers = len(proba), tally(patterns, proba) + prior.answers
        prevalence = normalise(proba @ patterns.count + prior.items)
        typical = normalise(answers.sum(axis=1) + 1 + (classes - 1) * np.eye(classes))
        plain = 0.9 * normalise(answers + 2 * classes * typical[:, None])
        logs = np.log(plain + 0.1 * prevalence[:, None, None])
        errors = logs - np.einsum("knk->nk", logs)
        skill = -(errors * prior.distance).sum(axis=(0, 2)) / (prior.distance[:, 0] ** 2).sum()
        lean = prior.basis.T @ (errors.sum(axis=2) - errors.sum(axis=0).T) / (2 * classes)

        values = np.zeros(len(self.free))
        values[d.MEAN_SKILL], values[d.PRIOR_WEIGHT] = skill[-1], 1
        values[at.log_scales] = self.usual
        values[at.skill], values[at.lean] = skill, (lean - lean[:, -1:]).ravel()
        # Whatever class shares can explain, they explain at the start, kind by kind.
        kind = np.repeat(np.arange(len(self.kinds)), self.kinds)
        base, effects = np.log(prevalence), np.zeros((len(kind), classes))
        for own in (kind == number for number in np.flatnonzero(self.kinds[:-1])):
            shares = softmax(d.class_logits(patterns, base, effects, 1.0))[0]
            members = patterns.predictors[:, own] * patterns.count[:, None]
            found, expected = (p @ members + 5 * prevalence[:, None] for p in (proba, shares))
            effects[own] = np.log(found / expected).T
        values[at.intercept] = (base + prior.centre @ effects) @ prior.basis
        values[at.effects] = (effects @ prior.basis).ravel()
        values *= self.free
        values[at.hyper] += self.fixed
        values[at.random] += values[prior.parent] * ~self.free[at.random]
        # Each quirk is shrunk as its prior would shrink it, or their sum would swamp the search.
        mean = d.expected_errors(values, prior, at)
        ratio = (answers.sum(axis=0) * plain * (1 - plain)).ravel() * np.exp(2 * values[d.QUIRK])
        share = self.free[at.errors] * ratio / (1 + ratio)
        values[at.errors] = mean + share * (errors.ravel() - mean)
        return values
