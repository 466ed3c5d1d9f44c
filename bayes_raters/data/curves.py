"""Smooth functions of the features that a linear score leaves out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_raters.common.arrays import Floats

CURVES = 64
LANDMARKS = 256


@dataclass(frozen=True, eq=False)
class Curves:
    """A Nyström basis (Williams and Seeger, 2001) for a Gaussian process on the features.

    Independent normal weights on it give similar items similar effects. Each curve is orthogonal,
    over the training items, to the constant and to the features, so that straight trends belong to
    the weights alone. Only directions in which the items vary too little to fix a weight are
    spared, since with as many features as items no curve would be left.
    """

    landmarks: Floats
    components: Floats
    mean: Floats
    trend: Floats
    """(Feature, then constant) × curve: the least-squares fit that is taken out of each."""
    hollow: float = 0.0
    """The least squared distance of a training item from the centre."""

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
        components = vectors[:, kept] / np.sqrt(strength[kept])
        curves = cls(landmarks, components, mean, np.zeros((x.shape[1] + 1, kept.sum())))(x)

        centre = x.mean(axis=0)
        directions, size = _informed(x - centre)
        slopes = directions / size @ (((x - centre) @ directions).T @ curves)
        trend = np.vstack([slopes, curves.mean(axis=0) - centre @ slopes])
        curves -= x @ trend[:-1] + trend[-1]
        # Turned to their principal axes, the curves are orthogonal to each other as well.
        strength, turn = np.linalg.eigh(curves.T @ curves / len(x))
        turn = turn[:, strength > 1e-4][:, ::-1]
        turn = turn * np.sign(np.sin(1 + np.arange(len(landmarks))) @ components @ turn)
        return cls(
            landmarks, components @ turn, mean, trend @ turn, float(np.square(x).sum(axis=1).min())
        )

    def __call__(self, x: Floats) -> Floats:
        """Item × curve.

        With many features, items lie on a shell, and the kernel takes its empty centre to be near
        them all. So within the `hollow` the curves fade to 0, and are not extrapolated. New items
        fall there when principal components were fitted to the training items.
        """
        fade = np.minimum(
            (np.square(x).sum(axis=1, keepdims=True) + 1e-12) / (self.hollow + 1e-12), 1
        )
        x = x / np.sqrt(fade)
        blocks = np.array_split(x, 1 + len(x) // 1_000)
        whole = [(_kernel(block, self.landmarks) - self.mean) @ self.components for block in blocks]
        return fade * (np.vstack(whole) - x @ self.trend[:-1] - self.trend[-1])


def _informed(x: Floats) -> tuple[Floats, Floats]:
    """The principal axes whose sum of squares outweighs the prior on a weight, and those sums."""
    wide = x.shape[1] > len(x)
    size, axes = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    kept = size > x.shape[1]
    return x.T @ axes[:, kept] / np.sqrt(size[kept]) if wide else axes[:, kept], size[kept]


def _kernel(a: Floats, b: Floats) -> Floats:
    """exp(−‖a − b‖² / D), less the term of its series that is linear in a · b."""
    width = max(a.shape[1], 1)
    linear = 2 / width * a @ b.T
    decay = -(np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1)) / width
    return np.exp(decay + linear) - np.exp(decay) * linear
