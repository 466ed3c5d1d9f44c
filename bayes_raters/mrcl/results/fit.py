"""A fitted MRCL model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_raters.base.fit import INTERVAL, summarise, tails
from bayes_raters.base.model import require_choice, require_count
from bayes_raters.base.plurality import representatives
from bayes_raters.base.workflow.groups import Draws, thin
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.memory import pieces, require_memory
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.regression import Inputs
from bayes_raters.mrcl.results import measures, new_rater, pointwise, variation
from bayes_raters.mrcl.results.new_rater import NewRater
from bayes_raters.mrcl.results.panel import Panel, Scored, score_items, terms_in
from bayes_raters.mrcl.results.posterior_fit import PosteriorFit
from bayes_raters.mrcl.results.rater_fit import Subgroup, weight_sizes
from bayes_raters.mrcl.results.score_grid import ScoreGrid
from bayes_raters.mrcl.results.true_class import true_class_proba
from bayes_raters.mrcl.results.unanimity import unanimity
from bayes_raters.mrcl.terms import GAIN

_DRIFT_LEVEL = 0.98
"""A rater is marked if either interval of this probability leaves out 0."""


class MRCLFit(PosteriorFit):
    """MRCL's mode or posterior. Both answer the same questions.

    Tables give posterior means, and intervals that hold `prob`. For a mode, these come from
    Laplace's approximation, which is computed on first use, and say that they are approximate.
    """

    @property
    def _sampling_weights(self) -> np.ndarray:
        return self.state["sampling_weights"]

    def _on_panels(self, panel: Panel, weights: np.ndarray) -> tuple[Panel, Floats]:
        """The raters who may sit on a panel, and the chance of each."""
        scores = panel.biases.mean(axis=0)
        bias = scores[:, 0] if panel.family.scores == 1 else np.linalg.norm(scores, axis=1)
        raters, chance = representatives(weights, bias)
        return panel.take(raters), chance

    def _panel_proba(self, items: Scored, weights: np.ndarray) -> Floats:
        (panel, chance), size = self._on_panels(self._panel, weights), self.panel_size
        proba = panel.expect(items, lambda shares: self._verdict(shares, size), chance).T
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

    def _mean_rating(self, items: Scored, raters: Subgroup = None) -> Floats:
        """Item × label (or one column): what a random rater of a panel is expected to say."""
        panel, chance = self._on_panels(self._panel, self._subgroup(raters))
        return panel.expect(items, lambda shares: shares, chance).T

    def soft_labels(self, items: Any = None, raters: Subgroup = None) -> pd.DataFrame:
        """The share of raters expected to give each label, which is what to train a classifier on.

        New `items` are known by their features. Without any, it is the rated items'.
        """
        self.data.require_classes("A share for each label")
        items = None if items is None else Items.from_frame(items)
        ids = self.data.items[self.data.rated] if items is None else items.ids
        shares = self._mean_rating(self._rated() if items is None else self._new(items), raters)
        return pd.DataFrame(shares, ids, self.data.labels)

    def consensus(self, raters: Subgroup = None) -> pd.Series:
        """The most probable label in `consensus_proba` or, for scores, the item's score."""
        if not self.data.continuous:
            return super().consensus(raters)
        return self._point_scores(self._rated(), self.data.items[self.data.rated], raters)

    def predict(self, items: Any, raters: Subgroup = None) -> pd.Series:
        """The most probable label in `predict_proba` or, for scores, the score to expect."""
        if not self.data.continuous:
            return super().predict(items, raters)
        return self._point_scores(self._new(items := Items.from_frame(items)), items.ids, raters)

    def _average_rater(self, draws: Draws, raters: Subgroup = None) -> Panel:
        return Panel.of(self._regression.family, draws).take(self._subgroup(raters) > 0).average()

    def _expected_scores(self, draws: Draws, items: Scored, raters: Subgroup) -> Iterator[Floats]:
        """For each draw, the rating to expect of a random member of a panel.

        Raters who hardly follow the items would flatten the scale, so the panel is given the gain
        that raters have on average when each counts by their reliability.
        """
        family, weights = self._regression.family, self._subgroup(raters)
        everyone = Panel.of(family, draws)
        average, (panel, chance) = everyone.average(weights), self._on_panels(everyone, weights)
        if GAIN in draws:
            rated, own = self._rated(), self._rater_scales(self._draws)
            signal = (rated.mean.var() + np.mean(rated.sd**2)) * own["scale_use"] ** 2
            reliable = np.mean(signal / (signal + (own["noise"] / family.unit) ** 2), axis=0) + 1e-9
            average.intercepts[..., -1] = everyone.average(reliable * weights).intercepts[..., -1]
        panel = panel.centred_on(average, chance)
        return (each[0] for each in panel.each_draw(items, lambda mean: chance @ mean))

    def _point_scores(self, items: Scored, ids: pd.Index, raters: Subgroup) -> pd.Series:
        scores = list(self._expected_scores(self._draws, items, raters))
        return pd.Series(np.mean(scores, axis=0), ids, name="score")

    def _score_table(self, inputs: Inputs, raters: Subgroup, prob: float) -> pd.DataFrame:
        draws, rng = thin(self._uncertain, 450), np.random.default_rng(0)
        items = score_items(inputs, draws)
        # Each draw takes its own even quantile of what is unknown of a new item.
        normal = ndtri((np.arange(len(items.mean)) + 0.5) / len(items.mean))
        noise = rng.permuted(np.tile(normal[:, None, None], items.mean.shape[2]), axis=0)
        items = Scored(items.x, items.mean + noise * items.sd, 0 * items.sd)
        if self.data.continuous:
            scores = np.array(list(self._expected_scores(draws, items, raters)))
        else:
            scores = measures.item_scores(self._average_rater(draws, raters), items)
        return self._table("score", scores, prob, inputs.items.ids.rename("item"))

    def item_scores(self, raters: Subgroup = None, prob: float = INTERVAL) -> pd.DataFrame:
        """Each rated item's score, whoever happened to rate it.

        For continuous ratings it is the rating to expect of a random rater, on their own scale. For
        labels it is the average rater's log odds: the item's many-facet Rasch measure.
        """
        return self._score_table(self._regression.rated(), raters, prob)

    def predict_scores(
        self, items: Any, raters: Subgroup = None, prob: float = INTERVAL
    ) -> pd.DataFrame:
        """`item_scores` from features alone. The interval allows for what they do not show."""
        return self._score_table(Inputs(self._regression, Items.from_frame(items)), raters, prob)

    def _rater_scales(self, draws: Draws) -> dict[str, Floats]:
        """How far each rater's ratings move with an item's score, and their noise."""
        family, found = self._regression.family, {}
        if "gain" in draws:
            found["scale_use" if self.data.continuous else "discrimination"] = 1 + draws["gain"]
        if self.data.continuous:
            found["noise"] = family.unit * np.sqrt(
                family.noise_variance(draws["log_noise"][..., None])
            )
        return found

    def raters(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A row per rater, with intervals when sampled. `severities` always has intervals.

        For labels, it has each rater's ``bias``, ``skill`` and ``accuracy``. For scores, it has
        their ``bias`` and the standard deviation of their ``noise``, both on the ratings' scale,
        and ``scale_use``: how far their ratings move when the average rater's move by 1.
        """
        if not self.data.continuous:
            return super().raters(prob)
        columns: dict[str, Any] = {"count": self.data.rater_counts}
        for name, draws in {
            "bias": self._bias(self._draws),
            **self._rater_scales(self._draws),
        }.items():
            columns |= summarise(name, draws, prob)
        return pd.DataFrame(columns, self.data.raters)

    def severities(self, prob: float = INTERVAL) -> pd.DataFrame:
        """How much harsher each rater is than the average one: minus their bias.

        Where the model has them, the table also has each rater's discrimination and noise.
        """
        return self._tables(self._severities(thin(self._uncertain, 1_000)), prob, "rater")

    def _severities(self, draws: Draws) -> dict[str, Floats]:
        scales = self._rater_scales(draws) if self._regression.family.scores == 1 else {}
        return {"severity": -self._bias(draws), **scales}

    def _rater_draws(self) -> dict[str, Floats]:
        """Draw × rater: each quantity that `contrast` can compare, a feature's weight included."""
        if self._regression.family.scores > 1:
            return {}
        draws, names = thin(self._uncertain, 1_000), self._coords()["feature"]
        weights = {name: draws["weights"][:, :, k] for k, name in enumerate(names)}
        return weights | self._severities(draws)

    def thresholds(self, prob: float = INTERVAL) -> pd.DataFrame:
        """The item score at which each rater has even odds of giving each label or a later one."""
        if self.data.continuous or self._regression.family.scores > 1:
            raise InputError(
                "Thresholds need two labels or ordered ones. Read the ratings with order=[...]."
            )
        panel = Panel.of(self._regression.family, self._uncertain)
        cuts = measures.thresholds(panel, self._average_rater(self._uncertain))
        return self._table("threshold", cuts, prob, "rater", self.data.labels[1:])

    def misfit(self, by: str = "rater", prob: float = INTERVAL) -> pd.DataFrame:
        """The infit and outfit mean squares of each ``"rater"`` or ``"item"``.

        Both are near 1 where ratings are as noisy as the model expects, and 0.5 to 1.5 is commonly
        taken as fine. Outfit is the mean squared standardised residual, so a few wild ratings raise
        it. Infit weighs each rating by its information.
        """
        require_choice("by", by, ("rater", "item"))
        used, unit = np.unique(getattr(self.data, by), return_inverse=True)
        infit, outfit = pointwise.mean_squares(self._regression, thin(self._uncertain, 400), unit)
        ids = getattr(self.data, f"{by}s")[used].rename(by)
        return self._tables({"infit": infit, "outfit": outfit}, prob, ids)

    def reliability(self, prob: float = INTERVAL) -> pd.DataFrame:
        """Separation reliability: how much of the variance between items, or raters, is measured.

        For items, higher is better. For raters, it says how surely they differ in severity.
        """
        draws = thin(self._uncertain, 1_000)
        items = score_items(self._regression.rated(), draws)
        facets = measures.item_scores(self._average_rater(draws), items), self._bias(draws)
        values = [
            measures.reliability(v) for v in (facets[0], facets[1][:, self._sampling_weights > 0])
        ]
        index = pd.Index(["items", "raters"], name="facet")
        return self._table("reliability", np.stack(values, axis=1), prob, index)

    def covariate_effects(self, prob: float = INTERVAL) -> pd.DataFrame:
        """How each covariate of a rating moves the score, for the increase in it that is ``per``.

        A level of a category is compared with the mix of all ratings.
        """
        if "covariate_weights" not in self.posterior or not (
            encoder := self._regression.covariates
        ):
            raise InputError(f"The fit has no rating covariates. Give {option('rating_columns')}.")
        table = self._table("effect", self._uncertain["covariate_weights"], prob, "covariate")
        steps = np.append(encoder.sd, np.ones(len(encoder.dense_names) - len(encoder.sd)))
        return table.assign(per=steps.repeat(len(table) // len(steps)))

    def drift(self, prob: float = INTERVAL) -> pd.DataFrame:
        """How each rater changed from the earlier half of their ratings to the later half.

        ``bias_change`` is in the score's units. ``skill_change`` is in their discrimination, which
        is 1 for the average rater and 0 for one who guesses. ``drifts`` marks those for whom either
        has a 98% interval without 0.
        """
        if "bias_drift" not in self.posterior:
            raise InputError("The fit has no drift. Use MRCL(drift=True).")
        bias, skill = (measures.change(self._uncertain[n]) for n in ("bias_drift", "skill_drift"))
        if bias.ndim == 3:  # The label that moved most.
            bias = bias[:, np.arange(bias.shape[1]), np.abs(bias.mean(axis=0)).argmax(axis=1)]
        lower, upper = np.quantile([bias, skill], tails(_DRIFT_LEVEL), axis=1)
        table = self._tables({"skill_change": skill, "bias_change": bias}, prob, "rater")
        return table.assign(drifts=(lower * upper > 0).any(axis=0))

    def score_grid(self, ratings: Ratings, weight: Floats) -> ScoreGrid:
        """For the ensemble: what a mode with one score and no features makes of other `ratings`.

        Raters have their places in the fit, and one place more is a stranger's.
        """
        panels = [self._panel, self._average_rater(self._draws)]
        return ScoreGrid.of(
            panels, self._new(ratings.item_table.take(ratings.rated)), ratings, weight
        )

    def verdicts_given(self, ratings: Ratings, weight: Floats) -> Floats:
        """Rated item × label: the verdicts that follow from `score_grid`."""
        grid = self.score_grid(ratings, weight)
        return grid.posterior @ self._panel_proba(grid.points, self._sampling_weights)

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
        """The whole shared weight of each word or sparse feature, with its trigrams and topics."""
        if "word_weights" not in self.posterior:
            raise InputError("The fit has no text or sparse features. Use coefficients instead.")
        weights = {"words": self._uncertain["word_weights"], "mean": self._slopes("mean_weights")}
        (words, mean), features = thin(weights, 200).values(), self._regression.features
        of_topics = mean[:, len(features.encoder.dense_names) :] / features.topic_sd
        of_topics = of_topics - np.einsum("wk,tw...->tk...", features.topics, words, optimize=True)
        whole = words + np.einsum("wk,tk...->tw...", features.topics, of_topics, optimize=True)
        shown, parts = features.encoder.whole_words()
        whole = np.stack([parts @ draw for draw in whole])
        return self._table("weight", whole, prob, self._coords()["word"][shown])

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
        count, ids = min(neighbours, len(active) - 1), self.data.raters
        job = f"A table of {len(active) * count:,} pairs of raters"
        require_memory(130 * len(active) * count, job, "Ask for fewer neighbours.")
        panel = Panel.of(self._regression.family, thin(self._uncertain, 400))
        x = self._regression.rated().x
        first, second = active.repeat(count), variation.nearest(panel, x, count, active).ravel()
        pairs = pd.MultiIndex([ids, ids], [first, second], names=["rater", "neighbour"])
        return pd.concat(
            self._table(
                "distance", variation.distances(panel, x, first[k], second[k]), prob, pairs[k]
            )
            for k in pieces(len(pairs), len(panel.weights))
        )

    def panel_agreement(
        self, items: Any, size: int, raters: Subgroup = None, prob: float = INTERVAL
    ) -> pd.DataFrame:
        """For each new item, the probability that `size` random raters all give the same label."""
        require_count("size", size)
        self.data.require_classes("The probability of one label from all raters")
        items, draws = Items.from_frame(items), thin(self._uncertain, 200)
        panel = Panel.of(self._regression.family, draws)
        panel, chance = self._on_panels(panel, self._subgroup(raters))
        unanimous = unanimity(panel, chance, self._new(items, draws), size)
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
        return NewRater(panel, self._new, self.data)

    def _best_known(self, ids: pd.Index, others: Any) -> Scored:
        """These items, each with its ratings if the fit had any, and otherwise by its features."""
        tables = [self.data.item_table, *([] if others is None else [Items.from_frame(others)])]
        every = tables[0].ids.append([table.ids for table in tables[1:]])
        last = np.flatnonzero(~every.duplicated(keep="last"))
        rows = every[last].get_indexer(ids)
        if (rows < 0).any():
            raise InputError(
                f"There are no features for the item {listing(ids[rows < 0])}. Pass items=."
            )
        x, mean, sd = zip(*(vars(self._new(table)).values() for table in tables), strict=True)
        new = Scored(np.vstack(x), np.hstack(mean), np.hstack(sd)).take(last[rows])
        return self._with_ratings(new, ids)

    def describe(self) -> list[str]:
        draws = self._all_draws
        lines = [", ".join(f"{name} {draws[name].mean():.3g}" for name in self._scale_names(draws))]
        if len(names := self._coords()["attribute"]):
            lines.append(f"Rater attributes ({len(names)}): {listing(names, 4)}")
        if self.data.related:
            lines.append(f"Related questions: {listing(self.data.related)}")
        return [*super().describe(), *lines]
