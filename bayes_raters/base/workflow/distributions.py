"""Prior distributions: as users give them, as plain settings, and as the solvers need them.

They have PyMC's names and parameters. Up to a constant, every log density is a case of

    power × log z − decay × z^shape − tail × log(1 + z²) − curve × (log z)² + end × log(1 − z)

with z = |x − centre| / width, so one compiled function serves them all.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_raters.base.model import is_number
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, listing

REAL, POSITIVE, UNIT, SIMPLEX = "any number", "a scale", "a share", "a set of shares"


class Kernel(NamedTuple):
    """The constants of that log density. `floor` is added to z², to round off a cusp."""

    centre: Any = 0.0
    width: Any = 1.0
    power: Any = 0.0
    decay: Any = 0.0
    shape: Any = 1.0
    tail: Any = 0.0
    curve: Any = 0.0
    end: Any = 0.0
    floor: Any = 1e-200


def log_kernel(x: Any, k: Any) -> tuple[Any, Any]:
    """The log density up to a constant, and its derivative. `k` is a `Kernel` along its rows."""
    distance = (x - k[0]) / k[1]
    z = np.sqrt(distance * distance + k[8])
    log_z, room = np.log(z), np.abs(1 - z) + 1e-300
    rise = k[3] * np.exp(k[4] * log_z)
    value = (k[2] - k[6] * log_z) * log_z - rise - k[5] * np.log1p(z * z) + k[7] * np.log(room)
    in_z = (k[2] - k[4] * rise - 2 * k[6] * log_z) / z - 2 * k[5] * z / (1 + z * z) - k[7] / room
    return value, in_z * distance / (z * k[1])


class _Family(NamedTuple):
    support: str
    parameters: str
    kernel: Callable[..., Kernel]
    scipy: Callable[..., Any]
    """From ``scipy.stats`` and the parameters, the frozen distribution."""


def _normal(mu: Any, sigma: Any) -> Kernel:
    return Kernel(mu, sigma, decay=0.5, shape=2)


def _student(nu: Any, mu: Any, sigma: Any) -> Kernel:
    return Kernel(mu, sigma * np.sqrt(nu), tail=(nu + 1) / 2)


def _weibull(alpha: Any, beta: Any) -> Kernel:
    return Kernel(width=beta, power=alpha - 1, decay=1, shape=alpha)


# fmt: off
FAMILIES = {
    "Normal": _Family(REAL, "mu sigma", _normal, lambda s, m, w: s.norm(m, w)),
    "StudentT": _Family(REAL, "nu mu sigma", _student, lambda s, n, m, w: s.t(n, m, w)),
    "Cauchy": _Family(
        REAL, "alpha beta", lambda m, w: _student(1, m, w), lambda s, m, w: s.cauchy(m, w)),
    "Laplace": _Family(
        REAL, "mu b", lambda m, w: Kernel(m, w, decay=1, floor=1e-6),
        lambda s, m, w: s.laplace(m, w)),
    "HalfNormal": _Family(
        POSITIVE, "sigma", lambda w: _normal(0, w), lambda s, w: s.halfnorm(0, w)),
    "HalfStudentT": _Family(
        POSITIVE, "nu sigma", lambda n, w: _student(n, 0, w),
        lambda s, n, w: _HalfStudentT(s.t(n, 0, w))),
    "HalfCauchy": _Family(
        POSITIVE, "beta", lambda w: _student(1, 0, w), lambda s, w: s.halfcauchy(0, w)),
    "TruncatedNormal": _Family(
        POSITIVE, "mu sigma", _normal, lambda s, m, w: s.truncnorm(-m / w, np.inf, m, w)),
    "Exponential": _Family(
        POSITIVE, "lam", lambda rate: _weibull(1, 1 / rate), lambda s, rate: s.expon(0, 1 / rate)),
    "Gamma": _Family(
        POSITIVE, "alpha beta", lambda a, rate: Kernel(width=1 / rate, power=a - 1, decay=1),
        lambda s, a, rate: s.gamma(a, 0, 1 / rate)),
    "InverseGamma": _Family(
        POSITIVE, "alpha beta", lambda a, w: Kernel(width=w, power=-a - 1, decay=1, shape=-1),
        lambda s, a, w: s.invgamma(a, 0, w)),
    "LogNormal": _Family(
        POSITIVE, "mu sigma", lambda m, w: Kernel(width=np.exp(m), power=-1, curve=0.5 / w**2),
        lambda s, m, w: s.lognorm(w, 0, np.exp(m))),
    "Weibull": _Family(POSITIVE, "alpha beta", _weibull, lambda s, a, w: s.weibull_min(a, 0, w)),
    "Rayleigh": _Family(
        POSITIVE, "sigma", lambda w: _weibull(2, np.sqrt(2) * w), lambda s, w: s.rayleigh(0, w)),
    "Beta": _Family(
        UNIT, "alpha beta", lambda a, b: Kernel(power=a - 1, end=b - 1),
        lambda s, a, b: s.beta(a, b)),
    "Dirichlet": _Family(SIMPLEX, "a", lambda a: Kernel(power=a - 1), lambda s, a: s.dirichlet(a)),
}
# fmt: on


class _HalfStudentT(NamedTuple):
    whole: Any

    def logpdf(self, x: Floats) -> Floats:
        return self.whole.logpdf(x) + np.log(2)

    def rvs(self, size: Any, random_state: Any) -> Floats:
        return np.abs(self.whole.rvs(size, random_state))


@dataclass(frozen=True)
class Distribution:
    """A family and its parameters, each a number or a tuple with one for each entry.

    Examples
    --------
    >>> print(Distribution.read({"dist": "StudentT", "nu": 3, "sigma": 2.5}))
    StudentT(3, 0, 2.5)
    """

    family: str
    parameters: tuple[Any, ...]

    @classmethod
    def read(cls, given: Any) -> Distribution:
        """From text such as ``"HalfNormal(2)"``, a table, or a PreliZ or pymc-extras object."""
        name, ordered, named = _parts(given)
        family = next((f for f in FAMILIES if f.lower() == str(name).lower()), None)
        if family is None:
            raise InputError(f"there is no family {name!r}. Use: {', '.join(FAMILIES)}.")
        names = FAMILIES[family].parameters.split()
        if named is None:
            named = {key: getattr(given, key, None) for key in (*names, "lower", "upper")}
        bounds = [named.pop("lower", None), named.pop("upper", None)]
        if bounds[0] not in (None, 0) or bounds[1] not in (None, np.inf):
            raise InputError("a prior can only be truncated at lower=0.")
        values = {"mu": 0} if "mu" in names else {}
        values |= dict(zip(names, ordered, strict=False)) | named
        if values.keys() != set(names) or len(ordered) + len(named) > len(names):
            raise InputError(f"write it as {family}({', '.join(names)}).")
        location = "alpha" if family == "Cauchy" else "mu"
        return cls(family, tuple(_number(key, values[key], key != location) for key in names))

    def __str__(self) -> str:
        shown = (list(p) if isinstance(p, tuple) else p for p in self.parameters)
        return f"{self.family}({', '.join(map(repr, shown))})"

    @property
    def support(self) -> str:
        """What kind of value it is a distribution of."""
        return FAMILIES[self.family].support

    @cached_property
    def arrays(self) -> list[Floats]:
        """The parameters."""
        return [np.array(parameter, float) for parameter in self.parameters]

    @cached_property
    def kernel(self) -> Floats:
        """Its `Kernel`, along the first axis."""
        return np.array(np.broadcast_arrays(*FAMILIES[self.family].kernel(*self.arrays)), float)

    @cached_property
    def typical(self) -> float:
        """The size to expect: the mode of the log of a scale, or else the width."""
        centre, width = self.kernel[:2]
        if self.support != POSITIVE:
            return float(np.sqrt(np.mean(width**2)))
        grid = max(centre, width) * np.exp(np.arange(-200, 201) / 20)
        with np.errstate(all="ignore"):
            return float(grid[np.nanargmax(log_kernel(grid, self.kernel)[0] + np.log(grid))])

    def require_size(self, name: str, size: int) -> None:
        """Refuse lists of parameters that do not have one for each of the `size` entries."""
        if odd := [len(p) for p in self.parameters if isinstance(p, tuple) and len(p) != size]:
            raise InputError(
                f"The prior of {name} lists {odd[0]} values, and {name} has {size}. "
                "Give one number, or one for each."
            )

    def log_density(self, x: Floats) -> Floats:
        """At each value, or for a Dirichlet at each set of shares along the last axis."""
        from scipy import special, stats

        if self.support == SIMPLEX:  # SciPy's takes one set of weights at a time.
            a = np.broadcast_to(self.arrays[0], x.shape)
            each = special.xlogy(a - 1, x) - special.gammaln(a)
            return each.sum(axis=-1) + special.gammaln(a.sum(axis=-1))
        return FAMILIES[self.family].scipy(stats, *self.arrays).logpdf(x)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Independent values."""
        from scipy import stats

        return FAMILIES[self.family].scipy(stats, *self.arrays).rvs(shape, rng)

    def in_pymc(self, name: str, shape: tuple[int, ...] = (), **options: Any) -> Any:
        """A variable of the current PyMC model."""
        import pymc as pm

        values = [p.reshape(shape) if p.ndim else np.full(shape, p) for p in self.arrays]
        if self.family == "Rayleigh":
            return pm.Weibull(name, 2, np.sqrt(2) * values[0], **options)
        named = dict(zip(FAMILIES[self.family].parameters.split(), values, strict=True))
        bounds = {"lower": 0} if self.family == "TruncatedNormal" else {}
        return getattr(pm, self.family)(name, **named, **bounds, **options)


def _parts(given: Any) -> tuple[Any, list[Any], dict[str, Any] | None]:
    """The family's name, and its parameters in order and by name. None means as attributes."""
    if isinstance(given, str):
        try:
            call = ast.parse(given.strip(), mode="eval").body
            if isinstance(call, ast.Call):
                named = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
                name = ast.unparse(call.func).rpartition(".")[2]
                return name, [ast.literal_eval(a) for a in call.args], named
        except (SyntaxError, ValueError, TypeError):
            pass
    elif isinstance(given, Mapping) and "dist" in given:
        named = {**given, **given.get("kwargs", {})}
        return named["dist"], [], {k: v for k, v in named.items() if k not in ("dist", "kwargs")}
    elif hasattr(given, "distribution") and hasattr(given, "parameters"):  # pymc-extras
        return given.distribution, [], dict(given.parameters)
    elif hasattr(given, "param_names"):  # PreliZ
        return type(given).__name__, [], None
    raise InputError('give text such as "HalfNormal(0.5)", or a PreliZ distribution.')


def _number(name: str, value: Any, positive: bool) -> Any:
    listed = np.ravel(np.array(value, object)).tolist()
    if not listed or not all(is_number(v, 1e-6 if positive else -1e6, 1e6) for v in listed):
        raise InputError(f"{name} must be a number from {'1e-6' if positive else '-1e6'} to 1e6.")
    numbers = tuple(int(v) if v == int(v) else float(v) for v in listed)
    return numbers if np.ndim(value) else numbers[0]


def read_priors(given: Any, supports: Mapping[str, str]) -> dict[str, Any]:
    """A model's ``priors`` as plain settings: text for a distribution, or a scale's fixed value.

    `supports` says what kind of value each parameter that can have a prior is.
    """
    if not isinstance(given, Mapping):
        raise InputError(
            f'priors is {given!r}: give a mapping such as {{"name": "HalfNormal(1)"}}.'
        )
    priors: dict[str, Any] = {}
    for name, prior in given.items():
        if name not in supports:
            raise InputError(
                f"The model has no prior to set for {name!r}. A random effect is normal, and its "
                f"scale has the prior. Use: {listing(supports, 40)}."
            )
        try:
            priors[name] = _plain(prior, supports[name])
        except InputError as error:
            raise InputError(f"The prior of {name} is {listing([prior])}: {error}") from error
    return priors


def _plain(prior: Any, support: str) -> Any:
    if support == POSITIVE and isinstance(prior, int | float | np.number):
        if not is_number(prior, 1e-6, 1e4):
            raise InputError("give a number from 1e-6 to 1e4, or a distribution.")
        return float(prior)
    distribution = Distribution.read(prior)
    if distribution.support != support:
        suitable = ", ".join(name for name, family in FAMILIES.items() if family.support == support)
        raise InputError(f"this parameter is {support}, so use one of {suitable}.")
    if support in (POSITIVE, UNIT) and any(isinstance(p, tuple) for p in distribution.parameters):
        raise InputError("this parameter is one number, so give no lists.")
    return str(distribution)
