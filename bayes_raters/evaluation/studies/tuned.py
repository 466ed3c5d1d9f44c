"""A model that chooses among settings by cross-validation inside its training data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_raters.base.scores import macro_f1, majority
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.loop import cross_validate
from bayes_raters.evaluation.predictions import item_answer
from bayes_raters.evaluation.splits import make_splits


@dataclass(frozen=True)
class Tuned:
    """Fits the candidate with the least held-out consensus loss, the earliest among equals.

    `as_paper` takes the greatest macro-F1 instead, with the MRCL paper's rule for ties.
    """

    candidates: Sequence[Any]
    task: str
    folds: int | None
    random_seed: int | None = 0
    as_paper: bool = False

    def losses(self, data: Ratings, n_jobs: int | None = None, progress: bool = False) -> Floats:
        """Each candidate's consensus loss, or 1 − macro-F1."""
        splits = make_splits(data, self.task, "majority", self.folds, self.random_seed)
        cases = Cases.of_items(splits, keep_ties=self.as_paper)
        models = {f"candidate {n + 1}": model for n, model in enumerate(self.candidates)}
        results = cross_validate(data, models, splits, item_answer, n_jobs, progress)
        answers = map(cases.join, results.values())
        if self.as_paper:
            return 1 - macro_f1(np.array([cases.confusion(a.without_ties()) for a in answers]))
        return np.array([cases.loss(answer) for answer in answers])

    def fit(self, data: Ratings) -> Any:
        """The best candidate, fitted to all these ratings, or the first if none can be held out."""
        best = 0
        if len(self.candidates) > 1:
            with suppress(InputError):
                best = int(majority(-self.losses(data)))
        return self.candidates[best].fit(data)
