"""What every fit with a regression per rater answers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL, Fit, most_probable, summarise
from bayes_raters.base.plurality import largest_panel, median_probability, win_probability
from bayes_raters.base.scores import classes_in_use, informedness, ratio
from bayes_raters.base.workflow.groups import Draws, thin
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.memory import pieces, require_memory
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.regression import Inputs, Regression
from bayes_raters.mrcl.equations import terms_of
from bayes_raters.mrcl.results.panel import Panel, Scored, rating_predictors, score_items, shifted

if TYPE_CHECKING:
    import xarray as xr

type Subgroup = Mapping[str, Any] | Iterable[Any] | None
"""Raters by their ids, or by attributes such as ``{"expertise": "expert"}``; None for all."""

PREDICTION_DRAWS = 250
SKILL_ITEMS = 200


class RaterFit(Fit):
    """Weights and intercepts by rater, and the predictions that follow from them."""

    @property
    @abstractmethod
    def _sampling_weights(self) -> np.ndarray:
        """Each rater's weight in a panel: 0 for those whose ratings were not used."""

    @abstractmethod
    def _panel_proba(self, items: Scored, weights: np.ndarray) -> Floats:
        """Item × label: the consensus of the raters who have sampling weights."""

    @cached_property
    def _regression(self) -> Regression:
        return Regression.restore(self.state, self.data)

    def _dims(self) -> dict[str, tuple[str, ...]]:
        family = self._regression.family
        dims = {
            term.name: term.dims + family.dims[term.predictor]
            for term in terms_of(family.parameters)
        }
        return {name: dims.get(name, ()) for name in self.posterior}

    def _coords(self) -> dict[str, pd.Index]:
        return self._regression.coords

    @cached_property
    def _all_draws(self) -> Draws:
        """Every draw of every parameter, with the scales that were given repeated."""
        draws = {name: self.draws(name) for name in self.posterior}
        given = self.state.get("given_scales", {})
        return draws | {name: np.full(len(draws["intercepts"]), v) for name, v in given.items()}

    @cached_property
    def _draws(self) -> Draws:
        return thin(self._all_draws, PREDICTION_DRAWS)

    @cached_property
    def _panel(self) -> Panel:
        return Panel.of(self._regression.family, self._draws)

    def _new(self, items: Items, draws: Draws | None = None) -> Scored:
        """Items as if nobody had rated them."""
        inputs = Inputs(self._regression, items)
        scored = score_items(inputs, draws or self._draws)
        if draws or "word_variance" not in self.state or inputs.words is None:
            return scored
        # A mode lacks the spread that draws have, and most of a new text's is in its rare words.
        variance = inputs.words.matrix**2 @ self.state["word_variance"]
        return replace(scored, sd=np.sqrt(scored.sd**2 + variance[:, None]))

    def _rated(self) -> Scored:
        """The rated items, with what their ratings say of their effects."""
        items = score_items(self._regression.rated(), self._draws)
        sd = self.state.get("item_sd", 0.0)  # A mode lacks the spread that draws have.
        return replace(items, sd=np.broadcast_to(sd, items.mean.shape))

    @property
    def panel_size(self) -> int:
        """The size of the panel whose verdict is predicted: the median ratings per item."""
        wanted = int(np.median(np.bincount(self.data.item)[self.data.rated]))
        return wanted if self.state.get("median") else largest_panel(len(self.data.labels), wanted)

    def _verdict(self, shares: Floats, size: int) -> Floats:
        """The probability of each verdict of a panel, whose random member has these `shares`."""
        self.data.require_classes("A probability for each label")
        return (median_probability if self.state.get("median") else win_probability)(shares, size)

    def _subgroup(self, raters: Subgroup) -> np.ndarray:
        """`_sampling_weights`, with zeros for the raters outside the subgroup."""
        if raters is None:
            return self._sampling_weights
        table = self.data.rater_table
        wanted = raters.items() if isinstance(raters, Mapping) else [(None, raters)]
        inside = np.ones(len(table), bool)
        for name, values in wanted:
            if name is not None and name not in table:
                raise InputError(
                    f"The raters have no attribute {name!r}. Use: {listing(table, 20)}."
                )
            column = table.index if name is None else pd.Index(table[name])
            values = pd.Index(list(values) if pd.api.types.is_list_like(values) else [values])
            if len(unknown := values[~values.isin(column)]):
                raise InputError(
                    f"No rater has the {name or 'id'} {listing(unknown)}. "
                    f"Use: {listing(column.dropna().unique())}."
                )
            inside &= column.isin(values)
        if not (inside * self._sampling_weights).any():
            raise InputError("No rater with ratings is in that subgroup. Choose a wider one.")
        return inside * self._sampling_weights

    def _by_label(self, values: np.ndarray, rows: pd.Index, columns: pd.Index) -> pd.DataFrame:
        """A table whose columns split by label if `values` has that third axis."""
        if values.ndim == 3:
            columns = pd.MultiIndex.from_product([columns, self.data.labels])
        return pd.DataFrame(values.reshape(len(rows), len(columns)), rows, columns)

    @property
    def _mean_weights(self) -> Floats:
        family = self._regression.family
        return family.reported(Panel.of(family, self._all_draws).weights.mean(axis=0, dtype=float))

    @property
    def weights(self) -> pd.DataFrame:
        """Rater × feature (× label): log odds per standard deviation.

        These are posterior means if the fit was sampled. Otherwise they are the joint mode, which
        is about a tenth nearer zero than the estimates of ``coefficients``.
        """
        return self._by_label(self._mean_weights, self.data.raters, self._regression.features.names)

    @property
    def intercepts(self) -> pd.Series | pd.DataFrame:
        """Each rater's score for an average item; by label if there is a score for each."""
        mean = self.draws("intercepts").mean(axis=0)
        if mean.ndim == 1:
            return pd.Series(mean, self.data.raters, name="intercept")
        return pd.DataFrame(mean, self.data.raters, self.data.labels)

    @property
    def objective(self) -> float:
        """The minimised value: the log loss plus the penalties."""
        if self.sampled:
            raise AttributeError("A sampled fit has no objective: use the model's fit for one.")
        return self.state["objective"]

    def _consensus_proba(self) -> Floats:
        return self._panel_proba(self._rated(), self._sampling_weights)

    def consensus_proba(self, raters: Subgroup = None) -> pd.DataFrame:
        """The probability of each label for each rated item.

        With `raters`, it is the probability that a panel of them picks the label.
        """
        if raters is None:
            return super().consensus_proba()
        proba = self._panel_proba(self._rated(), self._subgroup(raters))
        return pd.DataFrame(proba, self.data.items[self.data.rated], self.data.labels)

    def consensus(self, raters: Subgroup = None) -> pd.Series:
        """The most probable label in `consensus_proba`. Ties go to the earliest label."""
        return most_probable(self.consensus_proba(raters))

    def predict_proba(self, items: Any, raters: Subgroup = None) -> pd.DataFrame:
        """From features alone, the probability that a panel of these `raters` picks each label.

        `items` is shaped like the items table. Columns are matched by name.
        """
        items = Items.from_frame(items)
        proba = self._panel_proba(self._new(items), self._subgroup(raters))
        return pd.DataFrame(proba, items.ids, self.data.labels)

    def predict(self, items: Any, raters: Subgroup = None) -> pd.Series:
        """The most probable label in `predict_proba`. Ties go to the earliest label."""
        return most_probable(self.predict_proba(items, raters))

    def predict_raters(self, items: Any) -> xr.DataArray:
        """Item × rater × label probabilities or, for scores, each rater's expected rating."""
        import xarray as xr

        items = Items.from_frame(items)
        shape = 1 if self.data.continuous else len(self.data.labels), len(self.data.raters)
        require_memory(
            8 * prod(shape) * len(items.ids),
            f"An answer for each of {len(items.ids):,} items and {shape[1]:,} raters",
            "Ask for fewer items at a time, or for chosen pairs with predict_ratings.",
        )
        scored, proba = self._new(items), np.empty((*shape, len(items.ids)))
        for rows in pieces(len(items.ids), prod(shape)):
            proba[..., rows] = self._panel.expect(scored.take(rows), lambda p: p)
        ids = {"item": items.ids, "rater": self.data.raters, "label": self.data.labels}
        coords = {name: (name, index.to_numpy()) for name, index in ids.items()}
        if self.data.continuous:
            del coords["label"]
            return xr.DataArray(proba[0].T, coords, list(coords), name="score")
        return xr.DataArray(proba.T, coords, list(ids), name="probability")

    def predict_ratings(self, data: Ratings, *, use_ratings: bool = False) -> Floats:
        """`predict_raters` for just the pairs of item and rater in `data`, with their covariates.

        With `use_ratings`, an item that the fit has ratings of is known by those too.
        """
        rater = self.data.raters.get_indexer(data.raters)[data.rater]
        if (rater < 0).any():
            unseen = data.raters[np.unique(data.rater[rater < 0])]
            raise InputError(f"The fit has no rater {listing(unseen)}. Use fit.new_rater for them.")
        coded = replace(data, rater=rater, rater_table=self.data.rater_table)
        inputs = Inputs(self._regression, data.item_table.take(data.rated), coded)
        items, item = self._new(inputs.items), data.rated_row
        if use_ratings:
            items = self._with_ratings(items, inputs.items.ids)
        points, mass = self._panel.quadrature(items.sd.any(), 4)
        eta, total = rating_predictors(inputs, self._draws, items), np.zeros(())
        for draw, nodes in enumerate(points):
            for node, share in zip(nodes, mass, strict=True):
                shift = (node * items.sd[draw, item]).T[:, None]
                total = total + share * shifted(self._panel.family, eta[:, [draw]], shift)[:, 0]
        return (total[0] if self.data.continuous else total.T) / len(points)

    def _with_ratings(self, items: Scored, ids: pd.Index) -> Scored:
        """These items, of which those that the fit has ratings of are known by them too."""
        rows, rated = self.data.items[self.data.rated].get_indexer(ids), self._rated()
        parts = zip(vars(rated.take(rows)).values(), vars(items).values(), strict=True)
        return Scored(*(np.where(rows[:, None] >= 0, known, new) for known, new in parts))

    def _bias(self, draws: Draws) -> Floats:
        """Each rater's response bias, from the average rater's."""
        bias = draws["intercepts"]
        return bias - np.average(bias, 1, self._sampling_weights > 0, keepdims=True)

    def raters(self, prob: float = INTERVAL) -> pd.DataFrame:
        """A row per rater, with intervals when sampled.

        ``bias`` is the rater's intercept less the average: above 0, they lean to later labels.
        With a score per label it is their largest response bias, towards the label that they
        ``favour``. ``accuracy`` is the probability that they give a panel's verdict, on the same
        items for all. ``skill`` is Youden's J against that verdict, weighing the labels equally.
        """
        chance = self._sampling_weights / self._sampling_weights.sum()
        bias = self._bias(self._draws)
        columns: dict[str, Any] = {"count": self.data.rater_counts}
        if bias.ndim == 3:
            favoured = bias.mean(axis=0).argmax(axis=1)
            columns["favours"] = self.data.labels[favoured]
            bias = bias[:, np.arange(len(favoured)), favoured]

        size = self.panel_size

        def with_verdict(p: Floats) -> Floats:
            verdict = self._verdict(chance @ p, size)[:, :, None]
            return np.concatenate([verdict, verdict * p], axis=2)

        items, used = self._rated(), classes_in_use(self.data.label, len(self.data.labels))
        by_size = np.lexsort((items.mean.mean(axis=0).std(axis=1), np.square(items.x).sum(axis=1)))
        items = items.take(by_size[:: -(-len(by_size) // SKILL_ITEMS)])
        sums = np.array([each.sum(axis=2).T for each in self._panel.each_draw(items, with_verdict)])
        verdicts, agreed = sums[:, :1], sums[:, 1:]
        estimates = {
            "bias": bias,
            "skill": informedness(ratio(agreed, verdicts)[..., used], len(used)),
            "accuracy": agreed.sum(axis=2) / verdicts.sum(axis=2),
        }
        for name, draws in estimates.items():
            columns |= summarise(name, draws, prob)
        return pd.DataFrame(columns, self.data.raters)

    def importance(self, by_rater: bool = False, prob: float = INTERVAL) -> pd.DataFrame:
        """The size of the weights on each feature: averaged over raters, or rater × feature."""
        sizes = weight_sizes(self._mean_weights[None])[0]
        table = pd.DataFrame(sizes, self.data.raters, self._regression.features.names)
        if by_rater:
            return table
        overall = table[self._sampling_weights > 0].mean().rename("importance")
        return overall.sort_values(ascending=False).to_frame()

    def describe(self) -> list[str]:
        regression = self._regression
        size = f"{len(regression.features.names):,} features, {regression.family.name} likelihood"
        return [size, *regression.features.encoder.notes]


def weight_sizes(weights: np.ndarray) -> np.ndarray:
    """Draw × rater × feature: absolute weights, or their root mean square over labels."""
    return np.abs(weights) if weights.ndim == 3 else np.sqrt(np.mean(weights**2, axis=3))
