"""How far apart two labels are, at each level of measurement."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import option


class NotApplicable(Exception):
    """A coefficient has no meaning for these ratings. The message says why."""


@dataclass(frozen=True, eq=False)
class Scale:
    """Where the labels lie on a line, if they do.

    Attributes
    ----------
    values
        The labels' own numbers, else their ranks if they are ordered or only two; else None.
    numeric
        Whether `values` are the labels' own numbers.
    """

    size: int
    values: Floats | None
    numeric: bool
    ordered: bool

    @classmethod
    def of(cls, labels: pd.Index, ordered: bool) -> Scale:
        """The scale of these labels."""
        monotonic = labels.is_monotonic_increasing or labels.is_monotonic_decreasing
        if labels.dtype.kind in "biuf" and monotonic:
            return cls(len(labels), labels.to_numpy(float), True, ordered)
        ranks = np.arange(len(labels), dtype=float) if ordered or len(labels) <= 2 else None
        return cls(len(labels), ranks, False, ordered)

    def positions(self) -> Floats:
        """The values, shifted and scaled to run from 0 to 1, which changes no coefficient."""
        if self.values is None:
            raise NotApplicable(f"needs ordered labels; give {option('order')}")
        return (self.values - self.values.min()) / (np.ptp(self.values) or 1)

    def assumption(self, level: str) -> str:
        """What a coefficient at this level takes for granted about the labels."""
        if level == "nominal" or self.size <= 2:
            return ""
        if self.numeric:
            return "" if self.ordered else "takes the labels as quantities, not as codes"
        return "" if level == "ordinal" else "takes the labels as equally spaced"

    def distances(self, level: str, totals: Floats) -> Floats:
        """The label × label distances. Ordinal ones depend on how often each label is used."""
        if level == "nominal":
            return 1 - np.eye(self.size)
        if level == "ratio":
            if self.values is None or not self.numeric or self.values.min() < 0:
                raise NotApplicable("needs labels that are numbers from 0 up")
            sums = np.add.outer(self.values, self.values)
            return np.square(np.subtract.outer(self.values, self.values) / np.where(sums, sums, 1))
        values = self.positions()
        if level == "ordinal":
            values = (totals.cumsum() - totals / 2) / totals.sum()
        gaps = np.abs(np.subtract.outer(values, values))
        return gaps if level == "linear" else gaps**2
