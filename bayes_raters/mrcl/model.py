"""The settings of MRCL. prior.py has its equations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_raters.base.model import Model, is_number, require_learnable
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.data.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.evidence import best_mode
from bayes_raters.mrcl.fit import MRCLFit
from bayes_raters.mrcl.likelihoods import LINKS
from bayes_raters.mrcl.majority import panel_seats
from bayes_raters.mrcl.paper import PaperMRCL
from bayes_raters.mrcl.posterior import Draws, name_modes
from bayes_raters.mrcl.prior import FIXED, Scale, describe_scale
from bayes_raters.mrcl.regression import Regression
from bayes_raters.mrcl.solver import Problem
from bayes_raters.mrcl.tuning import cross_validate_scales

if TYPE_CHECKING:
    import pymc as pm

_SETTABLE = Scale.MEAN, Scale.RATER, Scale.INTERCEPT, Scale.ITEM


@dataclass(frozen=True, repr=False, kw_only=True)
class MRCL(Model):
    """Multi-rater consensus learning: a regression per rater, drawn around a shared mean.

    Parameters
    ----------
    likelihood
        For more than two labels: ``"softmax"``, ``"ordinal"`` or ``"one-vs-all"``. By default
        ordinal if the labels have an order, and otherwise softmax.
    item_effect
        Whether items have effects for what the weights miss and all raters see: one for each
        item, one for each group of items, one for each team's items, and `curves`.
    curves
        Whether the item effects include a smooth, non-linear function of the features.
    attributes
        The rater attributes that shift a rater's prior mean. By default, all of them.
    mean_scale, rater_scale, intercept_scale, item_scale
        The prior standard deviation of the shared weights, of each rater's weights and intercept
        around the mean, and of the item effects. Those not given are learned.
    choose_scales
        How `fit` learns the first two scales: by the ``"evidence"``, or by cross-validated
        ``"consensus-loss"``.
    consensus
        What a rated item's consensus is: the majority of a fresh ``"panel"``, the
        ``"true-class"`` that best explains its ratings and features, or an even ``"blend"``.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate(items=100, raters=8, features=3, random_seed=0)
    >>> br.MRCL().fit(data).weights.shape
    (8, 3)
    """

    name = "mrcl"
    uses_features = True

    likelihood: str | None = None
    item_effect: bool = True
    curves: bool = True
    attributes: tuple[str, ...] | None = None
    mean_scale: float | None = None
    rater_scale: float | None = None
    intercept_scale: float | None = None
    item_scale: float | None = None
    choose_scales: str = "evidence"
    consensus: str = "panel"

    def __post_init__(self) -> None:
        self._require("likelihood", [None, *LINKS])
        self._require("item_effect", [True, False])
        self._require("curves", [True, False])
        self._require("choose_scales", ["evidence", "consensus-loss"])
        self._require("consensus", ["panel", "true-class", "blend"])
        for scale, value in self._given.items():
            if not is_number(value, 1e-6, 1e4):
                raise InputError(f"{scale.variable} is {value!r}: give a number from 1e-6 to 1e4.")
        if self.item_scale is not None and not self.item_effect:
            raise InputError("item_scale needs the item effect: remove it, or item_effect=False.")
        if self.attributes is not None:
            names = self.attributes
            listed = tuple(names) if isinstance(names, list | tuple) else (names,)
            object.__setattr__(self, "attributes", listed)

    @staticmethod
    def paper(rho0: Any = None, rho1: Any = None, **settings: Any) -> PaperMRCL:
        """The authors' objective and tuning. See `PaperMRCL` for the settings."""
        return PaperMRCL(rho0=rho0, rho1=rho1, **settings)

    @property
    def _given(self) -> dict[Scale, float]:
        values = {scale: getattr(self, scale.variable) for scale in _SETTABLE}
        return {scale: value for scale, value in values.items() if value is not None}

    def _regression(self, data: Ratings) -> Regression:
        require_learnable(data)
        data.require_rater_ids("MRCL")
        if self.likelihood == "ordinal" and len(data.labels) > 2 and not data.ordered:
            raise InputError(
                "The ordinal likelihood needs the labels' order. Give it when reading the ratings "
                "(order=[...], --order), or use an ordered categorical."
            )
        return Regression.learn(
            data, self.likelihood, self.attributes, self.item_effect, self.curves, robust=True
        )

    def fit(self, data: Ratings, *, n_jobs: int | None = None, progress: bool = False) -> MRCLFit:
        """Find the posterior mode. `n_jobs` and `progress` apply to cross-validating the scales."""
        with one_blas_thread():
            regression = self._regression(data)
            designs = regression.designs(data)
            modes = [best_mode(Problem(design), design.prior(self._given)) for design in designs]
        state: dict[str, Any] = {"objective": float(sum(mode.objective for mode in modes))}
        if self.item_effect:
            state["item_sd"] = np.column_stack([m.item_sd()[: len(data.rated)] for m in modes])
        fit = self._finish(data, regression, name_modes(data, modes), state)
        if self.choose_scales == "evidence":
            return fit
        return cross_validate_scales(self, fit, n_jobs, progress)

    def sample(
        self,
        data: Ratings,
        *,
        draws: int | None = None,
        tune: int = 500,
        chains: int = 4,
        target_accept: float = 0.8,
        random_seed: int | None = None,
        progress: bool = False,
    ) -> MRCLFit:
        """Draw from the posterior by NUTS. Warns, with a remedy, if the run has not converged.

        Without `draws`, each chain keeps 2,000. If the scales then have not mixed, the chains run
        again for four times as long, and keep every fourth draw.
        """
        from bayes_raters.base.nuts.sampler import Nuts
        from bayes_raters.mrcl.sampling import sample_designs

        nuts = Nuts(
            2000 if draws is None else draws, tune, chains, target_accept, random_seed, progress
        )
        with one_blas_thread():
            regression = self._regression(data)
            designs = regression.designs(data)
            posterior, stats = sample_designs(data, designs, self._given, nuts, draws is None)
        fit = self._finish(data, regression, posterior, {}, stats)
        fit.check_convergence()
        return fit

    def _finish(
        self,
        data: Ratings,
        regression: Regression,
        posterior: Draws,
        state: dict[str, Any],
        sample_stats: Draws | None = None,
    ) -> MRCLFit:
        """A fit whose posterior leaves out the constant scales, which ArviZ cannot summarise."""
        given = {s.variable: float(v) for s, v in (FIXED | self._given).items()}
        given = {name: value for name, value in given.items() if name in posterior}
        varying = {name: values for name, values in posterior.items() if name not in given}
        state = state | regression.state() | {"given_scales": given, "seats": panel_seats(data)}
        if self.consensus != "panel":
            from bayes_raters.dawid_skene import DawidSkene

            state["class_proba"] = DawidSkene().fit(data).consensus_proba().to_numpy()
        return MRCLFit(self, data, varying, state, sample_stats or {})

    def to_pymc(self, data: Ratings, *, centred: bool = False) -> pm.Model:
        """The same model, stated plainly in PyMC, to inspect or extend.

        The default is non-centred, which PyMC samples best. With `centred`, the parameters of a
        fit are the model's own free variables, as ``pm.sample_posterior_predictive`` needs.
        """
        from bayes_raters.mrcl.statement import state_in_pymc

        regression = self._regression(data)
        return state_in_pymc(data, regression, regression.designs(data), self._given, centred)

    @classmethod
    def fit_type(cls) -> type[MRCLFit]:
        return MRCLFit

    def describe(self) -> list[str]:
        shift = "" if self.attributes == () else " + attribute effects"
        scales = [s for s in _SETTABLE if self.item_effect or s is not Scale.ITEM]
        kind = (
            LINKS[self.likelihood].equation
            if self.likelihood
            else ("label ~ logistic, softmax or ordinal in the score, to suit the labels")
        )
        return [
            kind,
            "score = intercepts[rater] + features[item] · weights[rater]"
            + " + item_effects[item] + group_effects[group] + team_effects[team]" * self.item_effect
            + " + curves(features[item])" * (self.item_effect and self.curves),
            f"weights[rater] ~ Normal(mean_weights{shift}, rater_scale)",
            f"intercepts[rater] ~ Normal(mean_intercept{shift}, intercept_scale)",
            *["item_effects[item] ~ Normal(0, item_scale)"] * self.item_effect,
            "mean_weights ~ Normal(0, mean_scale)",
            f"mean_intercept ~ Normal(0, {FIXED[Scale.MEAN_INTERCEPT]:g})",
            *(describe_scale(scale, self._given.get(scale)) for scale in scales),
        ]
