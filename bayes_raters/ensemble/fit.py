"""A fitted ensemble."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.plurality import median_probability
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkene, DawidSkeneFit, Labelling, Labels, Study
from bayes_raters.ensemble import graded
from bayes_raters.ensemble.classifier import Classifier
from bayes_raters.votes.majority import MajorityVote

if TYPE_CHECKING:
    from bayes_raters.mrcl import MRCLFit

SMOOTHING = 0.5
"""The ratings, spread evenly over the labels, that the vote adds to every item."""
DECISIVE = 5, 10
"""As the lead of Dawid-Skene's class grows from one to the other, it takes all the weight.

The other members guard against its weighing raters wrongly, which cannot explain such a lead. They
estimate what raters will say, so would hold every probability down to the raters' own agreement.
"""


class EnsembleFit(Labelling):
    """The ensemble's labels, and how each member contributed to them.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate(items=100, random_seed=0)
    >>> fit = br.Ensemble().fit(data)
    >>> list(fit.doubtful(3))
    ['label', 'probability', 'runner_up', 'hard', 'count']
    >>> fit.predict_proba(data.item_table).shape
    (100, 2)
    """

    @cached_property
    def dawid_skene(self) -> DawidSkeneFit | None:
        """That member, for prevalence and confusion matrices. None if it could not be fitted."""
        if not self.posterior:
            return None
        model = DawidSkene(**self.state.get("dawid_skene", {}))
        return DawidSkeneFit(model, self.data, self.posterior, self.state)

    @cached_property
    def mrcl(self) -> MRCLFit | None:
        """That member, for item scores and raters' severities. Only ordered labels have it."""
        return graded.member(self.data, self.state["mrcl"]) if "mrcl" in self.state else None

    def item_scores(self, prob: float = INTERVAL) -> pd.DataFrame:
        """Each rated item's many-facet Rasch measure, from the member MRCL."""
        if self.mrcl is None:
            raise InputError("The ensemble has item scores only for ordered labels. Use MRCL().")
        return self.mrcl.item_scores(prob=prob)

    def members(self) -> pd.DataFrame:
        """A row per member, with its weight and the reason for that."""
        weight, rest = self.state["weight"], 1 - self.state.get("mrcl_weight", 0)
        rows = {
            "mrcl": (1 - rest, "it is stacked against Dawid-Skene on ordered labels"),
            "dawid-skene": (rest * weight, self.state["reason"]),
            "smoothed vote": (rest * (1 - weight), "it has the rest"),
        }
        table = pd.DataFrame(rows.values(), pd.Index(rows, name="member"), ["weight", "reason"])
        return table if rest < 1 else table.drop("mrcl")

    def raters(self, prob: float = INTERVAL) -> pd.DataFrame:
        """Dawid-Skene's table of raters or, if it could not be fitted, the vote's."""
        return (self.dawid_skene or MajorityVote().fit(self.data)).raters(prob)

    def track_record(
        self, periods: int | str | None = None, prob: float = INTERVAL
    ) -> pd.DataFrame:
        """Dawid-Skene's track record of the raters or, if it could not be fitted, the vote's."""
        return Labelling.track_record(self.dawid_skene or self, periods, prob)

    def predict_proba(self, items: Any) -> pd.DataFrame:
        """The probability of each label for unrated items, from their features alone."""
        if self._classifier is None:
            raise InputError(
                "The ensemble was fitted without features, so it cannot predict from them. "
                "Fit it with an items table (items=, --items)."
            )
        items = Items.from_frame(items)
        return pd.DataFrame(self._classifier.predict(items), items.ids, self.data.labels)

    def soft_labels(self, items: Any = None) -> pd.DataFrame:
        """The share of raters expected to give each label to new `items`, or to the rated ones."""
        proba = self.consensus_proba() if items is None else self.predict_proba(items)
        _, levels, responses = self._responses()
        chance = self.data.rater_counts / len(self.data)
        answers = np.einsum("n,h,nhkl->kl", chance, levels, responses)
        return pd.DataFrame(proba.to_numpy() @ answers, proba.index, proba.columns)

    def cautions(self) -> list[str]:
        """Why the ensemble leans to the vote, if it does."""
        return [self._why()] * (self.state["weight"] < 0.5 and "mrcl" not in self.state)

    def describe(self) -> list[str]:
        lines = [self._why()]
        if self._classifier:
            lines += ["The items' features inform both members", *self._classifier.encoder.notes]
        return lines + (self.dawid_skene.describe() if self.dawid_skene else [])

    def _why(self) -> str:
        weight, reason = self.members().loc["dawid-skene"]
        first = f"MRCL has weight {self.state['mrcl_weight']:.2f}. " if self.mrcl else ""
        return f"{first}Dawid-Skene has weight {weight:.2f}, since {reason}"

    @cached_property
    def _classifier(self) -> Classifier | None:
        return self.state["classifier"] and Classifier.restore(self.state["classifier"])

    def _new_study(self, new: Ratings, prior: Any) -> Study:
        if prior is None and self._classifier and new.item_table.has_features:
            prior = self._classifier.predict(new.item_table)
        return super()._new_study(new, prior)

    def _infer(self, study: Study) -> Labels:
        others, weight = self._vote(study), self.state["weight"]
        if self.mrcl is not None:
            share = self.state["mrcl_weight"]
            vote, weight = (1 - share) * (1 - weight) * others, (1 - share) * weight
            others = (vote + share * self._verdicts(self.mrcl, study)) / (1 - weight)
        if (member := self.dawid_skene) is None:
            return Labels(others[:, None].copy(), others)
        states, proba = member._labels if study is self._study else member._infer(study)
        weight = np.interp(self._lead(study, states.sum(axis=1)), DECISIVE, (weight, 1))
        levels = (states + 1e-300) / (states + 1e-300).sum(axis=1, keepdims=True)
        rest = (1 - weight) * others
        return Labels(weight[:, None] * states + rest[:, None] * levels, weight * proba + rest)

    def _vote(self, study: Study) -> Floats:
        vote = study.votes + SMOOTHING / len(self.data.labels)
        if self.state.get("median"):  # That of a bootstrap sample of the item's witnesses.
            witnesses = study.votes.sum(axis=1).clip(1)
            vote = median_probability(vote.T / vote.sum(axis=1), witnesses).T
        return self._with_classifier(vote, study)

    def _verdicts(self, mrcl: MRCLFit, study: Study) -> Floats:
        data = study.data
        data = data if self.data.has_rater_ids else replace(data, rater=0 * data.rater)
        return self._with_classifier(mrcl.verdicts_given(data, study.weight), study)

    def _with_classifier(self, proba: Floats, study: Study) -> Floats:
        if study.log_prior is not None:
            # A panel's verdict understates the ratings, so the classifier is held back as well.
            proba = proba * np.exp(study.log_prior[study.data.rated] / 2)
        return proba / proba.sum(axis=1, keepdims=True)

    def _responses(self) -> tuple[Floats, Floats, Floats]:
        """Without Dawid-Skene, a rater is as good as the smoothed vote takes one rating to be."""
        if self.dawid_skene:
            return self.dawid_skene._responses()
        classes = len(self.data.labels)
        answers = (np.eye(classes) + SMOOTHING / classes) / (1 + SMOOTHING)
        shape = len(self.data.raters), 1, classes, classes
        return self._rated_proba.mean(axis=0), np.ones(1), np.broadcast_to(answers, shape)

    @property
    def _measured(self) -> Bools:
        return self.dawid_skene._measured if self.dawid_skene else super()._measured

    def _draws_by_kind(self, kind: Ints) -> dict[str, Floats]:
        return self.dawid_skene._draws_by_kind(kind) if self.dawid_skene else {}

    def _dims(self) -> Mapping[str, tuple[str, ...]]:
        return self.dawid_skene._dims() if self.dawid_skene else {}

    def _coords(self) -> dict[str, pd.Index]:
        return self.dawid_skene._coords() if self.dawid_skene else super()._coords()
