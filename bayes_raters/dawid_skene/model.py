"""Dawid-Skene: each item has one true class, and each rater a confusion matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayes_raters.base.model import Model, is_number, require_learnable
from bayes_raters.base.resources import require_memory
from bayes_raters.data.arrays import Ints
from bayes_raters.data.errors import InputError, listing
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import priors
from bayes_raters.dawid_skene.classic import maximum_likelihood
from bayes_raters.dawid_skene.equations import CLARITY
from bayes_raters.dawid_skene.fit import DawidSkeneFit
from bayes_raters.dawid_skene.knowledge import plain_record, prior_answers, read_anchors
from bayes_raters.dawid_skene.patterns import Patterns

if TYPE_CHECKING:
    import pymc as pm

    from bayes_raters.dawid_skene.posterior import Posterior

# The settings of the hierarchical model, each with its least and greatest value.
_RANGES = {
    "hard_share": (0, 0.9),
    "misleading_share": (0, 0.9),
    "skill_scale": (0.001, 100),
    "bias_scale": (0.001, 100),
    "quirk_scale": (0.001, 100),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class DawidSkene(Model):
    """Infer each item's true class and each rater's confusion matrix, from the ratings alone.

    Raters are pooled towards a shared confusion matrix, and some items are hard for everyone.
    models/dawid-skene.md has the equations.

    Parameters
    ----------
    hierarchical
        False gives the 1979 model, which has none of the next five settings; see `classic`.
    hard_share
        The prior mean of the share of hard items, which is learned. With 0, no item is hard.
    misleading_share
        The share of items that look to every rater like a class drawn at random. Ratings cannot
        reveal it, so it is assumed. It keeps probabilities off 0 and 1.
    skill_scale, bias_scale, quirk_scale
        How far raters differ, in log odds: in their skill, in their leaning to each label, and
        in each single kind of mistake.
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

    name: ClassVar[str] = "dawid-skene"

    hierarchical: bool = True
    hard_share: float = 0.2
    misleading_share: float = 0.03
    skill_scale: float = 1.0
    bias_scale: float = 0.7
    quirk_scale: float = 0.5
    rater_priors: Mapping[Any, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        self._require("hierarchical", (True, False))
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not is_number(value, least, most):
                raise InputError(f"{name} is {value!r}: give a number from {least} to {most}.")
            if not self.hierarchical and value != getattr(DawidSkene, name):
                raise InputError(f"The classic model has no {name}. Leave it out.")
        if not isinstance(self.rater_priors, Mapping):
            raise InputError(
                f"rater_priors is {listing([self.rater_priors])}: give a mapping from rater to "
                'prior, such as {"ann": {"accuracy": 0.9, "items": 20}}.'
            )
        records = {rater: plain_record(rater, r) for rater, r in self.rater_priors.items()}
        object.__setattr__(self, "rater_priors", records)

    @classmethod
    def classic(cls, rater_priors: Mapping[Any, Any] | None = None) -> DawidSkene:
        """The 1979 model: `fit` is maximum likelihood by EM, and `sample` uses weak priors.

        Examples
        --------
        >>> DawidSkene.classic().call()
        'DawidSkene(hierarchical=False)'
        """
        return cls(hierarchical=False, rater_priors={} if rater_priors is None else rater_priors)

    def fit(self, data: Ratings, *, anchors: Any = None) -> DawidSkeneFit:
        """Find the posterior mode or, for the classic model, the maximum likelihood.

        Parameters
        ----------
        anchors
            Known labels of some items: a mapping or Series from item to label, a table with the
            columns item and label, or ``"gold"`` for the data's gold labels.

        Examples
        --------
        >>> import bayes_raters as br
        >>> data = br.simulate_dawid_skene(items=100, random_seed=0)
        >>> br.DawidSkene().fit(data, anchors={"i001": 2}).consensus_proba().loc["i001"].tolist()
        [0.0, 0.0, 1.0]
        """
        _require_fittable(data, bytes_per_cell=800 if self.hierarchical else 100)
        known = read_anchors(anchors, data)
        if self.hierarchical:
            found = self._posterior(data, known).estimate()
        else:
            answers = prior_answers(self.rater_priors, data)
            found = maximum_likelihood(Patterns.of(data, known), answers)
        estimate = {name: np.asarray(value)[None, None] for name, value in found.named().items()}
        return DawidSkeneFit(self, data, estimate, {"anchors": known})

    def sample(
        self,
        data: Ratings,
        *,
        anchors: Any = None,
        draws: int = 1000,
        tune: int = 1000,
        chains: int = 4,
        target_accept: float = 0.9,
        random_seed: int | None = None,
        progress: bool = False,
    ) -> DawidSkeneFit:
        """Draw from the posterior by NUTS, with the classes summed out. `anchors` is as in `fit`.

        Examples
        --------
        >>> import bayes_raters as br
        >>> data = br.simulate_dawid_skene(items=60, raters=4, classes=2, random_seed=0)
        >>> br.DawidSkene().sample(data, random_seed=0).posterior["confusion"].shape
        (4, 1000, 4, 2, 2)
        """
        from bayes_raters.base.nuts import Nuts
        from bayes_raters.dawid_skene.sampling import draw

        nuts = Nuts(draws, tune, chains, target_accept, random_seed, progress)
        _require_fittable(data, bytes_per_cell=800)
        known = read_anchors(anchors, data)
        found, stats = draw(self._posterior(data, known), nuts)
        fit = DawidSkeneFit(self, data, found.named(), {"anchors": known}, stats)
        fit.check_convergence()
        return fit

    def to_pymc(self, data: Ratings, *, anchors: Any = None) -> pm.Model:
        """The same model in plain PyMC, to inspect or extend.

        Examples
        --------
        >>> import bayes_raters as br
        >>> model = br.DawidSkene.classic().to_pymc(br.simulate_dawid_skene(random_seed=0))
        >>> [variable.name for variable in model.free_RVs]
        ['prevalence', 'confusion']
        """
        from bayes_raters.dawid_skene.statement import state_in_pymc

        _require_fittable(data, bytes_per_cell=100)
        return state_in_pymc(self, data, read_anchors(anchors, data))

    @classmethod
    def fit_type(cls) -> type[DawidSkeneFit]:
        return DawidSkeneFit

    def describe(self) -> list[str]:
        known = [f"priors given for {listing(self.rater_priors)}"] if self.rater_priors else []
        if not self.hierarchical:
            return [
                "class ~ Categorical(prevalence), rating ~ Categorical(confusion[rater, class])",
                "fit has no priors; sample has prevalence ~ "
                f"Dirichlet({priors.CLASSIC_PREVALENCE_WEIGHT:g}) and Dirichlet rows of weight "
                f"{priors.CLASSIC_ROW_WEIGHT:g}, {priors.CLASSIC_ACCURACY:.0%} on the diagonal",
                *known,
            ]
        clear, hard = priors.hard_weights(self.hard_share)
        habit, shared = priors.HABIT_SCALE, priors.SHARED_SCALE
        hard_items = [
            f"hard_share ~ Beta({hard:g}, {clear:g}); a hard item shows its class to {CLARITY:.0%} "
            "of looks, and the answer is tilted by the rater's habit",
            f"habit ~ Normal(mean_habit, {habit:g}), mean_habit ~ Normal(0, {habit:g})",
        ]
        return [
            "class ~ Categorical(prevalence), "
            f"prevalence ~ Dirichlet({priors.PREVALENCE_WEIGHT:g}); "
            f"{self.misleading_share:.1%} of items look like a class drawn afresh",
            "log odds of answer l to class k ~ Normal(shared[k, l] − skill × distance[k, l] "
            f"+ lean[l] − lean[k] + ½ log(prevalence[l] / prevalence[k]), {self.quirk_scale:g})",
            f"skill ~ Normal(mean_skill, {self.skill_scale:g}), "
            f"mean_skill ~ Normal(2.5 + log(classes − 1), {priors.MEAN_SKILL_SCALE:g})",
            f"lean ~ Normal(mean_lean, {self.bias_scale:g}), "
            f"mean_lean and shared ~ Normal(0, {shared:g})",
            *(hard_items if self.hard_share else []),
            *known,
        ]

    def _posterior(self, data: Ratings, anchors: Ints | None) -> Posterior:
        from bayes_raters.dawid_skene.posterior import Posterior

        prior = priors.Prior.of(self, prior_answers(self.rater_priors, data), data.ordered)
        return Posterior(Patterns.of(data, anchors), prior)


def _require_fittable(data: Ratings, bytes_per_cell: int) -> None:
    """Refuse ratings that have nothing to teach, or whose confusion matrices would not fit."""
    require_learnable(data)
    classes, raters = len(data.labels), len(data.raters)
    require_memory(
        bytes_per_cell * raters * classes**2 + 80 * len(data.rated) * classes,
        f"Dawid-Skene with {raters:,} raters and {classes:,} labels",
        "Merge rare labels, or use the majority vote.",
    )
