"""Smooth functions of the features that a linear score leaves out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_raters.data.arrays import Floats

CURVES = 64
LANDMARKS = 256


@dataclass(frozen=True, eq=False)
class Curves:
    """The leading components of a Gaussian kernel without its linear term.

    Independent normal weights on them give similar items similar effects. Leaving out the linear
    term leaves straight trends to the feature weights, and far from the training items every
    curve flattens out.
    """

    landmarks: Floats
    components: Floats
    mean: Floats

    @classmethod
    def learn(cls, x: Floats) -> Curves:
        """Find the components from items spread evenly from the typical to the unusual."""
        unusual = np.square(x).sum(axis=1) + 1e-6 * x @ np.sin(1 + np.arange(x.shape[1]))
        landmarks = x[np.argsort(unusual)[:: -(-len(x) // LANDMARKS)]]
        kernel = _kernel(landmarks, landmarks)
        mean = kernel.mean(axis=0)
        strength, vectors = np.linalg.eigh(kernel - mean - mean[:, None] + mean.mean())
        strength, vectors = strength[::-1], vectors[:, ::-1]
        # Equally strong components have no order, so they are kept or dropped together.
        kept = strength > max(1e-4 * len(landmarks), 1.0001 * strength[CURVES:].max(initial=0))
        signs = np.sign(np.sin(1 + np.arange(len(vectors))) @ vectors[:, kept])
        return cls(landmarks, vectors[:, kept] * signs / np.sqrt(strength[kept]), mean)

    def __call__(self, x: Floats) -> Floats:
        """Item × curve."""
        blocks = np.array_split(x, 1 + len(x) // 1_000)
        return np.vstack(
            [(_kernel(b, self.landmarks) - self.mean) @ self.components for b in blocks]
        )


def _kernel(a: Floats, b: Floats) -> Floats:
    """exp(−‖a − b‖² / D), less the term of its series that is linear in a · b."""
    width = max(a.shape[1], 1)
    linear = 2 / width * a @ b.T
    decay = -(np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1)) / width
    return np.exp(decay + linear) - np.exp(decay) * linear
