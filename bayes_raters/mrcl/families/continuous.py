"""Scores on a scale."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from bayes_raters.base.nuts.algebra import exp, log
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, setting
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.families.family import Family, Parameter

type Noise = tuple[Floats, Floats, Floats, Floats]
"""The log density f, the log distribution function F, −f′ and F′."""

_WILD, _WIDE = 0.01, 3.0
"""The share of outliers, and their scale as a multiple of their rater's noise."""
_FAR = 1e6
"""Stands for no bound, in standard deviations of the ratings."""
_REACH, _STEPS = 5, 120
"""The table of information runs this far in the arcsinh of a bound, at so many steps a unit."""


@dataclass(frozen=True, eq=False)
class Continuous(Family):
    """A location-scale family that is censored at the `bounds`, as in the Tobit model.

    The score is the location in units from the `centre`. `y` holds the rating in those terms, and
    then −1 or 1 if it lies at the lower or the upper bound. `p` holds the location and 1 / noise.
    """

    centre: float = 0.0
    bounds: tuple[float, float] = (-_FAR, _FAR)

    parameters = (Parameter("log_noise", (), "Normal(-1, 1)", 0.5),)
    averaged = True

    @classmethod
    def of(cls, data: Ratings) -> Self:
        """An end of the range is a bound if more than one rating lies on it."""
        if not data.continuous:
            raise InputError(
                f"The {cls.name} likelihood is for scores. Read the ratings with "
                f"{setting(label_type='continuous')}, or choose another likelihood."
            )
        values = data.values
        usual = values.clip(*np.quantile(values, [0.01, 0.99]))  # A slip of a digit sets no unit.
        centre, unit = usual.mean(), usual.std() or values.std() or 1.0
        lower, upper = (
            (end - centre) / unit if np.count_nonzero(values == end) > 1 else far
            for end, far in ((values.min(), -_FAR), (values.max(), _FAR))
        )
        return cls(data.labels[:0], unit, centre, (lower, upper))

    def response(self, data: Ratings) -> Floats:
        y = (data.values - self.centre) / self.unit
        return np.array([y, 1.0 * (y >= self.bounds[1]) - (y <= self.bounds[0])])

    @staticmethod
    def inverse_link(eta: Floats) -> Floats:
        return np.vstack((eta[0], exp(-eta[1])))

    @staticmethod
    @abstractmethod
    def standard(z: Floats) -> Noise:
        """The noise's distribution at these standardised values."""

    @staticmethod
    @abstractmethod
    def beyond(z: Floats) -> Floats:
        """The integral of the noise times its density, from z up."""

    @abstractmethod
    def draw_noise(self, size: int, rng: np.random.Generator) -> Floats:
        """Random standardised values."""

    @abstractmethod
    def uncensored(self, mu: Any, sigma: Any) -> Any:
        """The PyMC distribution."""

    def _limits(self, p: Floats) -> list[Floats]:
        return [(bound - p[0]) * p[1] for bound in self.bounds]

    def mean(self, eta: Floats) -> Floats:
        p = self.inverse_link(eta)
        total = p[0].copy()
        for side, bound, z in zip((1, -1), self.bounds, self._limits(p), strict=True):
            if abs(bound) < _FAR:  # What lies beyond a bound counts at the bound.
                below = np.exp(self.standard(side * z)[1])
                total += (z * below + side * self.beyond(z)) / p[1]
        return self.centre + self.unit * total[None]

    def root(self, eta: Floats, p: Floats) -> Floats:
        integrals, total = _integrals(type(self)), np.zeros((3, eta.shape[1]))
        for side, bound, z in zip((1, -1), self.bounds, self._limits(p), strict=True):
            at = np.arcsinh(side * z).clip(-_REACH, _REACH) if abs(bound) < _FAR else [-_REACH]
            part, step = np.modf((np.array(at) + _REACH) * _STEPS)
            value, slope = integrals.take(step.astype(np.intp), axis=2)
            total += side ** np.arange(3)[:, None] * (value + part * slope)
        root, location = np.zeros((2, 2, eta.shape[1])), np.sqrt(total[0].clip(1e-12))
        root[0] = location * p[1], total[1] / location
        root[1, 1] = np.sqrt((total[2] - root[0, 1] ** 2).clip(0))
        return root.T

    def draw(self, eta: Floats, rng: np.random.Generator) -> np.ndarray:
        noise = self.draw_noise(eta.shape[1], rng)
        return self.centre + self.unit * (eta[0] + np.exp(eta[1]) * noise).clip(*self.bounds)

    def log_predictive(self, eta: Floats, y: Floats) -> Floats:
        return super().log_predictive(eta, y) - np.log(self.unit) * (y[1] == 0)

    def noise_variance(self, parameters: Floats) -> Floats:
        return self.noise * np.exp(2 * parameters[..., 0])

    def residuals(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        # The gradient in the score is the residual that censoring and outliers leave standing.
        p = self.inverse_link(eta)
        return (self.gradient(eta, p, y)[0] / p[1]) ** 2, (self.root(eta, p)[:, 0, 0] / p[1]) ** 2

    def in_pymc(self, y: Floats, score: Any, **parameters: Any) -> tuple[Any, np.ndarray]:
        import pymc as pm

        sigma = self.unit * pm.math.exp(parameters["log_noise"])
        rating = self.uncensored(self.centre + score, sigma)
        ends = [self.centre + self.unit * b if abs(b) < _FAR else None for b in self.bounds]
        if any(end is not None for end in ends):
            rating = pm.Censored.dist(rating, *ends)
        return rating, self.centre + self.unit * y[0].clip(*self.bounds)


@cache
def _integrals(family: type[Continuous]) -> Floats:
    """A lower bound's half of the Fisher information in location and log scale, by its place.

    It is a table of values and then of their steps. The rows of each are the two variances with the
    covariance between them. The noise is symmetric, so an upper bound's half is the mirror image.
    """
    z = np.sinh(np.linspace(-_REACH, _REACH, 2 * _REACH * _STEPS + 1))
    log_density, _, gradient, hazard = family.standard(z)
    density = np.exp(log_density)
    within = density * np.array(
        [gradient**2, gradient * (z * gradient - 1), (z * gradient - 1) ** 2]
    )
    steps = np.diff(z) * (within[:, 1:] + within[:, :-1]) / 2
    before = np.hstack([np.zeros((3, 1)), steps.cumsum(axis=1)])
    at_bound = density * hazard * np.array([z**0, z, z**2])
    values = at_bound + before[:, [len(z) // 2]] - before
    return np.array([values, np.diff(values, append=values[:, -1:])])


def _distance(p: Floats, y: Floats) -> Floats:
    """The standardised residual, mirrored at an upper bound so that the tail is the lower one."""
    return (y[0] - p[0]) * p[1] * (1.0 - np.abs(y[1]) - y[1])


def _log_probability(p: Floats, y: Floats, noise: Noise) -> Floats:
    at_bound = np.abs(y[1])
    return (1.0 - at_bound) * (noise[0] + log(p[1])) + at_bound * noise[1]


def _gradient(p: Floats, y: Floats, noise: Noise) -> Floats:
    inside = 1.0 - np.abs(y[1])
    in_location = (inside * noise[2] + y[1] * noise[3]) * p[1]
    return np.vstack((in_location, in_location * (y[0] - p[0]) - inside))


def _student(z: Floats) -> tuple[Floats, Floats]:
    """The density and the distribution function of the outliers."""
    root = 1.0 / np.sqrt(4.0 + (z / _WIDE) ** 2)
    ratio = z / _WIDE * root
    return 12.0 / _WIDE * root * (root * root) ** 2, (1.0 + ratio) ** 2 * (2.0 - ratio) / 4.0


def _contaminated(z: Floats) -> Noise:
    usual, (wild, wild_below) = (1 - _WILD) / np.sqrt(2 * np.pi) * exp(-0.5 * z * z), _student(z)
    density, below = usual + _WILD * wild, (1 - _WILD) * ndtr(z) + _WILD * wild_below + 1e-300
    falling = z * (usual + _WILD * wild * 5.0 / (4.0 * _WIDE**2 + z * z))
    return log(density), log(below), falling / density, density / below


def _normal(z: Floats) -> Noise:
    near = np.maximum(z, -20.0)  # Further out, the tail falls as the density does.
    below, constant = ndtr(near), np.log(2 * np.pi) / 2
    hazard = exp(-0.5 * near**2 - constant) / below + near - z
    return -0.5 * z**2 - constant, log(below) + (near**2 - z**2) / 2, z, hazard


class Normal(Continuous):
    """The linear mixed model."""

    name = "normal"
    equation = "rating ~ Normal(mean rating + score, SD × exp(log_noise[rater])), censored"
    noise = 1.0
    standard = staticmethod(_normal)

    @staticmethod
    def log_probability(p: Floats, y: Floats) -> Floats:
        return _log_probability(p, y, _normal(_distance(p, y)))

    @staticmethod
    def gradient(eta: Floats, p: Floats, y: Floats) -> Floats:
        return _gradient(p, y, _normal(_distance(p, y)))

    @staticmethod
    def beyond(z: Floats) -> Floats:
        return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

    def draw_noise(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.normal(size=size)

    def uncensored(self, mu: Any, sigma: Any) -> Any:
        import pymc as pm

        return pm.Normal.dist(mu, sigma)


class Robust(Normal):
    """Tukey's contaminated normal, with Student's t for the outliers.

    It is as efficient as the normal on ordinary ratings, and a wild one hardly moves its item.
    """

    name = "robust"
    equation = (
        f"as for normal scores, but {_WILD:.0%} of ratings are StudentT(4), {_WIDE:g} times as wide"
    )
    gain = True
    noise = 1 - _WILD + _WILD * 2 * _WIDE**2
    standard = staticmethod(_contaminated)

    @staticmethod
    def log_probability(p: Floats, y: Floats) -> Floats:
        return _log_probability(p, y, _contaminated(_distance(p, y)))

    @staticmethod
    def gradient(eta: Floats, p: Floats, y: Floats) -> Floats:
        return _gradient(p, y, _contaminated(_distance(p, y)))

    @staticmethod
    def beyond(z: Floats) -> Floats:
        return (1 - _WILD) * Normal.beyond(z) + _WILD * (4 * _WIDE**2 + z**2) / 3 * _student(z)[0]

    def draw_noise(self, size: int, rng: np.random.Generator) -> Floats:
        wild = rng.random(size) < _WILD
        return np.where(wild, _WIDE * rng.standard_t(4, size), rng.normal(size=size))

    def uncensored(self, mu: Any, sigma: Any) -> Any:
        import pymc as pm

        parts = [pm.Normal.dist(mu, sigma), pm.StudentT.dist(4, mu=mu, sigma=_WIDE * sigma)]
        return pm.Mixture.dist([1 - _WILD, _WILD], parts)
