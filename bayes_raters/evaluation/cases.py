"""The cases that are scored, gathered from all folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_raters.base.scores import leaders, majority, middles
from bayes_raters.common.arrays import Bools, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.predictions import Answer, Scores
from bayes_raters.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class Cases:
    """Held-out items or ratings, each with its fold and its right score or label's position.

    `scored` says which of all the cases that were predicted these are.
    """

    item: Ints
    fold: Ints
    truth: np.ndarray
    scored: Bools
    rater: Ints | None = None

    def __post_init__(self) -> None:
        if not len(self.item) or (self.item == self.item[0]).all():
            raise InputError(
                "Fewer than 2 items can be scored, as the others are tied, unrated or lack gold. "
                "Add items or ratings."
            )

    @classmethod
    def of_items(
        cls, splits: Sequence[Split], keep_ties: bool = False, median: bool = False
    ) -> Cases:
        """The items whose held-out verdict is not tied, or all, a tie going to the earliest.

        The verdict is the majority or the `median`. Scores have none, and are scored where known.
        """
        item = np.concatenate([split.items for split in splits])
        evidence = np.concatenate([split.evidence for split in splits])
        fold = np.repeat(np.arange(len(splits)), [len(split.items) for split in splits])
        if evidence.ndim == 1:
            known = ~np.isnan(evidence)
            return cls(item[known], fold[known], evidence[known], known)
        evidence = middles(evidence) if median else evidence
        scored = (leaders(evidence).sum(axis=1) == 1) | keep_ties
        return cls(item[scored], fold[scored], majority(evidence)[scored], scored)

    @classmethod
    def of_ratings(cls, data: Ratings, splits: Sequence[Split]) -> Cases:
        """Every rating of the held-out items."""
        parts = [split.rows for split in splits]
        rows = np.concatenate(parts)
        fold = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        everything = np.ones(len(rows), bool)
        truth = data.values if data.continuous else data.label
        return cls(data.item[rows], fold, truth[rows], everything, data.rater[rows])

    def join(self, answers: Sequence[Any]) -> Any:
        """One model's answers for these cases, from its answers in each fold."""
        if isinstance(answers[0], Scores):
            values = np.concatenate([answer.values for answer in answers])
            return Scores(values[self.scored], answers[0].carried)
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
