"""A fit's draws: the sampler's, the prior's, or those of an approximation around a mode."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_raters.base.fit import summarise
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.base.workflow.bayesian import BayesianFit
from bayes_raters.base.workflow.distributions import Distribution
from bayes_raters.base.workflow.groups import Draws, thin
from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.equations import terms_of
from bayes_raters.mrcl.optimize.gaussian import approximate_posterior
from bayes_raters.mrcl.results import pointwise
from bayes_raters.mrcl.results.rater_fit import RaterFit
from bayes_raters.mrcl.settings import Settings

_INTERVAL_DRAWS = 4_000
_INTERVAL_VALUES = 20_000_000
"""A sampled fit's tables use up to so many draws, or for large fits about so many values."""


class PosteriorFit(RaterFit, BayesianFit):
    """What the tables and ArviZ stand on."""

    model: Settings

    def _design(self) -> Design:
        return Design.of(self._regression, self.model.given_priors)

    def _at_scales(self) -> tuple[Design, Floats]:
        """The regression behind the fit, and its standard deviations at their means."""
        design, draws = self._design(), self._all_draws
        units = design.priors.units
        values = zip(design.priors.names, design.priors.values * units, strict=True)
        known = {name: draws[name].mean() for name in design.priors.scales if name in draws}
        return design, np.array([known.get(name, value) for name, value in values]) / units

    def _priors(self) -> dict[str, Distribution]:
        design = self._design()
        terms = (t for t in design.terms if t.level == "shared" or not t.scale)
        fixed = {
            t.name: design.priors.of_coefficients(t) for t in terms if t.name in self.posterior
        }
        return design.priors.scales | {name: prior for name, prior in fixed.items() if prior}

    def _from_prior(self, draws: int, rng: np.random.Generator) -> Self:
        named = Coefficients.from_prior(self._design(), draws, rng).named(rng)
        return replace(self, posterior={k: v[None] for k, v in named.items()}, sample_stats={})

    def _log_likelihood(self, leave_out: str) -> Floats:
        return pointwise.log_likelihood(self._regression, self._all_draws, leave_out)

    def _replicate(self, leave_out: str | None, rng: np.random.Generator) -> np.ndarray:
        return pointwise.replicate(self._regression, self._all_draws, leave_out == "item", rng)

    @cached_property
    def _uncertain(self) -> Draws:
        """Draws for intervals: the sampler's, or those of Laplace's approximation."""
        if self.sampled:
            size = sum(values[0].size for values in self._all_draws.values())
            return thin(self._all_draws, min(max(_INTERVAL_VALUES // size, 1_000), _INTERVAL_DRAWS))
        rng = np.random.default_rng(0)
        with one_blas_thread():
            named = [batch.named(rng) for batch in approximate_posterior(*self._at_scales(), rng)]
        draws = {name: np.concatenate([batch[name] for batch in named]) for name in named[0]}
        count = len(draws["intercepts"])
        return {name: np.full(count, v) for name, v in self.state["given_scales"].items()} | draws

    def _table(self, name: str, draws: np.ndarray, prob: float, *rows: Any) -> pd.DataFrame:
        """A row for each combination of `rows`, which are dimensions or indexes, and of labels."""
        coords = self._coords()
        levels = [
            coords[r] if isinstance(r, str) else r for r in (*rows, "label")[: draws.ndim - 1]
        ]
        index = pd.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]
        table = pd.DataFrame(summarise(name, draws.reshape(len(draws), -1), prob), index)
        return table.assign(interval="posterior" if self.sampled else "approximate (Laplace)")

    def _tables(self, columns: Mapping[str, np.ndarray], prob: float, *rows: Any) -> pd.DataFrame:
        tables = [self._table(name, draws, prob, *rows) for name, draws in columns.items()]
        return pd.concat([*(t.drop(columns="interval") for t in tables[:-1]), tables[-1]], axis=1)

    def _slopes(self, name: str, *shape: int) -> np.ndarray:
        """A term's draws, which are empty where no feature varies."""
        labels = self._uncertain["mean_intercept"].shape
        return self._uncertain.get(name, np.empty((labels[0], *shape, 0, *labels[1:])))

    def _scale_names(self, draws: Draws) -> list[str]:
        scales = dict.fromkeys(term.scale for term in terms_of(self._regression.family.parameters))
        return [name for name in scales if name and name in draws]
