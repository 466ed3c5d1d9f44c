"""The cases that are scored, gathered from all folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_raters.base.scores import leaders, majority
from bayes_raters.common.arrays import Bools, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.predictions import Answer
from bayes_raters.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class Cases:
    """Held-out items or ratings, each with its fold and the position of its right label.

    `scored` says which of all the cases that were predicted these are.
    """

    item: Ints
    fold: Ints
    truth: Ints
    scored: Bools
    rater: Ints | None = None

    def __post_init__(self) -> None:
        if not len(self.item) or (self.item == self.item[0]).all():
            raise InputError(
                "Fewer than 2 items can be scored, as the others are tied, unrated or lack gold. "
                "Add items or ratings."
            )

    @classmethod
    def of_items(cls, splits: Sequence[Split], keep_ties: bool = False) -> Cases:
        """The items whose held-out majority is not tied, or all, a tie going to the earliest."""
        item = np.concatenate([split.items for split in splits])
        evidence = np.concatenate([split.evidence for split in splits])
        fold = np.repeat(np.arange(len(splits)), [len(split.items) for split in splits])
        scored = (leaders(evidence).sum(axis=1) == 1) | keep_ties
        return cls(item[scored], fold[scored], majority(evidence)[scored], scored)

    @classmethod
    def of_ratings(cls, data: Ratings, splits: Sequence[Split]) -> Cases:
        """Every rating of the held-out items."""
        parts = [split.rows for split in splits]
        rows = np.concatenate(parts)
        fold = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        everything = np.ones(len(rows), bool)
        return cls(data.item[rows], fold, data.label[rows], everything, data.rater[rows])

    def join(self, answers: Sequence[Answer]) -> Answer:
        """One model's answers for these cases, from its answers in each fold."""
        proba = np.concatenate([answer.proba for answer in answers])
        choice = np.concatenate([answer.choice for answer in answers])
        return Answer(proba[self.scored], choice[self.scored], answers[0].carried)

    def confusion(self, answer: Answer, by: Ints | None = None) -> np.ndarray:
        """Counts of true × predicted label, after a first axis for each value of `by` if given."""
        classes = answer.choice.shape[1]
        row = self.truth if by is None else by * classes + self.truth
        rows = classes if by is None else (by.max() + 1) * classes
        counts = np.column_stack([np.bincount(row, said, rows) for said in answer.choice.T])
        return counts if by is None else counts.reshape(-1, classes, classes)

    def loss(self, answer: Answer) -> float:
        """The share of cases that are predicted wrongly."""
        return float(1 - answer.choice[np.arange(len(self.truth)), self.truth].mean())
