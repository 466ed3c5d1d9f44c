"""Fits as the labelled trees that ArviZ takes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayes_raters.data.arrays import Floats, Ints

if TYPE_CHECKING:
    from bayes_raters.base.fit import Fit

SAMPLE_DIMS = ("chain", "draw")
LABEL_DIM = "category"
"""The dimension that runs over labels. ArviZ's summaries keep the name ``label`` for their own."""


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
    groups = parameter_groups(fit)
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
        coords = {"item": data.items[data.rated].to_numpy()}
        shape = *fit.sample_stats["diverging"].shape, len(data.rated)
        values = {"ratings": ((*SAMPLE_DIMS, "item"), _OnDemand.wrap(fit._log_likelihood, shape))}
        groups["log_likelihood"] = _numbered(xr.Dataset(values, coords))
    return xr.DataTree.from_dict(groups)


def parameter_groups(fit: Fit) -> dict[str, xr.Dataset]:
    """The ``posterior`` and ``sample_stats`` groups, where the fit has them."""
    dims, coords = fit._dims(), fit._coords()
    posterior = xr.Dataset({k: ((*SAMPLE_DIMS, *dims[k]), v) for k, v in fit.posterior.items()})
    named = {dim: (dim, ids.to_numpy()) for dim, ids in coords.items() if dim in posterior.dims}
    posterior = posterior.assign_coords(named)
    if "label" in posterior.dims:
        posterior = posterior.rename(label=LABEL_DIM)
    groups = {
        "posterior": posterior,
        "sample_stats": xr.Dataset({k: (SAMPLE_DIMS, v) for k, v in fit.sample_stats.items()}),
    }
    return {name: _numbered(group) for name, group in groups.items() if group}


def with_predictive(fit: Fit, draws: Ints, labels: np.ndarray) -> xr.DataTree:
    """The fit's tree at these draws, with the labels that were simulated from them."""
    tree = fit.idata.isel(draw=draws, missing_dims="ignore")
    coords = {"chain": np.arange(len(labels)), "draw": draws, "rating": np.arange(len(fit.data))}
    tree["posterior_predictive"] = xr.Dataset(
        {"ratings": ((*SAMPLE_DIMS, "rating"), labels)}, coords
    )
    return tree


def _numbered(group: xr.Dataset) -> xr.Dataset:
    return group.assign_coords({dim: np.arange(group.sizes[dim]) for dim in SAMPLE_DIMS})
