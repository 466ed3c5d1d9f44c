"""The ways to fit MRCL. equations.py states the model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_raters.base.model import require_learnable
from bayes_raters.base.plurality import sampling_weights
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.base.workflow.bayesian import PRIOR_DRAWS, ForeignDraws
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.coefficients import given_scales
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.design.regression import Regression
from bayes_raters.mrcl.optimize.marginal_likelihood import best_mode
from bayes_raters.mrcl.optimize.newton import Problem
from bayes_raters.mrcl.paper import PaperMRCL
from bayes_raters.mrcl.results.fit import MRCLFit
from bayes_raters.mrcl.settings import Settings
from bayes_raters.mrcl.tuning import cross_validate_scales

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


@dataclass(frozen=True, repr=False, kw_only=True)
class MRCL(Settings):
    """Multi-rater consensus learning: a regression per rater, drawn around a shared mean.

    Parameters
    ----------
    likelihood
        For more than two labels: ``"softmax"``, ``"ordinal"`` or ``"one-vs-all"``. For scores:
        ``"robust"`` or ``"normal"``. By default, the first that suits the labels' type.
    item_effect
        Whether items have random effects for what the weights miss and all raters see: one for
        each item, one for each group of items, one for each team's items, and `curves`.
    curves
        Whether the item effects include a smooth, non-linear function of the features.
    attributes
        The rater attributes that shift a rater's prior mean. By default, all of them.
    drift
        Whether each rater's bias and skill may change over time. True takes time from the
        timestamps, or else from the order of the rows. A name takes it from that rating column.
    priors
        By the name of a scale or of a population-level coefficient, a prior such as
        ``"HalfCauchy(0.5)"`` or a PreliZ distribution. Printing the model shows the names.
    mean_scale, rater_scale, intercept_scale, item_scale
        Fix the standard deviation of the shared weights, of each rater's weights and intercept
        around the mean, or of the item effects. Those not given are learned.
    choose_scales
        How `fit` learns the first two scales: by the marginal likelihood (``"evidence"``), or by
        cross-validated ``"consensus-loss"``.
    consensus
        What a rated item's consensus is: the majority of a fresh ``"panel"``, the
        ``"true-class"`` that best explains its ratings and features, or an even ``"blend"``.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate(items=100, raters=8, features=3, random_seed=0)
    >>> br.MRCL(priors={"rater_scale": "Exponential(2)"}).fit(data).weights.shape
    (8, 3)
    """

    @staticmethod
    def paper(rho0: Any = None, rho1: Any = None, **settings: Any) -> PaperMRCL:
        """The authors' objective and tuning. See `PaperMRCL` for the settings."""
        return PaperMRCL(rho0=rho0, rho1=rho1, **settings)

    def _prepare(self, data: Ratings) -> tuple[Design, MRCLFit]:
        """The regression, and a fit that has learned nothing from it yet."""
        require_learnable(data, None)
        data.require_rater_ids("MRCL")
        with one_blas_thread():
            regression = Regression.learn(
                data,
                self.likelihood,
                self.attributes,
                self.item_effect,
                self.curves,
                True,
                self.drift,
            )
            design = Design.of(regression, self.given_priors)
        state = regression.state()
        state |= {"given_scales": given_scales(design), "sampling_weights": sampling_weights(data)}
        state["median"] = data.graded
        if self.consensus != "panel":
            from bayes_raters.dawid_skene import DawidSkene

            state["class_proba"] = DawidSkene().fit(data).consensus_proba().to_numpy()
        return design, MRCLFit(self, data, {}, state)

    def fit(self, data: Ratings, *, n_jobs: int | None = None, progress: bool = False) -> MRCLFit:
        """Find the posterior mode, with the scales by empirical Bayes.

        `n_jobs` and `progress` apply to cross-validating the scales.
        """
        design, blank = self._prepare(data)
        with one_blas_thread():
            mode = best_mode(Problem(design))
        found, state = mode.coefficients, {**blank.state, "objective": float(mode.objective)}
        if term := design.item_effects:
            state["item_sd"] = mode.item_sd(found.scale_of(term)[0])[: len(data.rated), None]
        for term in (term for term in design.terms if term.dims == ("word",)):
            state["word_variance"] = mode.column_variance(term)[: design.shapes[term.name][0]]
        fit = replace(blank, posterior={k: v[None] for k, v in found.named().items()}, state=state)
        if self.choose_scales == "evidence":
            return fit
        return cross_validate_scales(fit, n_jobs, progress)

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

        Without `draws`, each chain keeps 2,000. If the slowest parameters then have not mixed, the
        chains run again for four times as long, and keep every fourth draw.
        """
        from bayes_raters.base.nuts.sampler import Nuts
        from bayes_raters.mrcl.nuts.sampling import draw

        nuts = Nuts(
            2000 if draws is None else draws, tune, chains, target_accept, random_seed, progress
        )
        design, blank = self._prepare(data)
        with one_blas_thread():
            posterior, stats = draw(design, nuts, patient=draws is None)
        fit = replace(blank, posterior=posterior, sample_stats=stats)
        fit.check_convergence()
        return fit

    def prior_predictive(
        self, data: Ratings, *, draws: int = PRIOR_DRAWS, random_seed: int | None = 0
    ) -> xr.DataTree:
        """For ArviZ: parameters from the prior, and the ratings that each gives this design."""
        return self._prepare(data)[1]._prior_predictive(draws, random_seed)

    def to_pymc(
        self,
        data: Ratings,
        *,
        centred: bool = False,
        extra: Callable[[pm.Model], Any] | None = None,
    ) -> pm.Model:
        """The same model in PyMC, to inspect or extend.

        Parameters
        ----------
        centred
            The default is non-centred, which PyMC samples best. In the centred model a fit's
            parameters are the free variables, as ``pm.sample_posterior_predictive`` needs.
        extra
            A term of your own. It is called with the model, makes its variables, and returns what
            to add to ``score`` for each rating.
        """
        from bayes_raters.mrcl.pymc_model import state_in_pymc

        design, blank = self._prepare(data)
        return state_in_pymc(design, blank._coords(), centred, extra)

    def from_idata(self, data: Ratings, idata: xr.DataTree) -> MRCLFit:
        """A fit from any PyMC sampler's draws of ``to_pymc(data)``.

        A term of your own counts in the log likelihood and the predictive checks. The tables and
        predictions are those of the other terms, with yours at zero.
        """
        from bayes_raters.mrcl.pymc_model import read_draws, state_in_pymc

        design, blank = self._prepare(data)
        foreign = ForeignDraws(idata, state_in_pymc(design, blank._coords()))
        named, added = read_draws(design, blank._regression, foreign)
        return foreign.into(blank, named, ("rating", "label")[: np.ndim(added) - 1], added)

    @classmethod
    def fit_type(cls) -> type[MRCLFit]:
        return MRCLFit
