"""Draws with their dimensions and coordinates, for ArviZ and for saving alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_raters.data.ratings import Ratings

SAMPLE_DIMS = ("chain", "draw")
LABEL_DIM = "category"
"""The dimension that runs over labels. ArviZ's summaries keep the name ``label`` for their own."""

type Draws = Mapping[str, np.ndarray]
"""Parameters by name, each with a first axis of draws, or with two of chains and draws."""

type Variables = Mapping[str, tuple[tuple[str, ...], Any]]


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


def thin(draws: Draws, most: int) -> dict[str, np.ndarray]:
    """At most this many draws, evenly spaced along the first axis."""
    return {name: values[:: -(-len(values) // most)] for name, values in draws.items()}


def observed(data: Ratings) -> np.ndarray:
    """The ratings as ArviZ gets them: scores, or the positions of labels."""
    return data.values if data.continuous else data.label
