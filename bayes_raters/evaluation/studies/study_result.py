"""What the results of all studies have in common."""

from abc import ABC, abstractmethod
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.scores import class_scores, macro
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, setting
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.wording import for_notebook, paragraph


class Study(ABC):
    """A result with named tables. ``br.study_figures`` draws its figures."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by name."""

    @abstractmethod
    def _sections(self) -> list[tuple[str, pd.DataFrame]]:
        """The main tables, each under a heading."""

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{paragraph(heading)}\n{table.to_string(float_format='{:.3f}'.format)}"
            for heading, table in self._sections()
        )

    def _repr_html_(self) -> str:
        parts = (
            f"<p>{escape(heading)}</p>{table.to_html(border=0, float_format='{:.3f}'.format)}"
            for heading, table in self._sections()
        )
        return for_notebook("".join(parts))


def metrics(confusion: np.ndarray) -> dict[str, Floats]:
    """Accuracy, and macro F1, recall and precision, from confusion counts."""
    accuracy = np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum(axis=(-2, -1))
    return {"accuracy": accuracy} | {name: macro(v) for name, v in class_scores(confusion).items()}


def scores_by(comparison: Comparison, by: Any, ids: pd.Index) -> pd.DataFrame:
    """Every model's `metrics` for each value of `by` that occurs, which `ids` name."""
    present, position, counts = np.unique(by, return_inverse=True, return_counts=True)
    frames = {
        name: pd.DataFrame(
            {"cases": counts, **metrics(comparison.cases.confusion(answer, position))},
            ids[present],
        )
        for name, answer in comparison.answers.items()
    }
    return pd.concat(frames, names=["model"])


def require_labels(data: Ratings) -> None:
    """Refuse continuous scores, which no paper's study is about."""
    if data.continuous:
        raise InputError(
            "The study counts votes for labels, and these ratings are continuous scores. "
            f"Use compare, or read them with {setting(label_type='ordinal')}."
        )
