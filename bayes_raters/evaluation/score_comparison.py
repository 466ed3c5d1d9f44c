"""The result of comparing models of continuous ratings."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.jackknife import Jackknife
from bayes_raters.evaluation.rivals.averages import OVERALL
from bayes_raters.evaluation.verdict import TRUTH, the
from bayes_raters.evaluation.wording import decimals


class ScoreComparison(Comparison):
    """A `Comparison` by root mean squared error and mean absolute error, on the ratings' scale."""

    loss = "rmse"
    floor = OVERALL

    @cached_property
    def advice(self) -> str:
        """What the findings do not show and, for scoring rated items, which model to use."""
        limit = self._limit
        if not self._judged_by_raters or self.best == self.floor:
            return limit
        if self._choice[1] == TRUTH:
            return f"{limit} Use {the(self.best)} to score these items: it is ahead on gold."
        return (
            f"{limit} Of these models, {the(self.best)} is the best guess for scoring the items, "
            "though knowing a rater's habits helps more to predict them than to score an item."
        )

    def summary(self) -> pd.DataFrame:
        """`table` as text for reading: rounded, with the main intervals in brackets."""
        form = f".{decimals(self.data.values, 3)}f"
        columns: dict[str, Any] = {
            "RMSE": self._bracketed("rmse", form),
            "behind the best": ["", *self._bracketed("difference", f"+{form}")[1:]],
            "MAE": self._bracketed("mae", form),
        }
        if self.on_gold:
            columns["RMSE on gold"] = self.on_gold.table["rmse"].map(f"{{:{form}}}".format)
        return pd.DataFrame(columns, self.table.index).rename_axis(None)

    @property
    def _judged_by_raters(self) -> bool:
        return self.task == "rated_items" and self.target != "gold"

    @cached_property
    def _choice(self) -> tuple[str, str | None]:
        if not self._judged_by_raters or self.leader == self.floor:
            return self.leader, self.question
        return self._unless_gold_objects(self.leader, self.question)

    def _in_words(self, value: float) -> str:
        where = f" on the {len(self.cases.item):,} gold scores" * (self.target == "gold")
        return f"RMSE{where}, {value:.{decimals(self.data.values, 3)}f}"

    def _outcomes(self, answer: Any) -> dict[str, Any]:
        truth = self.cases.truth
        return {"target": truth, "predicted": answer.values, "error": answer.values - truth}

    def _jackknife(self, model: str) -> dict[str, Jackknife]:
        error = self.answers[model].values - self.cases.truth
        square, absolute = (Jackknife.of_mean(e, self._unit) for e in (error**2, np.abs(error)))
        root = replace(
            square, estimate=square.estimate**0.5, left_out=square.left_out.clip(0) ** 0.5
        )
        scores = {"rmse": root, "mae": absolute}
        return {n: replace(s, score=n, widening=self._widening) for n, s in scores.items()}
