"""The settings of the ensemble, and how its members are fitted."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayes_raters.base.model import Model, require_ratings
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkene, DawidSkeneFit, Study
from bayes_raters.ensemble import checks, graded
from bayes_raters.ensemble.classifier import Classifier
from bayes_raters.ensemble.fit import DECISIVE, SMOOTHING, EnsembleFit

if TYPE_CHECKING:
    from bayes_raters.mrcl import MRCLFit


@dataclass(frozen=True, repr=False, kw_only=True)
class Ensemble(Model):
    """Safe labels and probabilities: a weighted mean of Dawid-Skene and a smoothed vote.

    The mean leans to the vote where Dawid-Skene fails its checks. If the items have features or
    text, a classifier informs both. Ordered labels and scores bring in MRCL. models/ensemble.md has
    the details.

    Parameters
    ----------
    features
        Whether to use the items' features and text, where there are any.

    Examples
    --------
    >>> import bayes_raters as br
    >>> fit = br.Ensemble().fit(br.simulate_dawid_skene(items=100, random_seed=0))
    >>> fit.members().index.tolist()
    ['dawid-skene', 'smoothed vote']
    """

    name: ClassVar[str] = "ensemble"
    uses_features: ClassVar[bool] = True

    features: bool = True

    def __post_init__(self) -> None:
        self._require("features", (True, False))

    def fit(self, data: Ratings, *, anchors: Any = None, prior: Any = None) -> Any:
        """Fit the members and weigh them.

        `anchors` and `prior` are as in `DawidSkene.fit`. A `prior` takes the place of the
        ensemble's own classifier. Continuous scores have MRCL as the only member, so for them the
        result is its fit.
        """
        require_ratings(data)
        if data.continuous and anchors is None and prior is None:
            return graded.fit_scores(data, self.features)
        data.require_classes("A fit with anchors or a prior")
        study, mrcl = Study.of(data, anchors, prior), None
        with suppress(InputError):  # With too many grades for it, the vote's median remains.
            mrcl = graded.member(data) if data.graded else None
        fit = self._combine(study, None, mrcl)
        if prior is not None or not (self.features and data.item_table.has_features):
            return fit
        # Dawid-Skene's labels are sharper than the mean, so they teach more where it is trusted.
        teacher = fit.dawid_skene if fit.state["weight"] > checks.LEAST and not mrcl else fit
        items, labels = data.item_table.take(data.rated), (teacher or fit).consensus_proba()
        try:
            with one_blas_thread():
                classifier, left_out = Classifier.learn(items, labels.to_numpy())
        except InputError as error:  # The ratings alone still give labels.
            logging.getLogger("bayes_raters").warning(f"The features are not used. {error}")
            return fit
        proba = np.full((len(data.items), len(data.labels)), np.nan)
        proba[data.rated] = left_out
        return self._combine(study.with_prior(proba), classifier, mrcl)

    def _combine(
        self, study: Study, classifier: Classifier | None, mrcl: MRCLFit | None
    ) -> EnsembleFit:
        member: DawidSkeneFit | None = None
        try:
            if study.data.graded and not mrcl:
                raise InputError("So many grades are not classes. Read them as scores.")
            member = DawidSkene().fit_study(study)
            study = member._study
            weight, reason = checks.trust(member, study)
        except InputError as refusal:
            weight, reason = 0.0, f"it cannot be fitted. {str(refusal).rsplit('. ', 1)[0]}"
        own: dict[str, Any] = {
            "weight": weight,
            "reason": reason,
            "classifier": classifier and classifier.state(),
        }
        own["median"] = study.data.graded
        if mrcl:
            own["mrcl"] = dict(mrcl.posterior), dict(mrcl.state)
            own["mrcl_weight"] = graded.weigh(mrcl, member, weight / checks.MOST)
        posterior, state = (member.posterior, member.state) if member else ({}, study.state())
        fit = EnsembleFit(self, study.data, posterior, {**state, **own})
        # These have answers worked out already.
        vars(fit).update(dawid_skene=member, mrcl=mrcl, _study=study)
        return fit

    @classmethod
    def fit_type(cls) -> type[EnsembleFit]:
        return EnsembleFit

    def describe(self) -> list[str]:
        classifier = "given features, kernel ridge regression sets both members' class shares"
        return [
            "probability = weight × DawidSkene() + (1 − weight) × smoothed vote",
            f"weight = {checks.MOST:.2f}, or less where Dawid-Skene fails a check",
            "weight rises to 1 as an item's lead grows from {} to {}".format(*DECISIVE),
            f"smoothed vote ∝ a label's witnesses + {SMOOTHING:g} / labels",
            "with ordered labels, MRCL() joins with a stacking weight, and the vote is a median",
            *[classifier] * self.features,
        ]
