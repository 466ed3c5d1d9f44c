"""Dawid-Skene: each item has one true class, and each rater a confusion matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from bayes_raters.base.fit import Fit, summarise
from bayes_raters.base.model import Model
from bayes_raters.data.arrays import Floats
from bayes_raters.data.ratings import Ratings


@dataclass(frozen=True, repr=False, kw_only=True)
class DawidSkene(Model):
    """Infer each item's true class and each rater's confusion matrix."""

    name: ClassVar[str] = "dawid-skene"

    hierarchical: bool = True

    @classmethod
    def classic(cls) -> DawidSkene:
        """The 1979 model, by maximum likelihood."""
        return cls(hierarchical=False)

    @classmethod
    def fit_type(cls) -> type[DawidSkeneFit]:
        return DawidSkeneFit

    def describe(self) -> list[str]:
        return ["class ~ Categorical(prevalence)", "rating ~ Categorical(confusion[rater, class])"]

    def fit(self, data: Ratings) -> DawidSkeneFit:
        """Learn from the ratings by EM, starting from the vote."""
        classes, raters = len(data.labels), len(data.raters)
        cell = data.rater * classes + data.label
        proba = data.votes / np.maximum(data.votes.sum(axis=1, keepdims=True), 1)
        prior = 0.5 + np.eye(classes) if self.hierarchical else 1e-10
        for _ in range(50):
            prevalence = (proba[data.rated].sum(axis=0) + 1e-10) / len(data.rated)
            counts = np.stack([np.bincount(cell, p[data.item], raters * classes) for p in proba.T])
            confusion = counts.reshape(classes, raters, classes).swapaxes(0, 1) + prior
            confusion /= confusion.sum(axis=2, keepdims=True)
            logs = np.log(confusion)[data.rater, :, data.label]
            score = np.column_stack([np.bincount(data.item, c, len(proba)) for c in logs.T])
            proba = prevalence * np.exp(score - score.max(axis=1, keepdims=True))
            proba /= proba.sum(axis=1, keepdims=True)
        posterior = {"prevalence": prevalence[None, None], "confusion": confusion[None, None]}
        return DawidSkeneFit(self, data, posterior, {"proba": proba[data.rated]})


class DawidSkeneFit(Fit):
    """A fitted Dawid-Skene model."""

    def _consensus_proba(self) -> Floats:
        return self.state["proba"]

    def _dims(self) -> dict[str, tuple[str, ...]]:
        return {"prevalence": ("label",), "confusion": ("rater", "true_label", "label")}

    def raters(self) -> pd.DataFrame:
        right = np.diagonal(self.draws("confusion"), axis1=2, axis2=3).mean(axis=2)
        columns = {"count": self.data.rater_counts, "bias": 0.0} | summarise("skill", right)
        return pd.DataFrame(columns, self.data.raters)
