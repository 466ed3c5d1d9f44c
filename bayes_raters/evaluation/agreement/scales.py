"""How far apart two labels are, at each level of measurement."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import option, setting
from bayes_raters.evaluation.agreement.distances import (
    Absolute,
    Distance,
    Masi,
    Matrix,
    Ratio,
    Squared,
    nominal,
)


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
    continuous
        Whether they are scores, which rise and may be any number.
    holds
        If the labels are sets, whether each holds each tag.
    """

    size: int
    values: Floats | None
    numeric: bool
    ordered: bool
    continuous: bool = False
    holds: Bools | None = None

    @classmethod
    def of(cls, labels: pd.Index, ordered: bool, continuous: bool = False) -> Scale:
        """The scale of these labels."""
        monotonic = labels.is_monotonic_increasing or labels.is_monotonic_decreasing
        if labels.dtype.kind in "biuf" and monotonic:
            return cls(len(labels), labels.to_numpy(float), True, ordered, continuous)
        ranks = np.arange(len(labels), dtype=float) if ordered or len(labels) <= 2 else None
        return cls(len(labels), ranks, False, ordered)

    def narrowed(self, label: Ints) -> tuple[Scale, Ints]:
        """The scale of the scores or sets that these ratings use, and their positions on it.

        Unused classes and grades stay, since they count in chance agreement.
        """
        if not len(label) or not (self.continuous or self.holds is not None):
            return self, label
        used, label = np.unique(label, return_inverse=True)
        values = None if self.values is None else self.values[used]
        holds = None if self.holds is None else self.holds[used]
        return replace(self, size=len(used), values=values, holds=holds), label

    def positions(self) -> Floats:
        """The values, shifted and scaled to run from 0 to 1, which changes no coefficient."""
        if self.values is None:
            raise NotApplicable(f"needs ordered labels; give {option('order')}")
        return (self.values - self.values.min()) / (np.ptp(self.values) or 1)

    def assumption(self, level: str) -> str:
        """What a coefficient at this level takes for granted about the labels."""
        if level in ("nominal", "masi") or self.size <= 2:
            return ""
        if self.numeric:
            return "" if self.ordered else "takes the labels as quantities, not as codes"
        return "" if level == "ordinal" else "takes the labels as equally spaced"

    def require_categories(self) -> None:
        """Refuse scores, for a coefficient that counts exact matches or the possible labels."""
        if self.continuous:
            raise NotApplicable("needs classes or grades, and these are continuous scores")

    def distances(self, level: str, totals: Floats) -> Distance:
        """The distances at a level. Ordinal ones depend on how often each label is used."""
        if level == "ordinal" or level not in self._known:
            self._known[level] = self._distances(level, totals)
        return self._known[level]

    @cached_property
    def _known(self) -> dict[str, Distance]:
        return {}

    def _distances(self, level: str, totals: Floats) -> Distance:
        if level == "masi":
            if self.holds is None:
                raise NotApplicable(f"needs sets of tags; give {setting(label_type='set')}")
            return Masi(self.holds)
        if level == "nominal":
            self.require_categories()
            return nominal(self.size)
        if level == "ratio":
            if self.values is None or not self.numeric or self.values.min() < 0:
                raise NotApplicable("needs labels that are numbers from 0 up")
            if self.continuous:
                return Ratio(self.values / (self.values.max() or 1))
            sums = np.add.outer(self.values, self.values)
            gaps = np.subtract.outer(self.values, self.values)
            return Matrix(np.square(gaps / np.where(sums, sums, 1)))
        values = self.positions()
        if level == "ordinal":
            values = (totals.cumsum() - totals / 2) / totals.sum()
        if self.continuous:
            return Absolute(values) if level == "linear" else Squared(values)
        gaps = np.abs(np.subtract.outer(values, values))
        return Matrix(gaps if level == "linear" else gaps**2)
