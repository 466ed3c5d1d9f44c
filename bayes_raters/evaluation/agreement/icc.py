"""Shrout and Fleiss' intraclass correlations, for complete and incomplete designs.

A rating is an item's value + a rater's offset + noise. The three variances come from Henderson's
method III, which for a complete design is the usual analysis of variance.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_raters.base.fit import tails
from bayes_raters.common.arrays import Floats, Ints, first_rows
from bayes_raters.evaluation.agreement.delta_method import Disagreement, interval
from bayes_raters.evaluation.agreement.sample import Sample
from bayes_raters.evaluation.agreement.scales import NotApplicable

_TINY = 1e-14  # a mean square of values between 0 and 1 that is rounding error


@dataclass(frozen=True)
class Source:
    """A line of an analysis of variance, whose expectation is noise + `load` × its own variance."""

    mean_square: float
    freedom: float
    load: float = 0

    def variance(self, noise: Source) -> float:
        """The estimate of this source's own variance."""
        return (self.mean_square - noise.mean_square) / self.load


@dataclass(frozen=True, eq=False)
class Anova:
    """The variances in a sample of items with two or more raters, whose labels have `values`."""

    sample: Sample
    values: Floats

    def estimate(self, form: int) -> float:
        """ICC(form, 1)."""
        items, noise = self._one_way if form == 1 else self._two_way[:2]
        between = items.variance(noise)
        total = between + noise.mean_square
        if form == 2:
            total += self._two_way[2].variance(noise)
        if total < _TINY:
            raise NotApplicable("each rater gives one label throughout, so items do not differ")
        return between / total

    def interval(self, form: int, prob: float) -> tuple[float, float]:
        """Bounds for ICC(form, 1): those of the F test, widened where ratings are not normal."""
        from scipy.special import fdtri

        if form == 2:
            return self._random_raters_interval(prob)
        items, noise = self._one_way if form == 1 else self._two_way[:2]
        f = items.mean_square / max(noise.mean_square, _TINY)
        f = f / fdtri(items.freedom, noise.freedom, tails(prob)[::-1])
        normal = (f - 1) / (f - 1 + items.load)
        steps = np.square(np.diff(self.values)) / 2
        robust = interval(self._disagreement(form), steps, self.sample.sizes, prob)
        return min(normal[0], robust[0]), max(normal[1], robust[1])

    def _random_raters_interval(self, prob: float) -> tuple[float, float]:
        """The doubts about ICC(3,1) and about the raters' variance, added in quadrature (MOVER)."""
        from scipy.special import fdtri

        _, noise, raters = self._two_way
        # On a coarse scale two raters' means can tie exactly, which does not prove them equal.
        step = np.abs(np.diff(self.values)).min()
        grain = step**2 / len(self._residuals)
        f = (raters.mean_square + grain / 4) / (noise.mean_square + grain)
        f /= np.append(1, fdtri(raters.freedom, noise.freedom, tails(prob)))
        offsets = np.maximum(f - 1, 0) / raters.load  # as a multiple of the noise
        consistency = np.array([self.estimate(3), *self.interval(3, prob)])[:, None]
        # Rows and columns both run: the estimate, the lower end, the upper end.
        icc = consistency / (1 + offsets * (1 - consistency))
        # Raters' means can differ only by whole steps on some items, which shows as noise. Were
        # raters in general more alike than these, that noise would go too. It averages out over
        # many raters.
        forced = np.minimum(step * np.sqrt(offsets / (np.pi * max(noise.mean_square, _TINY))), 1)
        icc[:, 2] += (1 - icc[:, 2]) * (forced[0] - forced[2]) / raters.freedom
        down, up = np.hypot(icc[1:, 0] - icc[0, 0], icc[0, 1:] - icc[0, 0])
        lower, upper = np.clip([icc[0, 0] - down, icc[0, 0] + up], icc.min(), icc.max())
        return min(lower, self.estimate(2)), max(upper, self.estimate(2))

    def of_mean(self, single: float) -> float:
        """The reliability of the mean of an item's ratings, by the Spearman-Brown formula."""
        divisor = 1 + (self.raters_per_item - 1) * single
        return self.raters_per_item * single / divisor if divisor > 1e-12 else -np.inf

    @cached_property
    def raters_per_item(self) -> float:
        """The harmonic mean, under which the mean ratings have the right average noise."""
        return 1 / np.mean(1 / self.sample.sizes)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Floats, float]:
        """Each item and rater pair, its centred mean rating, and the mean variance of repeats."""
        sample = self.sample
        item, rater, score, repeats = sample.item, sample.rater, self.values[sample.label], 0.0
        if sample.cell is not None and sample.weight is not None:
            means = np.bincount(sample.cell, score * sample.weight)
            repeats = float(sample.weight @ np.square(score - means[sample.cell]) / len(means))
            first = first_rows(sample.cell, len(means))
            item, rater, score = item[first], rater[first], means
        return item, rater, score - score.mean(), repeats

    def _within_items(self, values: Floats) -> Floats:
        item = self._cells[0]
        return values - (np.bincount(item, values) / self.sample.sizes)[item]

    @cached_property
    def _deviations(self) -> Floats:
        return self._within_items(self._cells[2])

    def _source(self, squares: Any, freedom: int, load: Any = 0) -> Source:
        if freedom < 1:
            raise NotApplicable(
                "too few items or shared ratings to tell items, raters and noise apart"
            )
        return Source(max(squares, 0) / freedom + self._cells[3], freedom, load / freedom)

    @cached_property
    def _one_way(self) -> tuple[Source, Source]:
        """Items, and the noise within them."""
        score, sizes, within = (
            self._cells[2],
            self.sample.sizes,
            self._deviations @ self._deviations,
        )
        load = len(score) - sizes @ sizes / len(score)
        return (
            self._source(score @ score - within, len(sizes) - 1, load),
            self._source(within, len(score) - len(sizes)),
        )

    @cached_property
    def _offsets(self) -> Floats:
        """The raters' least-squares offsets."""
        rater = self._cells[1]
        given, sums = np.bincount(rater), np.bincount(rater, self._deviations)
        if self.sample.is_complete:
            return sums / given
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import LinearOperator, cg

        normal = LinearOperator(
            (len(given),) * 2,
            lambda b: np.bincount(rater, self._within_items(b[rater])),
            dtype=float,
        )
        offsets, unfinished = cg(normal, sums, rtol=1e-9, atol=1e-11, M=diags_array(1 / given))
        if unfinished:
            raise NotApplicable(
                "the raters overlap too little to tell their offsets from the items"
            )
        return offsets

    @cached_property
    def _residuals(self) -> Floats:
        return self._deviations - self._within_items(self._offsets[self._cells[1]])

    @cached_property
    def _two_way(self) -> tuple[Source, Source, Source]:
        """Items after raters, the noise, and raters after items."""
        item, rater, score, _ = self._cells
        count, items, raters = len(score), len(self.sample.sizes), self.sample.rater_count
        panels = 1 if self.sample.is_complete else _count_panels(item, rater, items, raters)
        noise = self._residuals @ self._residuals
        by_rater = np.square(np.bincount(rater, score)) @ (1 / np.bincount(rater))
        return (
            self._source(score @ score - by_rater - noise, items - panels, count - raters),
            self._source(noise, count - items - raters + panels),
            self._source(
                self._deviations @ self._deviations - noise, raters - panels, count - items
            ),
        )

    def _disagreement(self, form: int) -> Disagreement:
        """ICC(form, 1) as 1 - noise / (noise + item variance), with each item's effect on both."""
        (item, rater, score, repeats), sizes = self._cells, self.sample.sizes
        items, noise = self._one_way if form == 1 else self._two_way[:2]
        residuals = self._deviations if form == 1 else self._residuals
        if form != 1:
            score = score - (np.bincount(rater, score) / np.bincount(rater))[rater]
        total = noise.mean_square + items.variance(noise)

        def terms(values: Floats, shares: Floats, level: float) -> Floats:
            squares = np.bincount(item, values**2) + repeats * shares + _TINY * shares
            return level * (squares / squares.sum() - shares / shares.sum())

        mean = self.sample.totals @ self.values / self.sample.totals.sum()
        return Disagreement(
            noise.mean_square,
            total,
            terms(residuals, sizes - 1, noise.mean_square),
            terms(score, sizes, total),
            np.square(self.values - mean),
        )


def _count_panels(item: Ints, rater: Ints, items: int, raters: int) -> int:
    """How many sets of raters there are that share no item with each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = (np.ones(len(item), bool), (rater, rater[first_rows(item, items)][item]))
    return connected_components(coo_array(links, shape=(raters, raters)), directed=False)[0]
