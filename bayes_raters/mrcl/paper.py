"""MRCL as its authors fit it: their objective, their vote and their tuning."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.base.folds import has_groups, item_folds
from bayes_raters.base.model import Model, require_count, require_learnable
from bayes_raters.base.resources import one_blas_thread, run_jobs
from bayes_raters.base.scores import confusion_counts, macro_f1, majority
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.design.priors import PINNED
from bayes_raters.mrcl.design.regression import Inputs, Regression
from bayes_raters.mrcl.families.logistic import Logistic
from bayes_raters.mrcl.optimize.newton import Problem, find_mode
from bayes_raters.mrcl.results.panel import Panel, Scored, score_items
from bayes_raters.mrcl.results.rater_fit import RaterFit

if TYPE_CHECKING:
    import pymc as pm

RHO0 = (*(10.0**n for n in range(-7, 1)), 10, 20, 50, 100, 200, 500, 1e3, 5e3, 1e4)
RHO1 = tuple(float(f"{k}e{n}") for n in range(-8, 1) for k in (1, 5))

# A scale that stands for a flat prior. A rater who only ever gave one label has no finite
# intercept under a flat prior; this one stops it near ±16, where P(other label) ≈ 1e-7.
_FLAT = 1e4
_TUNING_GAP = 1e-5
"""Tuning needs only the signs of held-out scores. The authors' solver stops at 2e-4 or more."""


@dataclass(frozen=True, repr=False, kw_only=True)
class PaperMRCL(Model):
    """The logistic loss plus ``rho0 Σ‖w − w̄‖² + rho1 Σ‖w‖²``, one label against the rest.

    Parameters
    ----------
    rho0, rho1
        A penalty, or a list to choose from. By default, 17 and 18 values over the paper's range.
        The pair with the best macro-F1 of the consensus, pooled over held-out folds, is used.
    objective
        ``"code"``, the authors' program: each rater's mean loss, and free intercepts. Or
        ``"printed"``, their text: the summed loss, and the intercept as a penalised feature.
    intercept
        Whether raters have intercepts at all.
    min_ratings
        Raters with fewer ratings are left out.
    folds
        For tuning. By default, each group is left out in turn; without groups, 5 folds.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate(items=60, raters=5, features=3, random_seed=0)
    >>> br.MRCL.paper(rho0=0.1, rho1=[0.01, 10]).fit(data).rho
    (0.1, 0.01)
    """

    name = "mrcl-paper"
    uses_features = True

    rho0: float | tuple[float, ...] | None = None
    rho1: float | tuple[float, ...] | None = None
    objective: str = "code"
    intercept: bool = True
    min_ratings: int = 10
    folds: int | None = None

    def __post_init__(self) -> None:
        self._require("objective", ["code", "printed"])
        self._require("intercept", [True, False])
        require_count("min_ratings", self.min_ratings)
        for name in ("rho0", "rho1"):
            if (value := getattr(self, name)) is not None:
                rho = np.asarray(value)
                numeric = rho.dtype.kind in "iuf" and rho.size and rho.ndim < 2
                if not numeric or not ((rho >= 0) & (rho <= 1e12)).all():
                    raise InputError(f"{name} is {value!r}: give numbers from 0 to 1e12.")
                object.__setattr__(self, name, tuple(rho.tolist()) if rho.ndim else rho.item())
        if not self._grid.sum(axis=2).all():
            raise InputError("rho0 and rho1 are both 0, which may have no optimum. Raise either.")

    @property
    def _grid(self) -> Floats:
        """rho1 × rho0 × (rho0, rho1), both ascending: ties go to the first, as in their code."""
        axes = (RHO0 if self.rho0 is None else self.rho0, RHO1 if self.rho1 is None else self.rho1)
        return np.stack(np.meshgrid(*(np.unique(axis).astype(float) for axis in axes)), axis=2)

    def fit(self, data: Ratings, *, n_jobs: int | None = None, progress: bool = False) -> PaperFit:
        """Minimise the objective, after choosing the penalties if there is a choice."""
        return self.fit_folds(data, [np.empty(0, np.intp)], n_jobs, progress)[0]

    def fit_folds(
        self,
        data: Ratings,
        held_out: Sequence[Ints],
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> list[PaperFit]:
        """A `fit` without each set of items, sharing the tuning runs that they have in common.

        In nested leave-one-group-out, the run without groups a and b serves both their folds.
        """
        require_learnable(data)
        data.require_rater_ids("MRCL")
        if not data.item_table.has_features:
            raise InputError(
                "The paper's MRCL needs item features. Give an items table with feature or text "
                "columns (items=, --items), or use MRCL(), which needs none."
            )
        data = replace(data, related={}, rating_table=None)
        trainings = [_without(data, items) for items in held_out]
        voters = [self._voters(training) for training in trainings]
        if self._grid.size == 2:
            return [
                self._fit_at(t, v, self._grid[0, 0]) for t, v in zip(trainings, voters, strict=True)
            ]

        jobs, plans = {}, []
        for outer, training, voting in zip(held_out, trainings, voters, strict=True):
            used = training.take(voting[training.rater])
            plan = []
            for inner in item_folds(used, self.folds or (None if has_groups(used) else 5)):
                absent = np.union1d(outer, inner)
                key = absent.tobytes(), voting.tobytes()
                jobs[key] = data, voting, absent
                plan.append((key, np.searchsorted(absent, inner), majority(used.votes[inner])))
            plans.append(plan)
        title = "Tuning penalties" if progress else None
        said = dict(
            zip(jobs, run_jobs(self._vote_over_grid, [*jobs.values()], n_jobs, title), strict=True)
        )

        fits = []
        for training, voting, plan in zip(trainings, voters, plans, strict=True):
            confusion = sum(
                confusion_counts(truth, said[key][..., rows], len(data.labels))
                for key, rows, truth in plan
            )
            best = majority(macro_f1(np.asarray(confusion)).ravel())
            fits.append(self._fit_at(training, voting, self._grid.reshape(-1, 2)[best]))
        return fits

    def _voters(self, data: Ratings) -> Bools:
        voters = data.rater_counts >= self.min_ratings
        if not voters.any():
            raise InputError(
                f"No rater has {self.min_ratings} ratings, which the paper asks for. Lower "
                "min_ratings, or use MRCL(), which keeps every rating."
            )
        return voters

    def _design(self, data: Ratings, voters: Bools, rho: Floats) -> tuple[Regression, Design]:
        used = data if voters.all() else data.take(voters[data.rater])
        regression = Regression.learn(used, "one-vs-all")
        design = Design.of(regression, self._scales(rho, voters))
        if self.objective == "code":
            design = replace(design, weight=1 / used.rater_counts[used.rater])
        return regression, design

    def _scales(self, rho: Floats, voters: Bools) -> dict[str, float]:
        """The hierarchical normal prior whose joint mode has the paper's weights and objective."""
        (rho0, rho1), raters = rho, np.count_nonzero(voters)
        own = (2 * (rho0 + rho1)) ** -0.5
        mean = max(own * (rho0 / (raters * rho1)) ** 0.5, PINNED) if rho1 else 100 * _FLAT
        pair = (PINNED, _FLAT) if self.objective == "code" else (mean, own)
        shared, apart = pair if self.intercept else (PINNED, PINNED)
        scales = {
            "mean_scale": mean,
            "rater_scale": own,
            "word_scale": np.hypot(mean, own / raters**0.5),
        }
        return scales | {"mean_intercept": shared, "intercept_scale": apart}

    def _fit_at(self, data: Ratings, voters: Bools, rho: Floats) -> PaperFit:
        with one_blas_thread():
            regression, design = self._design(data, voters, rho)
            modes = [find_mode(problem, design.priors.values) for problem in _by_label(design)]
        draws = _joined([mode.coefficients for mode in modes])
        objective = sum(mode.objective for mode in modes)
        if self.objective == "code":
            objective -= np.sum(draws["intercepts"] ** 2) / (2 * _FLAT**2)
        # The prior's mean is only a device: the paper's w̄ is the mean of the raters' weights.
        for mean, own in (("mean_weights", "weights"), ("mean_intercept", "intercepts")):
            if own in draws:
                draws[mean] = draws[own][:, voters].mean(axis=1)
                draws[own][:, ~voters] = draws[mean][:, None]
        posterior = {name: values[None] for name, values in draws.items()}
        state = {"objective": float(objective), "rho": rho, "voters": voters}
        return PaperFit(self, data, posterior, state | regression.state())

    def _vote_over_grid(self, data: Ratings, voters: Bools, absent: Ints) -> Ints:
        """The consensus on the absent items at each point of the grid, fitted without them."""
        regression, design = self._design(_without(data, absent), voters, self._grid[0, 0])
        items, rows = Inputs(regression, data.item_table.take(absent)), []
        for row in zip(*(self._path(p, voters) for p in _by_label(design)), strict=True):
            draws = _joined(row)
            panel = Panel.of(regression.family, draws).take(np.flatnonzero(voters))
            rows.append(majority(_vote_shares(panel, score_items(items, draws))))
        return np.array(rows)[::-1, ::-1]

    def _path(self, problem: Problem, voters: Bools) -> Iterator[Coefficients]:
        """Each row of the grid's modes, from the strongest penalties down, from its neighbours."""
        above: list[Floats] = []
        for row in self._grid[::-1, ::-1]:
            found: list[Floats] = []
            for column, rho in enumerate(row):
                guesses = found[-1:] + above[column : column + 1]
                if len(guesses) == 2:
                    guesses.append(found[-1] + above[column] - above[column - 1])
                scales = self._scales(rho, voters)
                values = np.array(
                    [scales.get(name, PINNED) for name in problem.design.priors.names]
                )
                mode = find_mode(problem, values, _TUNING_GAP, *guesses)
                found.append(mode.theta)
            yield problem.coefficients(np.column_stack(found), mode.scales)
            above = found

    def to_pymc(self, data: Ratings) -> pm.Model:
        """The centred PyMC model whose mode is this fit. Needs one `rho0` and one `rho1`."""
        from bayes_raters.mrcl.pymc_model import state_in_pymc

        if self._grid.size > 2:
            raise InputError("The PyMC model needs fixed penalties: give one rho0 and one rho1.")
        data, voters = replace(data, related={}, rating_table=None), self._voters(data)
        regression, design = self._design(data, voters, self._grid[0, 0])
        return state_in_pymc(design, regression.coords, centred=True)

    @classmethod
    def fit_type(cls) -> type[PaperFit]:
        return PaperFit

    def call(self) -> str:
        return super().call().replace("PaperMRCL", "MRCL.paper")

    def describe(self) -> list[str]:
        loss = "each rater's mean log loss" if self.objective == "code" else "the log loss"
        lines = [f"minimises {loss} + rho0 Σ‖w − w̄‖² + rho1 Σ‖w‖²"]
        if (pairs := self._grid.size // 2) > 1:
            lines.append(f"the best of {pairs} pairs of penalties, by held-out macro-F1")
        return lines


class PaperFit(RaterFit):
    """The paper's fit. Its consensus is the vote of every rater's predicted label.

    The consensus probabilities are shares of that vote, and are not calibrated. A rater who was
    left out has no vote and no row in `weights`, and is predicted by the mean weights.
    """

    @property
    def rho(self) -> tuple[float, float]:
        """The penalties that were used."""
        return tuple(self.state["rho"].tolist())

    @property
    def _sampling_weights(self) -> Ints:
        return self.data.rater_counts * self.state["voters"]

    @property
    def weights(self) -> pd.DataFrame:
        return super().weights[self.state["voters"]]

    @property
    def intercepts(self) -> Any:
        return super().intercepts[self.state["voters"]]

    def _panel_proba(self, items: Scored, weights: np.ndarray) -> Floats:
        return _vote_shares(self._panel.take(np.flatnonzero(weights)), items)[0]

    def describe(self) -> list[str]:
        lines = [f"rho0 {self.rho[0]:g}, rho1 {self.rho[1]:g}, objective {self.objective:.6g}"]
        if few := np.count_nonzero(self.data.rater_counts - self._sampling_weights):
            lines.append(f"Raters left out for having too few ratings: {few}")
        return [*super().describe(), *lines]


def _without(data: Ratings, items: Ints) -> Ratings:
    return data.take(~np.isin(data.item, items)) if len(items) else data


def _by_label(design: Design) -> list[Problem]:
    """Each label against the rest. Apart, they have exact Newton steps."""
    if design.family.scores == 1:
        return [Problem(design)]
    family = Logistic(pd.Index([False, True]))
    return [Problem(replace(design, family=family, y=np.array([1 - y, y]))) for y in design.y]


def _joined(by_label: Sequence[Coefficients]) -> dict[str, np.ndarray]:
    first, *rest = parts = [each.named() for each in by_label]
    return {name: np.stack([p[name] for p in parts], axis=-1) for name in first} if rest else first


def _vote_shares(panel: Panel, items: Scored) -> Floats:
    """Draw × item × label: the share of raters whose likeliest label each is."""
    scores = panel.predictors(items)
    votes = scores[0] > 0 if len(scores) == 1 else scores.argmax(axis=0)
    return np.stack([(votes == k).mean(axis=1) for k in range(len(panel.family.labels))], axis=2)
