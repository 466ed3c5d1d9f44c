"""A fitted MRCL model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL, summarise
from bayes_raters.base.model import require_count
from bayes_raters.base.plurality import representatives, win_probability
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.base.workflow.bayesian import BayesianFit
from bayes_raters.base.workflow.distributions import Distribution
from bayes_raters.base.workflow.groups import Draws, thin
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.items import Items
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.equations import terms_of
from bayes_raters.mrcl.optimize.gaussian import approximate_posterior
from bayes_raters.mrcl.results import new_rater, pointwise, variation
from bayes_raters.mrcl.results.new_rater import NewRater
from bayes_raters.mrcl.results.panel import Panel, Scored, terms_in
from bayes_raters.mrcl.results.rater_fit import RaterFit, Subgroup, weight_sizes
from bayes_raters.mrcl.results.true_class import true_class_proba
from bayes_raters.mrcl.settings import Settings

_INTERVAL_DRAWS = 4_000
_INTERVAL_VALUES = 20_000_000
"""A sampled fit's tables use up to so many draws, or for large fits about so many values."""


class MRCLFit(RaterFit, BayesianFit):
    """MRCL's mode or posterior. Both answer the same questions.

    Tables give posterior means, and intervals that hold `prob`. For a mode, these come from
    Laplace's approximation, which is computed on first use, and say that they are approximate.
    """

    model: Settings

    @property
    def _sampling_weights(self) -> np.ndarray:
        return self.state["sampling_weights"]

    def _on_panels(self, panel: Panel, weights: np.ndarray) -> tuple[Panel, Floats]:
        """The raters who may sit on a panel, and the chance of each."""
        scores = panel.intercepts[..., : panel.family.scores].mean(axis=0)
        bias = scores[:, 0] if panel.family.scores == 1 else np.linalg.norm(scores, axis=1)
        raters, chance = representatives(weights, bias)
        return panel.take(raters), chance

    def _panel_proba(self, items: Scored, weights: np.ndarray) -> Floats:
        (panel, chance), size = self._on_panels(self._panel, weights), self.panel_size
        proba = panel.expect(items, lambda p: win_probability(chance @ p, size)).T
        return proba / proba.sum(axis=1, keepdims=True)  # A tied panel has no consensus.

    def _consensus_proba(self) -> Floats:
        answers = {"panel": super()._consensus_proba, "true-class": self._true_class_proba}
        chosen = [ask() for name, ask in answers.items() if self.model.consensus in (name, "blend")]
        return np.mean(chosen, axis=0)

    def _true_class_proba(self) -> Floats:
        def predict(mode: Draws, items: Ints) -> Floats:
            fit = replace(self, posterior={k: v[None] for k, v in mode.items()}, sample_stats={})
            return fit._panel_proba(
                fit._new(self.data.item_table.take(items)), self._sampling_weights
            )

        return true_class_proba(self.data, self.state["class_proba"], *self._at_scales(), predict)

    def _design(self) -> Design:
        return Design.of(self._regression, self.model.given_priors)

    def _at_scales(self) -> tuple[Design, Floats]:
        """The regression behind the fit, and its standard deviations at their means."""
        design, draws = self._design(), self._all_draws
        values = zip(design.priors.names, design.priors.values, strict=True)
        known = {name: draws[name].mean() for name in design.priors.scales if name in draws}
        return design, np.array([known.get(name, value) for name, value in values])

    def _priors(self) -> dict[str, Distribution]:
        design = self._design()
        terms = (t for t in design.terms if t.level == "shared" or not t.scale)
        fixed = {
            t.name: design.priors.of_coefficients(t) for t in terms if t.name in self.posterior
        }
        return design.priors.scales | {name: prior for name, prior in fixed.items() if prior}

    def _from_prior(self, draws: int, rng: np.random.Generator) -> Self:
        named = Coefficients.from_prior(self._design(), draws, rng).named(rng)
        return replace(self, posterior={k: v[None] for k, v in named.items()}, sample_stats={})

    def _log_likelihood(self, leave_out: str) -> Floats:
        return pointwise.log_likelihood(self._regression, self._all_draws, leave_out)

    def _replicate(self, leave_out: str | None, rng: np.random.Generator) -> np.ndarray:
        return pointwise.replicate(self._regression, self._all_draws, leave_out == "item", rng)

    @cached_property
    def _uncertain(self) -> Draws:
        """Draws for intervals: the sampler's, or those of Laplace's approximation."""
        if self.sampled:
            size = sum(values[0].size for values in self._all_draws.values())
            return thin(self._all_draws, min(max(_INTERVAL_VALUES // size, 1_000), _INTERVAL_DRAWS))
        rng = np.random.default_rng(0)
        with one_blas_thread():
            named = [batch.named(rng) for batch in approximate_posterior(*self._at_scales(), rng)]
        draws = {name: np.concatenate([batch[name] for batch in named]) for name in named[0]}
        count = len(draws["intercepts"])
        return {name: np.full(count, v) for name, v in self.state["given_scales"].items()} | draws

    def _table(self, name: str, draws: np.ndarray, prob: float, *rows: Any) -> pd.DataFrame:
        """A row for each combination of `rows`, which are dimensions or indexes, and of labels."""
        coords = self._coords()
        levels = [
            coords[r] if isinstance(r, str) else r for r in (*rows, "label")[: draws.ndim - 1]
        ]
        index = pd.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]
        table = pd.DataFrame(summarise(name, draws.reshape(len(draws), -1), prob), index)
        return table.assign(interval="posterior" if self.sampled else "approximate (Laplace)")

    def _slopes(self, name: str, *shape: int) -> np.ndarray:
        """A term's draws, which are empty where no feature varies."""
        labels = self._uncertain["mean_intercept"].shape
        return self._uncertain.get(name, np.empty((labels[0], *shape, 0, *labels[1:])))

    def _scale_names(self, draws: Draws) -> list[str]:
        scales = dict.fromkeys(term.scale for term in terms_of(self._regression.family))
        return [name for name in scales if name and name in draws]

    def scales(self, prob: float = INTERVAL) -> pd.DataFrame:
        """The standard deviation of each random effect, whether learned or given."""
        names = self._scale_names(draws := self._uncertain)
        pooled = np.stack([draws[n].reshape(len(draws[n]), -1).mean(axis=1) for n in names], axis=1)
        return self._table("scale", pooled, prob, pd.Index(names, name="name"))

    def coefficients(self, by_rater: bool = False, prob: float = INTERVAL) -> pd.DataFrame:
        """The shared weights, or each rater's: log odds per standard deviation of a feature."""
        if by_rater:
            weights = self._slopes("weights", len(self.data.raters))
            return self._table("weight", weights, prob, "rater", "feature")
        return self._table("weight", self._slopes("mean_weights"), prob, "feature")

    def importance(self, by_rater: bool = False, prob: float = INTERVAL) -> pd.DataFrame:
        """The size of the shared weight on each feature, largest first, with an interval.

        With `by_rater`, the size of each rater's weights as rater × feature; `coefficients` has
        their intervals.
        """
        if by_rater:
            return super().importance(by_rater=True)
        sizes = weight_sizes(self._slopes("mean_weights")[:, None])[:, 0]
        table = self._table("importance", sizes, prob, "feature")
        return table.sort_values("importance", ascending=False)

    def disagreement(self, prob: float = INTERVAL) -> pd.DataFrame:
        """The standard deviation of raters' weights on each feature, largest first."""
        weights = self._slopes("weights", len(self.data.raters))[:, self._sampling_weights > 0]
        spread = weight_sizes(weights.std(axis=1, keepdims=True))[:, 0]
        return self._table("spread", spread, prob, "feature").sort_values("spread", ascending=False)

    def attribute_effects(self, prob: float = INTERVAL) -> pd.DataFrame:
        """How each rater attribute shifts the intercept and each weight, from the average rater.

        A level of a category, such as ``expertise=expert``, is compared with the mix of all
        raters. A number has its effect per standard deviation.
        """
        if "attribute_intercepts" not in self.posterior:
            raise InputError(
                "The fit has no rater attributes. Give a raters table (raters=, --raters)."
            )
        intercepts = self._uncertain["attribute_intercepts"]
        both = [intercepts[:, :, None], self._slopes("attribute_weights", intercepts.shape[1])]
        features = pd.Index(["(intercept)", *self._coords()["feature"]], name="feature")
        return self._table("effect", np.concatenate(both, axis=2), prob, "attribute", features)

    def word_weights(self, prob: float = INTERVAL) -> pd.DataFrame:
        """The whole shared weight of each word or sparse feature, its part in topics included."""
        if "word_weights" not in self.posterior:
            raise InputError("The fit has no text or sparse features. Use coefficients instead.")
        weights = {"words": self._uncertain["word_weights"], "mean": self._slopes("mean_weights")}
        (words, mean), features = thin(weights, 200).values(), self._regression.features
        of_topics = mean[:, len(features.encoder.dense_names) :] / features.topic_sd
        of_topics = of_topics - np.einsum("wk,tw...->tk...", features.topics, words, optimize=True)
        whole = words + np.einsum("wk,tk...->tw...", features.topics, of_topics, optimize=True)
        return self._table("weight", whole, prob, "word")

    def variation(self, prob: float = INTERVAL) -> pd.DataFrame:
        """The share of the latent score's variance that belongs to features, items and raters."""
        chance = self._sampling_weights / self._sampling_weights.sum()
        parts = variation.variances(self._regression.rated(), thin(self._uncertain, 400), chance)
        shares = np.stack(list(parts.values()), axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        return self._table("share", shares, prob, pd.Index(parts, name="source"))

    def similar_raters(self, neighbours: int = 3, prob: float = INTERVAL) -> pd.DataFrame:
        """Each rater's nearest neighbours. The distance is their typical gap in log odds."""
        active = np.flatnonzero(self._sampling_weights)
        require_count("neighbours", neighbours)
        if len(active) < 2:
            raise InputError("Only one rater has ratings. Give at least 2 to find similar ones.")
        panel = Panel.of(self._regression.family, thin(self._uncertain, 400)).take(active)
        x, ids = self._regression.rated().x, self.data.raters[active]
        second = variation.nearest(panel, x, min(neighbours, len(active) - 1))
        first, second = np.arange(len(active)).repeat(second.shape[1]), second.ravel()
        pairs = pd.MultiIndex.from_arrays([ids[first], ids[second]], names=["rater", "neighbour"])
        return self._table("distance", variation.distances(panel, x, first, second), prob, pairs)

    def panel_agreement(
        self, items: Any, size: int, raters: Subgroup = None, prob: float = INTERVAL
    ) -> pd.DataFrame:
        """For each new item, the probability that `size` random raters all give the same label."""
        require_count("size", size)
        items, draws = Items.from_frame(items), thin(self._uncertain, 200)
        panel = Panel.of(self._regression.family, draws)
        panel, chance = self._on_panels(panel, self._subgroup(raters))
        shares = panel.each_draw(self._new(items, draws), lambda p: (chance @ p) ** size, nodes=24)
        unanimous = np.array([by_label.sum(axis=0) for by_label in shares]).clip(max=1)
        return self._table("agreement", unanimous, prob, items.ids)

    def new_rater(
        self, ratings: Any = None, items: Any = None, attributes: Mapping[str, Any] | None = None
    ) -> NewRater:
        """Someone unseen: drawn from the population, then updated by their first few ratings.

        Parameters
        ----------
        ratings
            Their labels by item: a dict, a Series, or a frame with ``item`` and ``label``.
        items
            Features for any of those items that were not in the fit's items table.
        attributes
            What is known about them, such as ``{"expertise": "expert"}``.
        """
        average, scales = new_rater.population(self._regression, self._draws, attributes or {})
        own = new_rater.read_ratings(ratings, self.data)
        terms = terms_in(average.family, self.posterior, "rater")
        panel = new_rater.update(average, scales, terms, self._best_known(own.items, items), own)
        return NewRater(panel, self._new, self.data.labels)

    def _best_known(self, ids: pd.Index, others: Any) -> Scored:
        """These items, each with its ratings if the fit had any, and otherwise by its features."""
        data = self.data
        tables = [*([] if others is None else [Items.from_frame(others)]), data.item_table]
        every = data.items[data.rated].append([table.ids for table in tables])
        first = np.flatnonzero(~every.duplicated())
        rows = every[first].get_indexer(ids)
        if (rows < 0).any():
            raise InputError(
                f"There are no features for the item {listing(ids[rows < 0])}. Pass items=."
            )
        parts = (vars(part).values() for part in (self._rated(), *map(self._new, tables)))
        x, mean, sd = zip(*parts, strict=True)
        return Scored(np.vstack(x), np.hstack(mean), np.hstack(sd)).take(first[rows])

    def describe(self) -> list[str]:
        draws = self._all_draws
        lines = [", ".join(f"{name} {draws[name].mean():.3g}" for name in self._scale_names(draws))]
        if len(names := self._coords()["attribute"]):
            lines.append(f"Rater attributes ({len(names)}): {listing(names, 4)}")
        if self.data.related:
            lines.append(f"Related questions: {listing(self.data.related)}")
        return [*super().describe(), *lines]
