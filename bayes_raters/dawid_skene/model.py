"""Dawid-Skene: each item has one true class, and each rater a confusion matrix."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_raters.base.panels import one_sided
from bayes_raters.base.workflow.bayesian import PRIOR_DRAWS, ForeignDraws
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.memory import require_memory
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.classic import maximum_likelihood
from bayes_raters.dawid_skene.inputs.knowledge import prior_answers
from bayes_raters.dawid_skene.inputs.selection import chosen_by
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.posterior import QUIRKS_A_RATING
from bayes_raters.dawid_skene.results.fit import DawidSkeneFit
from bayes_raters.dawid_skene.results.parameters import name_values
from bayes_raters.dawid_skene.search import Search, best_search
from bayes_raters.dawid_skene.settings import Settings

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

# The acceptance rates that `sample` tries in turn after divergences.
_CAREFUL = 0.99, 0.998


@dataclass(frozen=True, repr=False, kw_only=True)
class DawidSkene(Settings):
    """Infer each item's true class and each rater's confusion matrix, from the ratings alone.

    Raters are pooled towards a typical one, and may err together. Class shares may differ with who
    rated an item, with its group and with covariates. models/dawid-skene.md has the equations.

    Parameters
    ----------
    hierarchical
        False gives the 1979 model, which has none of the next seven settings; see `classic`.
    hard_share
        The share of items on which raters may err together. How far they do is learned. With 0,
        they err independently.
    misleading_share
        The share of evenly split items that look like a class drawn at random. It is divided by
        1 + the lead of an item's class, which is n for n unanimous raters. Ratings cannot reveal
        it, so it is assumed. It keeps probabilities off 0 and 1.
    confirmations
        The prior counts as this many ratings that a second rater confirmed. Where overlap is thin,
        it keeps a rare label from being explained away as error.
    skill_scale, bias_scale, quirk_scale
        How far raters differ, in log odds: in their skill, in their response bias, and
        in each single kind of mistake. Those not given are learned.
    covariates
        Columns of the items table on which the class shares may depend, such as a patient's age.
    priors
        By a parameter's name, a prior such as ``"Dirichlet([9, 1])"`` or a PreliZ distribution.
        Printing the model shows the names.
    rater_priors
        What is known of some raters, by id: ``{"accuracy": 0.9, "items": 20}``, or a table of
        counts, true class × answer, such as a screening test's: a frame headed by the labels, or
        lists in their order.

    Examples
    --------
    >>> import bayes_raters as br
    >>> fit = br.DawidSkene().fit(br.simulate_dawid_skene(items=100, random_seed=0))
    >>> fit.consensus_proba().shape
    (100, 3)
    """

    @classmethod
    def classic(
        cls, rater_priors: Mapping[Any, Any] | None = None, priors: Mapping[str, Any] | None = None
    ) -> DawidSkene:
        """The 1979 model: `fit` is maximum likelihood by EM, and `sample` uses weak priors.

        Examples
        --------
        >>> DawidSkene.classic().call()
        'DawidSkene(hierarchical=False)'
        """
        return cls(
            hierarchical=False,
            rater_priors={} if rater_priors is None else rater_priors,
            priors=priors or {},
        )

    def fit(self, data: Ratings, *, anchors: Any = None, prior: Any = None) -> DawidSkeneFit:
        """Estimate the posterior by its marginal mode, or the classic model by maximum likelihood.

        Parameters
        ----------
        anchors
            Known labels of some items: a mapping or Series from item to label, a table with the
            columns item and label, or ``"gold"`` for the data's gold labels.
        prior
            A classifier's probabilities, which must not have seen the items' own ratings: a frame
            indexed by item with a column per label, or an array in the order of ``data.items``
            and ``data.labels``. How far to trust them is learned.

        Examples
        --------
        >>> import bayes_raters as br
        >>> data = br.simulate_dawid_skene(items=100, random_seed=0)
        >>> br.DawidSkene().fit(data, anchors={"i001": 2}).consensus_proba().loc["i001"].tolist()
        [0.0, 0.0, 1.0]
        """
        if self.priors and not self.hierarchical:
            raise InputError(
                "The classic model's fit is maximum likelihood. Use sample for priors."
            )
        return self.fit_study(self._study(data, anchors, prior))

    def fit_study(self, study: Study) -> DawidSkeneFit:
        """`fit`, for the ensemble, whose members share one reading of the ratings."""
        study = self._ready(study)
        state = self._state(study)
        known: dict[str, Any] = {"_study": study}  # What the fit need not work out again.
        if self.hierarchical:
            known["_mode"] = search = self._search(study)
            named = name_values(search.values, search.posterior)
        else:
            answers = prior_answers(self.rater_priors, study.data)
            named = maximum_likelihood(study.patterns, answers, state["checked"])
        estimate = {name: np.asarray(value)[None, None] for name, value in named.items()}
        fit = DawidSkeneFit(self, study.data, estimate, state)
        vars(fit).update(known)
        return fit

    def sample(
        self,
        data: Ratings,
        *,
        anchors: Any = None,
        prior: Any = None,
        draws: int | None = None,
        tune: int = 500,
        chains: int = 4,
        target_accept: float = 0.95,
        random_seed: int | None = None,
        progress: bool = False,
    ) -> DawidSkeneFit:
        """Draw from the posterior by NUTS, with the classes summed out. See `fit` for the rest.

        Without `draws`, each chain keeps 1,000. A run that has not converged is repeated up to
        twice: with shorter steps if it diverged, and three times as long if it did not mix.

        Examples
        --------
        >>> import bayes_raters as br
        >>> data = br.simulate_dawid_skene(items=60, raters=4, classes=2, random_seed=0)
        >>> br.DawidSkene().sample(data, random_seed=0).posterior["confusion"].shape
        (4, 1000, 4, 2, 2)
        """
        from bayes_raters.base.nuts.sampler import Nuts
        from bayes_raters.dawid_skene.sampling import draw

        nuts = Nuts(
            1000 if draws is None else draws, tune, chains, target_accept, random_seed, progress
        )
        study = self._ready(self._study(data, anchors, prior))
        posterior, start = self._posterior(study), self._search(study).values

        def run(nuts: Nuts) -> DawidSkeneFit:
            named, stats = draw(posterior, start, nuts)
            return DawidSkeneFit(self, data, named, self._state(study), stats)

        fit = run(nuts)
        with suppress(InputError):  # Without the memory, the last run stands, and warns.
            for careful in _CAREFUL if draws is None and chains > 1 else ():
                if (checks := fit.diagnostics) is None or checks.converged:
                    break
                thin = nuts.thin * (1 if checks.mixed else 3)
                accept = max(careful, target_accept) if checks.divergences else nuts.target_accept
                fit = run(nuts := replace(nuts, thin=thin, target_accept=accept))
        fit.check_convergence()
        return fit

    def prior_predictive(
        self,
        data: Ratings,
        *,
        anchors: Any = None,
        prior: Any = None,
        draws: int = PRIOR_DRAWS,
        random_seed: int | None = 0,
    ) -> xr.DataTree:
        """For ArviZ: parameters from the prior, and the ratings that each gives this design."""
        return self._blank(data, anchors, prior)._prior_predictive(draws, random_seed)

    def to_pymc(
        self,
        data: Ratings,
        *,
        anchors: Any = None,
        prior: Any = None,
        extra: Callable[[pm.Model], Any] | None = None,
    ) -> pm.Model:
        """The same model in PyMC, to inspect or extend.

        `extra` is a term of your own. It is called with the model, makes its variables, and returns
        what to add to ``score``: the log odds of each class, rated item × class.

        Examples
        --------
        >>> import bayes_raters as br
        >>> model = br.DawidSkene.classic().to_pymc(br.simulate_dawid_skene(random_seed=0))
        >>> [variable.name for variable in model.free_RVs]
        ['prevalence', 'confusion']
        """
        from bayes_raters.dawid_skene.pymc_model import state_in_pymc

        if extra is not None and not self.hierarchical:
            raise InputError("The classic model has no extra=. Use the default DawidSkene().")
        study = self._ready(self._study(data, anchors, prior))
        return state_in_pymc(self._settings_for(study), study, extra)

    def from_idata(
        self, data: Ratings, idata: xr.DataTree, *, anchors: Any = None, prior: Any = None
    ) -> DawidSkeneFit:
        """A fit from any PyMC sampler's draws of `to_pymc`, with the same arguments.

        A term of your own counts in the class shares of the rated items, and so in every answer
        about them. It is zero for the items of `score`.
        """
        from bayes_raters.dawid_skene.pymc_model import read_draws, state_in_pymc

        blank = self._blank(data, anchors, prior)
        study = blank._study
        foreign = ForeignDraws(idata, state_in_pymc(self._settings_for(study), study))
        named, added = read_draws(self._posterior(study), foreign)
        return foreign.into(blank, named, ("rated_item", "label"), added)

    def _blank(self, data: Ratings, anchors: Any, prior: Any) -> DawidSkeneFit:
        """A fit that has learned no parameter yet."""
        return DawidSkeneFit(
            self, data, {}, self._state(self._ready(self._study(data, anchors, prior)))
        )

    @classmethod
    def fit_type(cls) -> type[DawidSkeneFit]:
        return DawidSkeneFit

    def _study(self, data: Ratings, anchors: Any, prior: Any) -> Study:
        if self.hierarchical:
            return Study.of(data, anchors, prior, self.covariates)
        if prior is not None:
            raise InputError("The classic model has no prior=. Use the default DawidSkene().")
        return Study.classic(data, anchors)

    def _ready(self, study: Study) -> Study:
        """The study, checked, and set up for the way in which its anchors were chosen."""
        self._require_fittable(study)
        if (
            self.hierarchical
            and study.anchors is not None
            and 0 < study.anchored < len(study.votes)
        ):
            blind = self.fit_study(replace(study, anchors=None)).consensus_proba().to_numpy()
            cause = chosen_by(study.anchors[study.data.rated], blind, study.votes)
            predictors = replace(study.predictors, anchored=cause == "class")
            return replace(study, predictors=predictors, apart=cause != "ratings")
        return study

    def _require_fittable(self, study: Study) -> None:
        """Refuse confusion matrices that would not fit in memory, or that nothing could teach."""
        data = study.data
        data.require_rater_ids("Dawid-Skene")
        classes, raters = len(data.labels), len(data.raters)
        per_cell, per_quirk, per_class = (150, 600, 400) if self.hierarchical else (100, 0, 80)
        cells = raters * classes**2
        quirks = min(cells, QUIRKS_A_RATING * len(data))
        require_memory(
            per_cell * cells + per_quirk * quirks + per_class * len(data.rated) * classes,
            f"Dawid-Skene with {raters:,} raters and {classes:,} labels",
            "Merge rare labels, or use the majority vote.",
        )
        if self.hierarchical and len(rules := one_sided(data)):
            raise InputError(
                f"Raters such as {listing(rules, 3)} only ever give one label, and alone rate "
                "most disputed items. What they know is in when they abstain, which Dawid-Skene "
                "cannot read. Use the ensemble: br.Ensemble(), or --model ensemble."
            )

    def _search(self, study: Study) -> Search:
        return best_search(self._posterior(study), study)

    def _state(self, study: Study) -> dict[str, Any]:
        known = prior_answers(self.rater_priors, study.data).any(axis=(0, 2))[:-1]
        return study.state() | {"checked": study.checked | known}
