"""Word weights, for the sampler, as coordinates in the span of the items.

Thousands of words can imitate any item effects, and the two scales then mix slowly unless the
sampler knows just how the words overlap. With few enough items, an item × item matrix tells it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.design.columns import Columns, per_draw

MOST_ITEMS = 2_000


@dataclass(frozen=True, eq=False)
class WordSpan:
    """The `words`' singular values, and their left singular `vectors`, item × direction."""

    words: Columns
    vectors: Floats
    singular: Floats

    @classmethod
    def of(cls, words: Columns) -> WordSpan | None:
        """None if the columns are not words, or there are too many items."""
        if words.topics is None or words.matrix.shape[0] > MOST_ITEMS:
            return None
        in_topics = words.matrix @ words.topics
        gram = (words.matrix @ words.matrix.T).toarray()
        values, vectors = np.linalg.eigh(gram - in_topics @ in_topics.T)
        kept = values > 1e-9 * np.trace(gram)
        return cls(words, vectors[:, kept], np.sqrt(values[kept]))

    @property
    def matrix(self) -> Floats:
        """A dense column for each direction, which can stand in for the words."""
        return self.vectors * self.singular

    def coordinates(self, weights: Floats) -> Floats:
        """Draw × direction × score, from word weights."""
        return per_draw(self._coordinates, weights)

    def weights(self, values: Floats, scale: Floats, rng: np.random.Generator | None) -> Floats:
        """The inverse of `coordinates`. `rng` draws what lies outside the span from its prior."""
        shape = len(values), self.words.count, values.shape[2]
        noise = rng.standard_normal(shape) * scale[:, None, None] if rng else np.zeros(shape)
        return noise + per_draw(self._weights, values - self.coordinates(noise))

    def _coordinates(self, weights: Floats) -> Floats:
        return self.vectors.T @ self.words.times(weights) / self.singular[:, None]

    def _weights(self, values: Floats) -> Floats:
        return self.words.transposed_times(self.vectors @ (values / self.singular[:, None]))
