"""Fits as the labelled trees that ArviZ takes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayes_raters.base.workflow.groups import SAMPLE_DIMS, Group, parameter_groups
from bayes_raters.data.arrays import Floats, Ints

if TYPE_CHECKING:
    from bayes_raters.base.fit import Fit


class _OnDemand(BackendArray):
    """An array that is computed when it is first read, as xarray reads variables from a file."""

    def __init__(self, compute: Callable[[], Floats], shape: tuple[int, ...]) -> None:
        self.compute, self.shape, self.dtype = compute, shape, np.dtype(float)

    @classmethod
    def wrap(cls, compute: Callable[[], Floats], shape: tuple[int, ...]) -> Any:
        return indexing.MemoryCachedArray(indexing.LazilyIndexedArray(cls(compute, shape)))

    @cached_property
    def values(self) -> Floats:
        return self.compute()

    def __deepcopy__(self, memo: Any) -> _OnDemand:
        return self  # ArviZ copies whole trees, and this would take the fit along.

    def __getitem__(self, key: Any) -> Floats:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(
            key, self.shape, basic, self.values.__getitem__
        ).copy()


def to_idata(fit: Fit) -> xr.DataTree:
    """The posterior and the observed ratings, with the log likelihood of a sampled fit."""
    data = fit.data
    groups = {name: xr.Dataset(*group) for name, group in parameter_groups(fit).items()}
    groups["observed_data"] = xr.Dataset(
        {"ratings": ("rating", data.label)}, {"rating": np.arange(len(data))}
    )
    groups["constant_data"] = xr.Dataset(
        {
            "rating_item": ("rating", data.items.to_numpy()[data.item]),
            "rating_rater": ("rating", data.raters.to_numpy()[data.rater]),
        }
    )
    if fit.sampled:
        shape = *fit.sample_stats["diverging"].shape, len(data.rated)
        values = {"ratings": (("item",), _OnDemand.wrap(fit._log_likelihood, shape))}
        ids = {"item": data.items[data.rated].to_numpy()}
        groups["log_likelihood"] = xr.Dataset(*Group.of_draws(values, ids))
    return xr.DataTree.from_dict(groups)


def with_predictive(fit: Fit, draws: Ints, labels: np.ndarray) -> xr.DataTree:
    """The fit's tree at these draws, with the labels that were simulated from them."""
    tree = fit.idata.isel(draw=draws, missing_dims="ignore")
    coords = {"chain": np.arange(len(labels)), "draw": draws, "rating": np.arange(len(fit.data))}
    tree["posterior_predictive"] = xr.Dataset(
        {"ratings": ((*SAMPLE_DIMS, "rating"), labels)}, coords
    )
    return tree
