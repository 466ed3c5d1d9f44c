"""What a model learned, and the questions that every fit answers."""

from __future__ import annotations

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.base.contrasts import Contrasts
from bayes_raters.base.model import Model, as_html, is_number, require_count
from bayes_raters.base.nuts.diagnostics import ConvergenceWarning, Diagnostics, diagnose
from bayes_raters.base.scores import majority
from bayes_raters.base.workflow.groups import Group, Variables
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.printing import printable
from bayes_raters.data.ratings import Ratings

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

INTERVAL = 0.9
"""The probability inside an interval, unless ``prob=`` gives another."""
BY_CLASS = "sensitivity", "specificity"
"""The figures of a rater that are about one class against the rest."""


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
        if self.data.gold is not None or self.data.gold_scores is not None:
            object.__setattr__(self, "data", replace(self.data, gold=None, gold_scores=None))

    @abstractmethod
    def _consensus_proba(self) -> Floats:
        """Probabilities of each label for the items in ``data.rated``."""

    @abstractmethod
    def raters(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A row per rater: count, bias and skill, with intervals when sampled.

        ``skill`` is always Youden's J (informedness), with the classes weighted equally: 1 if
        always right, 0 for guessing or for always giving one label, and negative if reversed.
        """

    def _dims(self) -> Mapping[str, tuple[str, ...]]:
        """The dimensions of each parameter, after chain and draw."""
        return {}

    def _coords(self) -> dict[str, pd.Index]:
        """The names along each dimension."""
        return {"item": self.data.items, "rater": self.data.raters, "label": self.data.labels}

    def _all_dims(self) -> Mapping[str, tuple[str, ...]]:
        return self._dims()

    def _ids(self) -> dict[str, np.ndarray]:
        return {dim: index.to_numpy() for dim, index in self._coords().items()}

    def _groups(self) -> dict[str, Group]:
        """The ``posterior`` and ``sample_stats`` groups, where the fit has them."""
        dims, ids = self._all_dims(), self._ids()
        groups: dict[str, Variables] = {
            "posterior": {name: (dims[name], values) for name, values in self.posterior.items()},
            "sample_stats": {name: ((), values) for name, values in self.sample_stats.items()},
        }
        return {name: Group.of_draws(group, ids) for name, group in groups.items() if group}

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

    def contrast(
        self, attribute: Hashable, quantity: Hashable = None, prob: float = INTERVAL
    ) -> pd.DataFrame:
        """How kinds of rater differ on average, such as experts minus novices, with an interval.

        Each rater counts once. The interval is about these raters, not others of their kinds.

        Parameters
        ----------
        attribute
            A column of the raters table. Each pair of its values is compared, and a number with
            more than two values gives the slope per unit.
        quantity
            For Dawid-Skene, "sensitivity", "specificity", "accuracy" or "skill". For MRCL,
            "severity", a feature's name for its weight, or another column of ``severities()``.
            By default, all that the fit has.

        Returns
        -------
        DataFrame
            By quantity and contrast: the ``difference``, its interval, the ``probability`` that it
            is above 0, and the ``positive`` class that it is about, if any.

        Examples
        --------
        >>> import bayes_raters as br
        >>> fit = br.DawidSkene().fit(br.simulate_weighted_vote(classes=2, random_seed=0))
        >>> fit.contrast("expertise", "specificity")["difference"].round(1).to_dict()
        {('specificity', 'per unit'): 0.1}
        """
        data, _ = self.data, tails(prob)
        data.require_rater_ids("A contrast")
        names, weights, kind = Contrasts.of(data.rater_table, attribute, self._measured)
        draws: Mapping[Any, Floats] = self._draws_by_kind(kind)
        if not draws:
            raise InputError(
                f"This {self.model.name} fit has nothing to contrast. Use dawid-skene for "
                "sensitivity and specificity, or mrcl on two labels, grades or scores for severity."
            )
        if not isinstance(quantity, Hashable) or quantity not in (None, *draws):
            raise InputError(
                f"This {self.model.name} fit has no {quantity!r}. Use: "
                f"{listing(reversed(list(draws)), 12)}. Sensitivity and specificity come from "
                "dawid-skene, and severity and features' weights from mrcl."
            )
        place, tables = None if data.continuous else data.positive_class, {}
        for name in draws if quantity is None else [quantity]:
            each_label = draws[name].ndim == 3
            gaps = np.einsum("cn,dn...->dc...", weights, draws[name]).reshape(len(draws[name]), -1)
            columns = summarise("difference", gaps, prob) | {"probability": (gaps > 0).mean(axis=0)}
            table = pd.DataFrame(columns, pd.Index(names).repeat(gaps.shape[1] // len(names)))
            if each_label:
                table["positive"] = data.labels.tolist() * len(names)
            elif place is not None and (len(data.labels) == 2 or name in BY_CLASS):
                table["positive"] = data.labels[place]
            tables[name] = table
        return pd.concat(tables, names=["quantity", "contrast"])

    @property
    def _measured(self) -> Bools:
        """The raters of whom the ratings tell something."""
        return self.data.rater_counts > 0

    def _rater_draws(self) -> dict[str, Floats]:
        """Draw × rater (× label): each quantity that `contrast` can compare."""
        return {}

    def _draws_by_kind(self, kind: Ints) -> dict[str, Floats]:
        """`_rater_draws`, from a model that does not pool these kinds of rater with each other."""
        return self._rater_draws()

    @cached_property
    def diagnostics(self) -> Diagnostics | None:
        """Whether the sampler converged; None for a point estimate."""
        return diagnose(self.posterior, self.sample_stats) if self.sampled else None

    def check_convergence(self) -> None:
        """Warn the caller of ``sample``, with a remedy, if the run has not converged."""
        if self.diagnostics and not self.diagnostics.converged:
            ours = (str(Path(__file__).parents[1]) + os.sep,)
            warnings.warn(str(self.diagnostics), ConvergenceWarning, skip_file_prefixes=ours)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The fit as ArviZ takes it."""
        from bayes_raters.base.workflow.idata import to_tree

        return to_tree(self._groups(), self.data)

    def plot(
        self,
        table: str = "raters",
        column: str | None = None,
        *,
        ax: Axes | None = None,
        most: int = 30,
        **options: Any,
    ) -> Axes:
        """Draw one of the fit's tables, and return the Matplotlib axes.

        Parameters
        ----------
        table
            The name of the method that gives it, such as ``"coefficients"`` or ``"check_shares"``.
        column
            The estimate to draw, with its interval. By default it is the first, or a rater's skill.
        ax
            The axes to draw on. By default, those of a new figure.
        most
            The most rows to draw. Those furthest from the middle, or from what is expected, stay.
        **options
            Arguments of that method, such as ``prob=0.95``.

        Examples
        --------
        >>> import bayes_raters as br
        >>> fit = br.DawidSkene().fit(br.simulate_dawid_skene(random_seed=0))
        >>> fit.plot("prevalence", prob=0.95).get_xlabel()
        'Prevalence, with 95% interval'
        """
        from bayes_raters.base.plots.forest import forest, heat_map

        def gives(name: str, argument: str) -> bool:
            method = getattr(type(self), name, None)
            return callable(method) and argument in signature(method).parameters

        require_count("most", most)
        matrices = [name for name in ("confusion", "consensus_proba") if hasattr(self, name)]
        if table in matrices:
            return heat_map(getattr(self, table)(**options), most, ax)
        tables = [name for name in dir(type(self)) if name[0] != "_" and gives(name, "prob")]
        if table not in tables:
            raise InputError(f"There is no table {table!r}. Use: {', '.join(tables + matrices)}.")
        values = getattr(self, table)(**options)
        estimates = [name for name in values if f"{name}_lower" in values]
        column = column or ("skill" if "skill" in values else [*estimates, *values][0])
        return forest(values, column, options.get("prob", INTERVAL), most, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one NetCDF file, which holds the ratings and item features too, but no gold.

        An existing file is replaced only once the new one is whole.
        """
        from bayes_raters.base.saving.netcdf import write_fit

        content = {"settings": self.model.settings(), "data": self.data, "state": dict(self.state)}
        write_fit(self.model.name, content, self._groups(), path)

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
        return printable(self.summary())

    def _repr_html_(self) -> str:
        return as_html(self.summary())


def most_probable(proba: pd.DataFrame) -> pd.Series:
    """Each row's most probable label. Ties, to rounding error, go to the earliest label."""
    return pd.Series(proba.columns[majority(proba.to_numpy())], index=proba.index, name="label")


def tails(prob: float) -> Floats:
    """The levels at the ends of an equal-tailed interval."""
    if not is_number(prob, 0, 1) or prob in (0, 1):
        raise InputError(f"prob is {prob!r}: give a probability between 0 and 1, such as 0.95.")
    return np.array([1 - prob, 1 + prob]) / 2


def summarise(name: str, draws: np.ndarray, prob: float) -> dict[str, Floats]:
    """Table columns for a quantity: its mean over the first axis and, given draws, an interval."""
    columns, levels = {name: draws.mean(axis=0, dtype=float)}, tails(prob)
    if len(draws) > 1:
        lower, upper = np.quantile(draws, levels, axis=0)
        columns |= {f"{name}_lower": lower, f"{name}_upper": upper}
    return columns
