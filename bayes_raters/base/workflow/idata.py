"""The labelled trees that ArviZ takes, with groups that are computed when they are first read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayes_raters.base.workflow.groups import Group, observed
from bayes_raters.data.ratings import Ratings


class _OnDemand(BackendArray):
    def __init__(
        self, compute: Callable[[], np.ndarray], shape: tuple[int, ...], kind: Any
    ) -> None:
        self.compute, self.shape, self.dtype = compute, shape, np.dtype(kind)
        self.values: np.ndarray | None = None

    def __deepcopy__(self, memo: Any) -> _OnDemand:
        return self  # ArviZ copies whole trees, and this would take the fit along.

    def __getitem__(self, key: Any) -> np.ndarray:
        if self.values is None:
            self.values = self.compute().reshape(self.shape).astype(self.dtype, copy=False)
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(
            key, self.shape, basic, self.values.__getitem__
        ).copy()


def on_demand(compute: Callable[[], np.ndarray], shape: tuple[int, ...], kind: Any = float) -> Any:
    """An array that is computed when it is first read, as xarray reads variables from a file."""
    return indexing.MemoryCachedArray(indexing.LazilyIndexedArray(_OnDemand(compute, shape, kind)))


def to_tree(groups: Mapping[str, Group], data: Ratings) -> xr.DataTree:
    """These groups, with the observed ratings and the item and rater of each."""
    rating = {"rating": np.arange(len(data))}
    ids = {
        "rating_item": ("rating", data.items.to_numpy()[data.item]),
        "rating_rater": ("rating", data.raters.to_numpy()[data.rater]),
    }
    return xr.DataTree.from_dict(
        {name: xr.Dataset(*group) for name, group in groups.items() if group.variables}
        | {"observed_data": xr.Dataset({"ratings": ("rating", observed(data))}, rating)}
        | {"constant_data": xr.Dataset(ids, rating)}
    )
