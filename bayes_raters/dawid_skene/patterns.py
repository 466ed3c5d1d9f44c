"""Ratings as the likelihood sees them: distinct patterns of answers, with their counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

from bayes_raters.data.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings


@dataclass(frozen=True, eq=False)
class Patterns:
    """Items that got the same answers from the same raters, stored once.

    Attributes
    ----------
    answers
        Pattern × (rater, label): how often the rater gave the label. An anchor is the answer of
        one more rater, the last, who is never wrong.
    weight
        How many items have each pattern.
    of_item
        The pattern of each rated item.
    """

    answers: csr_array
    weight: Floats
    of_item: Ints
    classes: int

    @classmethod
    def of(cls, data: Ratings, anchors: Ints | None = None) -> Patterns:
        """Collapse the rated items. `anchors` holds each item's known class, or -1."""
        classes, raters = len(data.labels), len(data.raters)
        item, cell = data.item, data.rater * classes + data.label
        if anchors is not None:
            known = np.flatnonzero(anchors >= 0)
            item, cell = np.r_[item, known], np.r_[cell, raters * classes + anchors[known]]
        shape = len(data.items), (raters + 1) * classes
        answers = csr_array((np.ones(len(item)), (item, cell)), shape)
        # A sum of random 64-bit words names a pattern: a million items clash once in 10⁷ runs.
        words = np.random.default_rng(0).integers(2**64, size=shape[1], dtype=np.uint64)
        names = np.zeros(shape[0], np.uint64)
        np.add.at(names, item, words[cell])
        _, first, of_item, weight = np.unique_all(names[data.rated])
        return cls(answers[data.rated[first]], weight.astype(float), of_item, classes)

    @property
    def raters(self) -> int:
        """How many raters there are, whether or not they rated."""
        return self.answers.shape[1] // self.classes - 1

    @cached_property
    def sizes(self) -> Floats:
        """How many answers each pattern has, an anchor included."""
        return self.answers.sum(axis=1)

    def raters_of(self, chosen: Bools | bool = True) -> Bools:
        """Which raters answer in any of the chosen patterns."""
        answers = self._transposed @ (chosen * self.weight)
        return answers.reshape(-1, self.classes)[:-1].any(axis=1)

    @cached_property
    def _transposed(self) -> csc_array:
        return self.answers.T

    @cached_property
    def anchors(self) -> Floats:
        """Class × pattern: 1 at the known class of an anchored pattern."""
        return self.answers[:, -self.classes :].toarray().T

    @cached_property
    def vote_shares(self) -> Floats:
        """Class × pattern: the share of the votes, or the anchor where there is one."""
        votes = (self.answers @ np.tile(np.eye(self.classes), (self.raters + 1, 1))).T
        return np.where(self.anchors.any(axis=0), self.anchors, votes / votes.sum(axis=0))

    def infer(self, shares: Floats, responses: Floats) -> tuple[Floats, Floats]:
        """Bayes' rule: the state × pattern probabilities, and each pattern's log likelihood.

        `shares` is the prior of each state, and `responses` is rater × state × label. State s
        belongs to class s modulo the number of classes.
        """
        states = len(shares)
        logs = np.empty((self.raters + 1, self.classes, states))
        np.log(responses.swapaxes(1, 2), out=logs[:-1])
        own = np.arange(self.classes)[:, None] == np.arange(states) % self.classes
        logs[-1] = np.where(own, 0, -np.inf)
        # States go first because NumPy reduces a short last axis slowly.
        joint = np.add(
            (self.answers @ logs.reshape(-1, states)).T, np.log(shares)[:, None], order="C"
        )
        peak = joint.max(axis=0)
        joint -= peak
        np.exp(joint, out=joint)
        total = joint.sum(axis=0)
        joint /= total
        return joint, peak + np.log(total)

    def tally(self, proba: Floats) -> tuple[Floats, Floats]:
        """Expected items in each state, and expected answers as rater × state × label."""
        items = proba * self.weight
        answers = (self._transposed @ items.T).reshape(-1, self.classes, len(proba))
        return items.sum(axis=1), answers[:-1].swapaxes(1, 2)

    def starts(self, prior_answers: Floats) -> list[tuple[Floats, Floats]]:
        """Tallies from which to search: the vote's, then that of what the user knows, if anything.

        The second finds the right answer where most raters are reversed.
        """
        found = [self.tally(self.vote_shares)]
        if self.anchors.any() or prior_answers.any():
            known = self.tally(self.anchors)[1] + prior_answers + 1
            even = np.full(self.classes, 1 / self.classes)
            found.append(self.tally(self.infer(even, normalise(known))[0]))
        return found


def normalise(values: Floats) -> Floats:
    """Scale the last axis to sum to 1."""
    return values / total(values)


def total(values: Floats) -> Floats:
    """Sums over the last axis, which is kept. On a short axis this is faster than ``sum``."""
    return np.einsum("...l->...", values)[..., None]
