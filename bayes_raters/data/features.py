"""Item features and rater attributes, as MRCL uses them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.data.curves import Curves
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.items import Items

TOPICS = 8


@dataclass(frozen=True, eq=False)
class Features:
    """The dense features that raters weigh in their own ways, and the columns that they share.

    A few dozen ratings say nothing about one rater's view of a rare word. So sparse features
    contribute their leading singular directions (`topics`, as in latent semantic analysis) as
    dense features. What is left gets one set of weights for all raters, as do `curves` and `groups`
    (each with its share of the items).
    """

    encoder: Encoder
    topics: Floats
    topic_mean: Floats
    topic_sd: float
    curves: Curves | None = None
    groups: pd.Series | None = None

    @classmethod
    def learn(cls, items: Items, robust: bool, curves: bool, groups: bool) -> Features:
        """Learn from these items alone."""
        encoder = Encoder.learn(items, robust)
        wide = encoder.sparse(items)
        features = cls(encoder, *_topics(wide))
        if curves and (found := Curves.learn(features._dense(items, wide))).components.size:
            features = replace(features, curves=found)
        if groups and items.group is not None and items.group.nunique() > 1:
            shares = items.group.value_counts(normalize=True, sort=False, dropna=False)
            features = replace(features, groups=shares[shares > 0])
        return features

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Features:
        """The inverse of `state`."""
        parts: dict[str, Any] = state | {"encoder": Encoder(**state["encoder"])}
        parts["curves"] = state["curves"] and Curves(**state["curves"])
        return cls(**parts)

    def state(self) -> dict[str, Any]:
        """Arrays and plain values, for saving."""
        curves = self.curves and vars(self.curves)
        return vars(self) | {"encoder": vars(self.encoder), "curves": curves}

    @property
    def names(self) -> pd.Index:
        """The names of the dense features. A topic is named after its strongest words."""
        words, shown = self.encoder.sparse_names, self.encoder.whole_words()[0]
        topics = [
            f"topic {number + 1}: {', '.join(words[w] for w in shown[np.argsort(-topic)[:3]])}"
            for number, topic in enumerate(self.topics[shown].T)
        ]
        return pd.Index([*self.encoder.dense_names, *topics], name="feature", tupleize_cols=False)

    def encode(self, items: Items) -> tuple[Floats, Any]:
        """The dense features of these items, and their sparse ones or None."""
        wide = self.encoder.sparse(items)
        return self._dense(items, wide), wide

    def _dense(self, items: Items, wide: Any) -> Floats:
        x = self.encoder.dense(items)
        if wide is None:
            return x
        return np.hstack([x, (wide @ self.topics - self.topic_mean) / self.topic_sd])


def _topics(wide: Any) -> tuple[Floats, Floats, float]:
    """The leading directions of sparse features, with the mean and spread of their scores."""
    if wide is None or min(wide.shape) < 2:
        return np.empty((0 if wide is None else wide.shape[1], 0)), np.empty(0), 1.0
    from scipy.sparse.linalg import svds

    _, strength, rows = svds(wide, min(TOPICS, min(wide.shape) - 1), rng=0)
    rows = rows[np.argsort(-strength)[: np.count_nonzero(strength > 1e-6 * strength.max())]]
    topics = rows.T * np.sign(np.sum(rows**3, axis=1) + 1e-12)
    scores = wide @ topics
    return topics, scores.mean(axis=0), np.sqrt(scores.var(axis=0).mean()) or 1.0


def learn_attributes(raters: pd.DataFrame, names: tuple[str, ...] | None) -> Encoder:
    """Rules for the named rater attributes, or for all that could describe a group of raters."""
    if names is None:
        # A name or an e-mail address describes one rater, whom the rater's own weights cover.
        levels = raters.select_dtypes(exclude=["number", "bool"]).nunique()
        present = raters[levels.index].count()
        return Encoder.learn(Items(raters.drop(columns=levels.index[levels > present * 2 / 3])))
    if missing := [name for name in names if name not in raters]:
        raise InputError(
            f"The raters have no attribute {missing[0]!r}. Add it to the raters table, or choose "
            f"from: {', '.join(map(str, raters.columns)) or 'none'}."
        )
    return Encoder.learn(Items(raters[list(names)]))
