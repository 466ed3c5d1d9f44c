"""crowd-kit's aggregators, and any other with their interface."""

from __future__ import annotations

import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayes_raters.catalogue import MODELS
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.rivals.averages import SIMPLE


@dataclass(frozen=True)
class Aggregator:
    """Has ``fit_predict_proba`` or ``fit_predict``, of a frame of task, worker and label."""

    aggregator: Any

    @staticmethod
    def accepts(model: Any) -> bool:
        """Whether an object has that interface."""
        return hasattr(model, "fit_predict_proba") or hasattr(model, "fit_predict")

    def fit(self, data: Ratings) -> _Consensus:
        """Run a copy of the aggregator. If it gives only labels, each has a probability of 1."""
        from sklearn.base import BaseEstimator

        data.require_classes("A crowd-kit aggregator")
        data.require_rater_ids("A crowd-kit aggregator")
        columns = data.items[data.item], data.raters[data.rater], data.labels[data.label]
        table = pd.DataFrame(dict(zip(("task", "worker", "label"), columns, strict=True)))
        aggregator = deepcopy(self.aggregator)
        # Wawa and ZeroBasedSkill call scikit-learn's check_is_fitted, which fails without tags.
        with suppress(AttributeError):
            aggregator.__sklearn_tags__ = BaseEstimator().__sklearn_tags__
        if hasattr(aggregator, "fit_predict_proba"):
            scores = aggregator.fit_predict_proba(table)
        else:
            scores = pd.get_dummies(aggregator.fit_predict(table), dtype=float)
        # Some leave out the labels that an item never got, or give scores that do not sum to 1.
        scores = scores.astype(float).fillna(0).clip(lower=0)
        return _Consensus(scores.div(scores.sum(axis=1), axis=0))


@dataclass(frozen=True, eq=False)
class _Consensus:
    proba: pd.DataFrame

    def consensus_proba(self) -> pd.DataFrame:
        return self.proba


def by_name(name: str) -> Any:
    """The aggregator called ``mace`` or ``crowd-kit:MACE``, say, at its default settings."""
    known = ", ".join([*MODELS, *SIMPLE])
    unknown = f"There is no model {name!r}. Use one of {known}, a spec's .toml path"
    try:
        from crowdkit.aggregation import classification
    except ImportError as error:
        raise InputError(
            f"{unknown} or, after pip install 'bayes-raters[crowd-kit]', one of crowd-kit's "
            "aggregators, such as mace or glad."
        ) from error
    ours, kinds, shown = set(map(_letters, MODELS)), {}, []
    for kind in classification.__all__:
        kinds[f"crowdkit{_letters(kind)}"] = kind
        if _letters(kind) in ours:
            shown.append(f"crowd-kit:{kind}")
        else:
            kinds[_letters(kind)] = kind
            shown.append(kind)
    if _letters(name) not in kinds:
        raise InputError(f"{unknown}, or crowd-kit's {', '.join(shown)}.")
    return getattr(classification, kinds[_letters(name)])()


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
