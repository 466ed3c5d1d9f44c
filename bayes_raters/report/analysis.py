"""What the sections of one question's report share: the ratings, the settings and the fits."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkeneFit, Labelling
from bayes_raters.ensemble import graded
from bayes_raters.ensemble.fit import EnsembleFit
from bayes_raters.ensemble.model import Ensemble
from bayes_raters.evaluation.compare import compare
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.reference.sides import Raters, Sides
from bayes_raters.mrcl.model import MRCL
from bayes_raters.mrcl.results.fit import MRCLFit


@dataclass(frozen=True, eq=False)
class Analysis:
    """The arguments of `write_report` for one question. Each fit is made once, when first asked."""

    data: Ratings
    comparison: Any
    fit: Any
    reference: Raters
    by: Hashable
    prob: float
    n_jobs: int | None

    def __post_init__(self) -> None:
        if not isinstance(self.comparison, Comparison | None):
            raise InputError("comparison is not a result of br.compare. Give one, or leave it out.")
        if not isinstance(self.fit, Labelling | MRCLFit | None):
            raise InputError(
                "fit is not a fit of br.DawidSkene(), br.Ensemble() or br.MRCL(). "
                "Give one, or none."
            )
        for name, result in {"comparison": self.comparison, "fit": self.fit}.items():
            parts = "items", "raters", "labels", "item", "rater", "label"
            if result and not all(
                np.array_equal(getattr(self.data, p), getattr(result.data, p)) for p in parts
            ):
                raise InputError(f"The {name} is of other ratings. Give {name}.data as the data.")

    @cached_property
    def sides(self) -> Sides | None:
        """The reference and the judges, if there are both. By default, people are the reference."""
        if self.reference is not None:
            sides = Sides.of(self.data, self.reference)
            return sides if len(sides.judges) else None
        for attribute in self.data.rater_table:
            with suppress(InputError):
                return replace(self, reference=f"{attribute}=human").sides
        return None

    @cached_property
    def panel(self) -> Ratings:
        """The ratings that describe raters and items. Judges would outvote the people in those."""
        if self.sides is None or self.fit is not None:
            return self.data
        people = self.sides.reference.rater_counts > 0
        return self.data if self.reference_is_gold else self.data.take(people[self.data.rater])

    @property
    def reference_is_gold(self) -> bool:
        """Whether the reference is the known labels, which join the raters as one more."""
        return self.sides is not None and len(self.sides.reference.raters) > len(self.data.raters)

    @cached_property
    def compared(self) -> Comparison:
        """The comparison: by default on new items or, if none can be held out, on rated ones."""
        if given := self.comparison:
            on_gold = given.on_gold and replace(given.on_gold, prob=self.prob)
            same = given.prob == self.prob
            return given if same else replace(given, prob=self.prob, on_gold=on_gold)
        if self.data.item_table.has_features:
            with suppress(InputError):
                return compare(self.data, n_jobs=self.n_jobs, prob=self.prob)
        return compare(self.data, "rated_items", n_jobs=self.n_jobs, prob=self.prob)

    @cached_property
    def labelled(self) -> Labelling:
        """The fit that labels the items."""
        return self.fit if isinstance(self.fit, Labelling) else Ensemble().fit(self.panel)

    @property
    def dawid_skene(self) -> DawidSkeneFit | None:
        """The fit that has each rater's confusion matrix, if the labels allow one."""
        if self.data.continuous:
            return None
        fit: Any = self.labelled
        return fit.dawid_skene if isinstance(fit, EnsembleFit) else fit

    @property
    def doubt(self) -> str | None:
        """Why the ensemble distrusts or lacks that fit, if it does: "it rests on few raters"."""
        fit = self.labelled
        if isinstance(fit, EnsembleFit) and (fit.cautions() or fit.dawid_skene is None):
            return str(fit.members().loc["dawid-skene", "reason"])
        return None

    @cached_property
    def regressed(self) -> MRCLFit:
        """The fit that weighs features and covariates, and that measures continuous scores."""
        if isinstance(self.fit, MRCLFit):
            return self.fit
        return (Ensemble() if self.data.continuous else MRCL()).fit(self.panel)

    @property
    def has_measures(self) -> bool:
        """Whether the given fit has one score for an item, and not one for each label."""
        return isinstance(self.fit, MRCLFit) and self.fit.intercepts.ndim == 1

    @cached_property
    def measured(self) -> MRCLFit:
        """The fit that puts items and raters on one scale."""
        if self.data.continuous or self.has_measures:
            return self.regressed
        return getattr(self.labelled, "mrcl", None) or graded.member(self.panel)
