"""What a model learned, and the questions that every fit answers."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.base.model import Model, as_html
from bayes_raters.base.nuts.diagnostics import ConvergenceWarning, Diagnostics, diagnose
from bayes_raters.base.scores import majority
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.errors import InputError
from bayes_raters.data.ratings import Ratings

if TYPE_CHECKING:
    import xarray as xr

INTERVAL = 0.9
"""The probability inside every credible interval."""
TAILS = np.array([1 - INTERVAL, 1 + INTERVAL]) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ABC):
    """A fitted model. Subclasses add methods and no fields, so one format saves them all.

    Attributes
    ----------
    posterior
        Parameters by name, each with leading chain and draw axes. A point estimate is one chain
        of one draw, so the same code answers for both kinds of fit.
    state
        Whatever else was learned: numeric arrays and plain JSON values.
    sample_stats
        The sampler's statistics, chain × draw; empty unless sampled.
    """

    model: Model
    data: Ratings
    posterior: Mapping[str, np.ndarray] = field(default_factory=dict)
    state: Mapping[str, Any] = field(default_factory=dict)
    sample_stats: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.data.require_disagreement()
        # Gold is for scoring: a fit neither reads it nor carries it into a saved file.
        if self.data.gold is not None:
            object.__setattr__(self, "data", replace(self.data, gold=None))

    @abstractmethod
    def _consensus_proba(self) -> Floats:
        """Probabilities of each label for the items in ``data.rated``."""

    @abstractmethod
    def raters(self) -> pd.DataFrame:
        """A row per rater: count, bias and skill, with intervals when sampled."""

    def _dims(self) -> Mapping[str, tuple[str, ...]]:
        """The dimensions of each parameter, after chain and draw."""
        return {}

    def _coords(self) -> dict[str, pd.Index]:
        """The names along each dimension."""
        return {"item": self.data.items, "rater": self.data.raters, "label": self.data.labels}

    def _log_likelihood(self) -> Floats:
        """Each rated item's log likelihood, chain × draw × item, its latent terms summed out."""
        raise NotImplementedError

    def _replicate(self, draws: Ints, rng: np.random.Generator) -> np.ndarray:
        """Simulated label positions, chain × draw × rating, at these draws of each chain."""
        raise NotImplementedError

    @property
    def sampled(self) -> bool:
        """Whether the fit holds draws rather than a point estimate."""
        return bool(self.sample_stats)

    def draws(self, name: str) -> np.ndarray:
        """A parameter with its chains joined along the first axis."""
        values = self.posterior[name]
        return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])

    @cached_property
    def _rated_proba(self) -> Floats:
        return self._consensus_proba()

    def consensus_proba(self) -> pd.DataFrame:
        """The probability of each label for each rated item."""
        return pd.DataFrame(self._rated_proba, self.data.items[self.data.rated], self.data.labels)

    def consensus(self) -> pd.Series:
        """The most probable label of each rated item. Ties go to the earliest label."""
        return most_probable(self.consensus_proba())

    @cached_property
    def diagnostics(self) -> Diagnostics | None:
        """Whether the sampler converged; None for a point estimate."""
        return diagnose(self.posterior, self.sample_stats) if self.sampled else None

    def check_convergence(self) -> None:
        """Warn the caller of ``sample``, with a remedy, if the run has not converged."""
        if self.diagnostics and not self.diagnostics.converged:
            warnings.warn(str(self.diagnostics), ConvergenceWarning, stacklevel=3)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The fit as ArviZ takes it. A sampled fit has the log likelihood of each item."""
        from bayes_raters.base.workflow.idata import to_idata

        return to_idata(self)

    def posterior_predictive(self, draws: int = 100, random_seed: int | None = 0) -> xr.DataTree:
        """`idata` thinned to `draws` a chain, with every rating simulated again at each draw.

        Labels are given as their positions in ``data.labels``, which ArviZ's plots need.
        """
        from bayes_raters.base.workflow.idata import with_predictive

        if not self.sampled:
            raise InputError("Predictive checks need draws: use the model's sample, not its fit.")
        total = self.sample_stats["diverging"].shape[1]
        kept = np.unique(np.linspace(0, total - 1, draws).astype(np.intp))
        return with_predictive(
            self, kept, self._replicate(kept, np.random.default_rng(random_seed))
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write one NetCDF file, which holds the ratings and item features too, but no gold.

        An existing file is replaced only once the new one is whole.
        """
        from bayes_raters.base.saving.netcdf import write_fit

        write_fit(self, path)

    def describe(self) -> list[str]:
        """What was learned, a line each."""
        return []

    def summary(self) -> str:
        """The model, the size of the data, what was learned and whether sampling converged."""
        data = self.data
        raters = f" by {(data.rater_counts > 0).sum():,} raters" * data.has_rater_ids
        head = (
            f"{self.model.call()} {'sampled on' if self.sampled else 'fitted to'} {len(data):,} "
            f"ratings of {len(data.rated):,} items{raters}"
        )
        checks = [str(self.diagnostics)] if self.sampled else []
        return "\n    ".join([head, *self.describe(), *checks])

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return as_html(self.summary())


def most_probable(proba: pd.DataFrame) -> pd.Series:
    """Each row's most probable label. Ties, to rounding error, go to the earliest label."""
    return pd.Series(proba.columns[majority(proba.to_numpy())], index=proba.index, name="label")


def summarise(name: str, draws: np.ndarray) -> dict[str, Floats]:
    """Table columns for a quantity: its mean over the first axis and, given draws, an interval."""
    columns = {name: draws.mean(axis=0, dtype=float)}
    if len(draws) > 1:
        tails = np.quantile(draws, TAILS, axis=0)
        columns |= {f"{name}_lower": tails[0], f"{name}_upper": tails[1]}
    return columns
