"""The priors of a regression's terms: the defaults of equations.py, or those that the user set."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import Any

import numpy as np

from bayes_raters.base.workflow.distributions import POSITIVE, REAL, Distribution, log_kernel
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.mrcl.terms import Scale, Term

PINNED = 1e-8
"""The standard deviation of coefficients that no term owns."""

_read = cache(Distribution.read)


@dataclass(frozen=True, eq=False)
class Priors:
    """Every coefficient is normal around 0, with one of a few standard deviations, or `own`.

    Attributes
    ----------
    names, values
        The standard deviations, each named for its scale or else its term, and the value that it
        is fixed at or typically has. The first is `PINNED`.
    units
        What 1 is for each, in the values that a fit reports and that the distributions are of.
    place
        For each term, the position of its standard deviation.
    scales
        The priors of the scales that are learned.
    own
        The priors of the terms that have another kind. Their standard deviations only set the
        solver's preconditioner and the sampler's coordinates.
    """

    names: list[str]
    values: Floats
    units: Floats
    place: dict[str, int]
    scales: dict[str, Distribution]
    own: dict[str, Distribution]

    @classmethod
    def of(
        cls, terms: Iterable[Term], given: Mapping[str, Any], sizes: Mapping[str, int], unit: float
    ) -> Priors:
        """From the user's priors by name, the size of each dimension, and the score's unit."""
        values, units, place, scales, own = {"": PINNED}, {"": 1.0}, {}, {}, {}
        for term in terms:
            name, prior = _source(term, given)
            units[name] = size = unit if term.in_score else 1.0
            if isinstance(prior, Scale):
                width = size * prior.width / prod(sizes[dim] for dim in prior.per) ** 0.5
                scales[name], values[name] = Distribution("HalfNormal", (width,)), width
            elif isinstance(prior, str):
                prior = _read(prior)
                if name not in given and size != 1:
                    prior = Distribution(prior.family, tuple(size * p for p in prior.parameters))
                values[name] = prior.typical
                if name != term.name:
                    scales[name] = prior
                elif prior != Distribution("Normal", (0, prior.typical)):
                    own[name] = prior
            else:
                values[name] = prior
            place[term.name] = list(values).index(name)
        stated, each = (np.array(list(d.values()), float) for d in (values, units))
        return cls(list(values), stated / each, each, place, scales, own)

    @cached_property
    def learned(self) -> Ints:
        """The positions of the `scales`."""
        return np.array([self.names.index(name) for name in self.scales], np.intp)

    def kernel(self, name: str) -> Floats:
        """The `Kernel` of one of the `scales` or of an `own` prior, in the solver's units."""
        kernel = (self.scales | self.own)[name].kernel.copy()
        kernel[:2] /= self.units[self.names.index(name)]
        return kernel

    @cached_property
    def kernels(self) -> Floats:
        """Those of the `scales`, as columns."""
        return np.reshape([self.kernel(name) for name in self.scales], (-1, 9)).T

    def gradient(self, values: Floats) -> tuple[Floats, Floats]:
        """In the log of each learned scale: the log prior's gradient, and minus its derivative."""
        at = values[self.learned] * np.exp([[0.0], [1e-5]])
        here, nearby = at * log_kernel(at, self.kernels)[1] + 1
        return here, (here - nearby) / 1e-5

    def of_coefficients(self, term: Term) -> Distribution | None:
        """The prior of a term's coefficients, unless it depends on a learned scale."""
        if term.name in self.own or self.place[term.name] in self.learned:
            return self.own.get(term.name)
        return Distribution("Normal", (0, (self.values * self.units)[self.place[term.name]]))


def _source(term: Term, given: Mapping[str, Any]) -> tuple[str, Any]:
    """What sets a term's prior, which is the term itself or its scale, and the prior of that."""
    name = term.scale if term.scale and term.name not in given else term.name
    return name, given.get(name, term.prior)


def settable(terms: Iterable[Term]) -> dict[str, str]:
    """The scales and the population-level coefficients, with the kind of value that each is."""
    scales = {t.scale: POSITIVE for t in terms if t.scale}
    fixed = (t.name for t in terms if t.level == "shared" or not t.scale)
    return scales | dict.fromkeys(fixed, REAL)


def describe_priors(terms: list[Term], given: Mapping[str, Any]) -> Iterator[str]:
    """A line for each term, with its prior and that of its scale."""
    for term in terms:
        name, prior = _source(term, given)
        shown = f"{term.name}[{', '.join(term.dims)}]" if term.dims else term.name
        mean = " + ".join(other.name for other in terms if other.parent_of(term)) or 0
        if isinstance(prior, Scale):
            prior = f"HalfNormal({prior.width:g}{''.join(f' / √{dim}s' for dim in prior.per)})"
        stated = f"~ {prior}" if isinstance(prior, str) else f"= {prior:g}"
        above = f"~ Normal({mean}, {name}), {name} " * (name != term.name)
        yield f"{shown} {above}{stated}"
