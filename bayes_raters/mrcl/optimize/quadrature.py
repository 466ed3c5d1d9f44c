"""Integrals over each item's own random effect, by adaptive Gauss-Hermite quadrature."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logsumexp

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.mrcl.families import Family


@dataclass(frozen=True, eq=False)
class ItemIntegrals:
    """Ratings whose predictors `eta` include their `item`'s `effects`, which have these `scales`.

    The last two are item × score. The nodes are spread by each rating's `information`, by default
    that at `eta`.
    """

    family: Family
    eta: Floats
    y: Floats
    item: Ints
    effects: Floats
    scales: Floats
    information: Floats | None = None

    @cached_property
    def _by_item(self) -> csc_array:
        count = len(self.item)
        parts = np.ones(count), self.item, np.arange(count + 1)
        return csc_array(parts, (len(self.effects), count))

    def _moved(self, step: Floats) -> Floats:
        eta = self.eta.copy()
        eta[: step.shape[1]] += step.T[:, self.item]
        return eta

    @cached_property
    def _root(self) -> Floats:
        """R, item × score × score, such that RRᵀ is the inverse of an effect's information."""
        family, size = self.family, self.family.scores
        if (each := self.information) is None:
            each = family.information(self.eta, family.inverse_link(self.eta))
        total = (self._by_item @ each[:, :size, :size].reshape(len(each), -1)).reshape(
            -1, size, size
        )
        total += np.eye(size) / self.scales[..., None] ** 2
        return total**-0.5 if size == 1 else np.linalg.cholesky(np.linalg.inv(total))

    def nearer_the_mode(self) -> ItemIntegrals:
        """After a step of Fisher scoring, of at most two standard deviations."""
        family, root = self.family, self._root
        in_eta = family.gradient(self.eta, family.inverse_link(self.eta), self.y)[: family.scores]
        gradient = self._by_item @ in_eta.T - self.effects / self.scales**2
        step = np.einsum("iab,ib->ia", root, np.einsum("iab,ia->ib", root, gradient).clip(-2, 2))
        return replace(self, eta=self._moved(step), effects=self.effects + step)

    def _at_nodes(self) -> Floats:
        """Node × item: the log of the integrand over the standard normal density of the node."""
        terms = []
        for z in _nodes(self.family.scores)[0]:
            step = self._root @ z
            prior = (z @ z - np.square((self.effects + step) / self.scales).sum(axis=1)) / 2
            terms.append(
                self._by_item @ self.family.log_predictive(self._moved(step), self.y) + prior
            )
        return np.array(terms)

    def log(self) -> Floats:
        """The log of each item's integral."""
        volume = np.log(np.diagonal(self._root, axis1=1, axis2=2) / self.scales).sum(axis=1)
        peak = (logs := self._at_nodes()).max(axis=0)
        return peak + np.log(_nodes(self.family.scores)[1] @ np.exp(logs - peak)) + volume

    def beyond_gaussian(self) -> float:
        """What the log integrals gain from the part of each integrand that no quadratic fits."""
        (z, mass), values = _nodes(self.family.scores), self._at_nodes()
        root = np.sqrt(mass)[:, None]
        quadratics = np.c_[root, root * z, root * (z[:, None] * z[..., None]).reshape(len(z), -1)]
        values -= quadratics @ (np.linalg.pinv(quadratics, 1e-9) @ (root * values)) / root
        return logsumexp(values, 0, mass[:, None]).sum()


@cache
def _nodes(size: int) -> tuple[Floats, Floats]:
    """Standard normal points and their masses: Gauss's rule or, in many dimensions, Sobol's."""
    if size > 3:
        from scipy.stats import qmc

        half = qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(32 if size < 16 else 128)
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
        return np.vstack([half, -half]), np.full(2 * len(half), 0.5 / len(half))
    points, mass = np.polynomial.hermite_e.hermegauss((7, 5, 4)[size - 1])
    grid = np.array(list(np.ndindex((len(points),) * size)))
    return points[grid], (mass / mass.sum())[grid].prod(axis=1)
