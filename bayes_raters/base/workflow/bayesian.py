"""What every fit of a Bayesian model offers to ArviZ, and how draws from PyMC become one.

A rating can be left out alone, or with the rest of its item. Either way the log likelihood and
the replicated ratings are those of what is left out, given the parameters and all other ratings.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL, Fit
from bayes_raters.base.model import require_choice, require_count
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.base.workflow.distributions import SIMPLEX, Distribution
from bayes_raters.base.workflow.groups import LABEL_DIM, SAMPLE_DIMS, Draws, Group, observed
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.memory import require_memory

if TYPE_CHECKING:
    import xarray as xr

PRIOR_DRAWS = 1_000
REPLICATES = 1_000
USER_TERM = "user_term"
"""In a fit from PyMC's draws, whatever the user added to the score."""


class BayesianFit(Fit):
    """A fit with priors, which may hold draws."""

    @abstractmethod
    def _priors(self) -> Mapping[str, Distribution]:
        """The priors of the parameters that depend on no others."""

    @abstractmethod
    def _from_prior(self, draws: int, rng: np.random.Generator) -> Self:
        """The same fit, with one chain of draws from the prior in place of its posterior."""

    @abstractmethod
    def _log_likelihood(self, leave_out: str) -> Floats:
        """Draw × rating, or draw × rated item."""

    @abstractmethod
    def _replicate(self, leave_out: str | None, rng: np.random.Generator) -> np.ndarray:
        """Draw × rating: simulated ratings. With None, no observed rating bears on them."""

    def _sample_shape(self) -> tuple[int, ...]:
        """Chains and draws, of which a point fit has none."""
        if not self.sampled:
            raise InputError("Predictive checks need draws: use the model's sample, not its fit.")
        return self.sample_stats["diverging"].shape

    def _checked_size(self, method: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        require_memory(
            16 * self.sample_stats["diverging"].size * len(self.data),
            "A value for every rating at every draw",
            "Use fit.posterior_predictive(), which keeps fewer draws.",
        )
        with one_blas_thread():
            return method(*arguments)

    def _tree(self, leave_out: str, random_seed: int | None = 0) -> xr.DataTree:
        from bayes_raters.base.workflow.idata import on_demand, to_tree

        require_choice("leave_out", leave_out, ("rating", "item"))
        data, shape = self.data, self._sample_shape()
        ids = data.items[data.rated].to_numpy() if leave_out == "item" else np.arange(len(data))
        pointwise = partial(self._checked_size, self._log_likelihood, leave_out)
        rng = np.random.default_rng(random_seed)
        again = partial(self._checked_size, self._replicate, leave_out, rng)
        groups = self._groups() | self._prior_groups()
        groups["log_likelihood"] = Group.of_draws(
            {f"{leave_out}s": ((leave_out,), on_demand(pointwise, (*shape, len(ids))))},
            {leave_out: ids},
        )
        replicates = on_demand(again, (*shape, len(data)), observed(data).dtype)
        groups["posterior_predictive"] = Group.of_draws({"ratings": (("rating",), replicates)}, {})
        return to_tree(groups, data)

    def _prior_groups(self) -> dict[str, Group]:
        """None for a fit that was saved without some parameter that has a prior today."""
        from bayes_raters.base.workflow.idata import on_demand

        priors, dims, ids = self._priors(), self._all_dims(), self._ids()
        if not priors.keys() <= self.posterior.keys():
            return {}
        drawn = cache(lambda: self._from_prior(PRIOR_DRAWS, np.random.default_rng(0)).posterior)

        def from_prior(name: str, values: np.ndarray) -> Any:
            return on_demand(lambda: drawn()[name], (1, PRIOR_DRAWS, *values.shape[2:]))

        def log_prior(name: str, prior: Distribution) -> Any:
            values, kept = self.posterior[name], -1 if prior.support == SIMPLEX else None
            flat = values if kept else values.reshape(*values.shape[:2], -1)
            shape = values.shape[:kept]
            return dims[name][:kept], on_demand(partial(prior.log_density, flat), shape)

        ours = {n: v for n, v in self.posterior.items() if n not in self._other_dims}
        return {
            "prior": Group.of_draws({n: (dims[n], from_prior(n, v)) for n, v in ours.items()}, ids),
            "log_prior": Group.of_draws({n: log_prior(n, p) for n, p in priors.items()}, ids),
        }

    @cached_property
    def idata(self) -> xr.DataTree:
        """The fit as ArviZ takes it. If it was sampled, ``az.loo`` leaves one *rating* out.

        The log likelihood, the replicated ratings, the prior and the log prior are computed when
        they are first read.
        """
        return self._tree("rating") if self.sampled else super().idata

    @cached_property
    def idata_by_item(self) -> xr.DataTree:
        """As `idata`, but ``az.loo`` leaves one *item* out, with all its ratings."""
        return self._tree("item")

    def posterior_predictive(
        self, draws: int = 100, random_seed: int | None = 0, leave_out: str = "rating"
    ) -> xr.DataTree:
        """`idata`, or with ``leave_out="item"`` `idata_by_item`, thinned to `draws` a chain.

        Labels are given as their positions in ``data.labels``, which ArviZ's plots need.
        """
        return self._thinned_to(require_count("draws", draws))._tree(leave_out, random_seed)

    def _thinned_to(self, draws: int) -> Self:
        total = self._sample_shape()[1]
        kept = np.unique(np.linspace(0, total - 1, draws).astype(np.intp))
        posterior, stats = (
            {name: values[:, kept] for name, values in group.items()}
            for group in (self.posterior, self.sample_stats)
        )
        return replace(self, posterior=posterior, sample_stats=stats)

    def _prior_predictive(self, draws: int, random_seed: int | None) -> xr.DataTree:
        """The model's ``prior_predictive``, from a fit that has learned nothing yet."""
        from bayes_raters.base.workflow.idata import to_tree

        rng = np.random.default_rng(random_seed)
        require_memory(
            16 * require_count("draws", draws, 4) * len(self.data),
            f"{draws:,} simulated studies",
            "Use fewer draws.",
        )
        prior = self._from_prior(draws, rng)
        ratings = {"ratings": (("rating",), prior._replicate(None, rng)[None])}
        groups = {"prior": prior._groups()["posterior"]}
        return to_tree(groups | {"prior_predictive": Group.of_draws(ratings, {})}, self.data)

    @cached_property
    def _replicates(self) -> np.ndarray:
        """Whole studies, in which every item is new."""
        chains = self._sample_shape()[0]
        fewer = self._thinned_to(-(-REPLICATES // chains))
        return fewer._checked_size(fewer._replicate, "item", np.random.default_rng(0))

    def _run_check(self, name: str, prob: float) -> pd.DataFrame:
        from bayes_raters.base.workflow import predictive_checks

        return getattr(predictive_checks, name)(self.data, self._replicates, prob)

    def check_shares(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A posterior predictive check of how often each rater gives each label.

        Each check has the ``observed`` value, the mean and interval ``expected`` in studies that
        are simulated from the fit, and a two-sided posterior predictive ``p_value``. For scores,
        the checks are of each rater's mean and spread, and of how far apart ratings lie.
        """
        return self._run_check("label_shares", prob)

    def check_agreement(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A posterior predictive check of how often an item's ratings agree."""
        return self._run_check("agreement", prob)

    def check_dependence(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A posterior predictive check of each pair's agreement, the worst explained first.

        Agreement beyond the expected is residual dependence, as when two raters confer. Pairs need
        ten shared items, and the 1,000 who share most are checked.
        """
        return self._run_check("dependence", prob)

    @property
    def _other_dims(self) -> Mapping[str, tuple[str, ...]]:
        return self.state.get("other_dims", {})

    def _all_dims(self) -> Mapping[str, tuple[str, ...]]:
        return {**self._dims(), **self._other_dims}

    def _ids(self) -> dict[str, np.ndarray]:
        users = {dim: ids.to_numpy() for dim, ids in self.state.get("other_coords", {}).items()}
        return users | super()._ids()

    def summary(self) -> str:
        note = f"\n    Further variables: {listing(self._other_dims, 8)}"
        return super().summary() + note * bool(self._other_dims)


class ForeignDraws:
    """The draws of a model's ``to_pymc``, from any of PyMC's samplers."""

    def __init__(self, idata: Any, model: Any) -> None:
        if "posterior" not in getattr(idata, "children", ()):
            raise InputError("idata has no posterior. Give what pm.sample or its like returned.")
        self.idata, self.model = idata, model
        self.posterior = idata["posterior"].to_dataset().transpose(*SAMPLE_DIMS, ...)
        self.shape = tuple(self.posterior.sizes[dim] for dim in SAMPLE_DIMS)
        # PyMC records what it was given, which shows whether the draws are of these ratings.
        for group in {"observed_data", "constant_data"} & set(idata.children):
            for name, values in idata[group].data_vars.items():
                if name in model.named_vars and not _same(values, self._given(name)):
                    raise InputError(
                        f"The draws are of other data: their {name} differs. Give from_idata the "
                        "model and the ratings that to_pymc had."
                    )

    def _given(self, name: str) -> np.ndarray:
        variable = self.model.rvs_to_values.get(self.model[name], self.model[name])
        return variable.eval(mode="FAST_COMPILE")

    def __getitem__(self, name: str) -> np.ndarray:
        """Draw × the variable's own axes, with the chains joined."""
        dims = self.model.named_vars_to_dims.get(name, ())
        shape = tuple(len(self.model.coords[dim]) for dim in dims)
        if name not in self.posterior or (dims and self.posterior[name].shape[2:] != shape):
            raise InputError(
                f"The draws have no {name} of the shape {shape}. Sample the model that to_pymc "
                "gives for these settings and ratings, and keep all its variables."
            )
        values = self.posterior[name].to_numpy()
        return values.reshape(np.prod(self.shape), *values.shape[2:])

    def into[F: BayesianFit](self, fit: F, ours: Draws, added: tuple[str, ...], term: Floats) -> F:
        """`fit` with `ours`, the user's own variables, and any `term` along the dims `added`."""
        posterior = {name: v.reshape(*self.shape, *v.shape[1:]) for name, v in ours.items()}
        dims: dict[str, tuple[str, ...]] = {}
        coords: dict[str, pd.Index] = {}
        for name, values in self.posterior.data_vars.items():
            if name not in self.model.named_vars and not str(name).endswith("__"):
                posterior[name] = values.to_numpy()
                dims[name] = tuple("label" if d == LABEL_DIM else d for d in values.dims[2:])
                coords |= {d: pd.Index(values[d].to_numpy()) for d in values.dims[2:]}
        if np.abs(term).max() > 1e-4:
            posterior[USER_TERM] = term.reshape(*self.shape, *term.shape[1:])
            dims[USER_TERM] = added
        stats = {"diverging": np.zeros(self.shape, bool)}
        if "sample_stats" in self.idata.children:
            for name, values in self.idata["sample_stats"].data_vars.items():
                if values.shape == self.shape and values.dtype.kind in "bif":
                    stats["lp" if name == "logp" else name] = values.to_numpy()
        state = {**fit.state, "other_dims": dims, "other_coords": coords}
        return replace(fit, posterior=posterior, state=state, sample_stats=stats)


def _same(one: Any, other: np.ndarray) -> bool:
    return one.size == other.size and np.allclose(np.ravel(one), other.ravel())
