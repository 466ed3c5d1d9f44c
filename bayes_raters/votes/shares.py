"""What both votes share: each label's share of an item's weight, and when a share wins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL, Fit
from bayes_raters.base.model import Model, is_number
from bayes_raters.base.scores import informedness, ratio
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError


def winning_share(threshold: float) -> float:
    """The least share that wins: above one half, and at least the threshold, to rounding error."""
    return max(0.5 + 1e-9, threshold - 1e-9)


@dataclass(frozen=True, repr=False, kw_only=True)
class Vote(Model):
    """A model in which a label wins by its share of an item's ratings."""

    threshold: float = 0.5

    def __post_init__(self) -> None:
        if not is_number(self.threshold, 0.5, 1):
            raise InputError(f"threshold is {self.threshold!r}: give a share from 0.5 to 1.")

    def describe(self) -> list[str]:
        needs = "above 0.5" if self.threshold == 0.5 else f"at least {self.threshold:g}"
        return [f"a label has the majority when its share is {needs}"]


class VoteFit(Fit):
    """The shares of a vote. `consensus` is each item's leading label, `majority` its winner."""

    model: Vote

    def _tally(self) -> np.ndarray:
        """The weight behind each label of each item."""
        return self.data.votes if self._repeats_count else self.data.rater_votes

    @property
    def _repeats_count(self) -> bool:
        """Whether each of a rater's repeats is a vote, as in fits saved in formats 1 and 2."""
        return "repeats_count" in self.state

    def _consensus_proba(self) -> Floats:
        tally = self._tally()[self.data.rated]
        return tally / tally.sum(axis=1, keepdims=True)

    @cached_property
    def winners(self) -> Ints:
        """For every item, the position of the label that has the majority, or -1."""
        shares = self._rated_proba
        decided = shares.max(axis=1) >= winning_share(self.model.threshold)
        winners = np.full(len(self.data.items), -1)
        winners[self.data.rated] = np.where(decided, shares.argmax(axis=1), -1)
        return winners

    def majority(self) -> pd.Series:
        """The label whose share passes the threshold, and a missing value where none does.

        Examples
        --------
        >>> import bayes_raters as br
        >>> fit = br.MajorityVote(threshold=1).fit(br.simulate(items=50, random_seed=0))
        >>> bool(fit.majority().isna().any())
        True
        """
        data = self.data
        kinds = pd.Index(list(data.labels), tupleize_cols=False)
        labels = pd.Categorical.from_codes(self.winners[data.rated], kinds)
        return pd.Series(labels, data.items[data.rated], name="label")

    def raters(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A row per rater, who is compared with the other raters of the same items.

        ``accuracy`` is the mean share of those others that gave the same label, and ``skill`` is
        Youden's J against their labels. With two labels or ordered ones, ``bias`` is how many
        labels later the rater is on average. Otherwise it is the share of their ratings that would
        have to change to match the others' label frequencies. All are missing for a rater who
        shares no item with anyone, and skill is if the others only ever gave one label.
        """
        data = self.data
        data.require_rater_ids("The table of raters")
        raters, classes = len(data.raters), len(data.labels)
        pair = np.unique(data.item * raters + data.rater, return_inverse=True)[1]
        others = np.bincount(data.item)[data.item] - np.bincount(pair)[pair]
        counted = np.bincount(data.rater, others > 0, raters)
        agreed, theirs, excess = np.zeros((3, raters, classes))
        for label in range(classes):
            said = data.label == label
            share = ratio(data.votes[data.item, label] - np.bincount(pair, said)[pair], others)
            agreed[:, label] = np.bincount(data.rater, share * said, raters)
            theirs[:, label] = np.bincount(data.rater, share, raters)
            excess[:, label] = np.bincount(data.rater, said * (others > 0) - share, raters)
        signed = data.ordered or classes == 2
        bias = excess @ np.arange(classes) if signed else np.abs(excess).sum(axis=1) / 2
        columns = {
            "count": data.rater_counts,
            "bias": ratio(bias, counted, np.nan),
            "skill": informedness(ratio(agreed, theirs), np.count_nonzero(theirs, axis=1)),
            "accuracy": ratio(agreed.sum(axis=1), counted, np.nan),
        }
        return pd.DataFrame(columns, data.raters)

    def describe(self) -> list[str]:
        undecided = np.count_nonzero(self.winners[self.data.rated] < 0)
        return [f"items with no majority at threshold {self.model.threshold:g}: {undecided:,}"]
