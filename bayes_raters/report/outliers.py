"""Which raters differ from their colleagues by more than raters usually do. No model is fitted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings

FEWEST = 10
"""A rater with fewer ratings beside colleagues is never singled out."""
LEAN = 0.15
"""The least excess use of a label that is worth a reader's time."""
FALSE_DISCOVERIES = 0.05

_SD_PER_MAD = 1 / NormalDist().inv_cdf(0.75)


@dataclass(frozen=True, eq=False)
class Colleagues:
    """The ratings of items that another rater also rated.

    Attributes
    ----------
    pair
        For each rating, the number of its item and rater, which a rater's repeats share.
    others
        For each rating, how many ratings its item has from other raters.
    """

    data: Ratings
    pair: Ints
    others: Ints

    @classmethod
    def of(cls, data: Ratings) -> Colleagues:
        """Set aside the items that one rater alone saw."""
        pair = pd.factorize(data.item * len(data.raters) + data.rater)[0]
        others = np.bincount(data.item)[data.item] - np.bincount(pair)[pair]
        return cls(data.take(others > 0), pair[others > 0], others[others > 0])

    def table(self) -> pd.DataFrame:
        """A row per rater.

        The columns are their ratings here (``shared``), whether those are enough (``judged``), the
        share of colleagues who gave the same label (``matches``), and whether they follow their
        colleagues clearly less than the median rater does (``trails``). ``overused`` is the label
        that they most favour, ``own`` and ``others`` its shares of their ratings and colleagues',
        and ``leans`` whether that gap is large and clearly beyond the `usual_leaning`.
        """
        own, others, noise = self._usage
        spread = np.sqrt(noise + np.square(self.usual_leaning.to_numpy()[:, None]))
        excess = own - others - self._median(own - others)
        leans = self._discoveries(ratio(excess, spread)) & (np.minimum(excess, own - others) > LEAN)
        most = (own - others + leans).argmax(axis=0), np.arange(own.shape[1])
        match = np.zeros(len(self.data))
        for gave in self._each_label():
            match += gave * self._of_others(gave)
        columns = {
            "shared": self.data.rater_counts,
            "judged": self._judged,
            "matches": np.where(self.data.rater_counts, self._mean(match), np.nan),
            "trails": self._trails(self._concordance() if self.data.graded else match),
            "overused": self.data.labels[most[0]],
            "own": own[most],
            "others": others[most],
            "leans": leans[most],
        }
        return pd.DataFrame(columns, self.data.raters)

    @cached_property
    def usual_leaning(self) -> pd.Series:
        """For each label, the spread of raters' excess use of it, beyond sampling noise.

        On a matter of taste most raters lean somewhere. As in an overdispersed funnel plot, a rater
        is tested against this spread too, which a few outliers cannot inflate.
        """
        own, others, noise = self._usage
        spread = _SD_PER_MAD * self._median(np.abs(own - others - self._median(own - others)))
        return pd.Series(np.sqrt((spread**2 - self._median(noise)).clip(0))[:, 0], self.data.labels)

    @cached_property
    def _usage(self) -> Floats:
        """Label × rater: their own share of the label, colleagues', and the variance of the gap."""
        rows = []
        for gave in self._each_label():
            theirs = self._of_others(gave)
            rows.append([self._mean(gave), self._mean(theirs), self._noise(gave - theirs)])
        return np.swapaxes(rows, 0, 1)

    def _concordance(self) -> Floats:
        """Terms whose mean is the correlation with colleagues, in which harshness is no fault."""

        def standardised(values: np.ndarray) -> Floats:
            centred = (values - self._mean(values)[self.data.rater]).round(9)
            return ratio(centred, np.sqrt(self._mean(centred**2))[self.data.rater])

        return standardised(self.data.label) * standardised(self._of_others(self.data.label))

    def _trails(self, scores: Floats) -> Bools:
        means, counts = self._mean(scores), self.data.rater_counts
        noise = self._noise(scores - means[self.data.rater])
        # A few ratings can be alike by luck, so nobody is taken to be steadier than the median.
        noise = np.maximum(noise, ratio(self._median(noise * counts), counts))
        return self._discoveries((self._median(means) - means) / np.sqrt(noise.clip(1e-12)))

    def _discoveries(self, z: Floats) -> Bools:
        """Which one-sided z scores of judged raters pass Benjamini and Hochberg's test."""
        from scipy.stats import false_discovery_control, norm

        tested, found = np.broadcast_to(self._judged, z.shape), np.zeros(z.shape, bool)
        found[tested] = false_discovery_control(norm.sf(z[tested])) < FALSE_DISCOVERIES
        return found

    @property
    def _judged(self) -> Bools:
        return self.data.rater_counts >= FEWEST

    def _each_label(self) -> Iterator[Bools]:
        return (self.data.label == k for k in range(len(self.data.labels)))

    def _of_others(self, values: np.ndarray) -> Floats:
        """For each rating, the mean over other raters' ratings of its item."""
        item, pair = self.data.item, self.pair
        return (np.bincount(item, values)[item] - np.bincount(pair, values)[pair]) / self.others

    def _mean(self, values: np.ndarray) -> Floats:
        counts = self.data.rater_counts
        return ratio(np.bincount(self.data.rater, values, len(counts)), counts)

    def _noise(self, values: Floats) -> Floats:
        """The variance of each rater's mean. Their repeats of an item are one piece of evidence."""
        squares = self._mean(values * np.bincount(self.pair, values)[self.pair])
        return ratio(squares.clip(0), self.data.rater_counts)

    def _median(self, values: Floats) -> Floats:
        """Over the judged raters, along the last axis; 0 if there are none."""
        if not self._judged.any():
            return np.zeros_like(values[..., :1])
        return np.median(values[..., self._judged], axis=-1, keepdims=True)
