"""A fit's draws with their dimensions and coordinates, for ArviZ and for saving alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from bayes_raters.base.fit import Fit

SAMPLE_DIMS = ("chain", "draw")
LABEL_DIM = "category"
"""The dimension that runs over labels. ArviZ's summaries keep the name ``label`` for their own."""


type Variables = Mapping[str, tuple[tuple[str, ...], np.ndarray]]


class Group(NamedTuple):
    """Variables by name, each with its dimensions, and the ids along those."""

    variables: Variables
    coords: dict[str, np.ndarray]

    @classmethod
    def of_draws(cls, variables: Variables, ids: dict[str, np.ndarray]) -> Group:
        """From dimensions that follow chain and draw. Those without `ids` are numbered."""
        named = {}
        coords: dict[str, np.ndarray] = {}
        for name, (dims, values) in variables.items():
            along = {
                LABEL_DIM if dim == "label" else dim: ids.get(dim, np.arange(size))
                for dim, size in zip((*SAMPLE_DIMS, *dims), values.shape, strict=True)
            }
            named[name], coords = (tuple(along), values), coords | along
        return cls(named, coords)


def parameter_groups(fit: Fit) -> dict[str, Group]:
    """The ``posterior`` and ``sample_stats`` groups, where the fit has them."""
    dims, ids = fit._dims(), {dim: index.to_numpy() for dim, index in fit._coords().items()}
    groups: dict[str, Variables] = {
        "posterior": {name: (dims[name], values) for name, values in fit.posterior.items()},
        "sample_stats": {name: ((), values) for name, values in fit.sample_stats.items()},
    }
    return {name: Group.of_draws(variables, ids) for name, variables in groups.items() if variables}
