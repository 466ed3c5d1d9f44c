"""A rater whom the fit has not seen."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from bayes_raters.base.fit import most_probable
from bayes_raters.base.workflow.groups import Draws
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.columns import Columns
from bayes_raters.mrcl.design.matrices import Design, columns_of
from bayes_raters.mrcl.design.priors import Priors
from bayes_raters.mrcl.design.regression import Regression
from bayes_raters.mrcl.optimize.gaussian import normal_draws
from bayes_raters.mrcl.optimize.newton import Problem, find_mode
from bayes_raters.mrcl.results.panel import Panel, Scored, terms_in
from bayes_raters.mrcl.terms import Term

DRAWS = 400
_DOUBT = Term("doubt", ("item",), "item", "Normal(0, 1)")
"""What the fit leaves unknown of the scores of the items that the new rater rated."""


@dataclass(frozen=True, eq=False, repr=False)
class NewRater:
    """Draws of one rater's coefficients, from the population and from any ratings of theirs."""

    panel: Panel
    score: Callable[[Items], Scored]
    data: Ratings

    def _mean(self, items: Any) -> pd.DataFrame:
        items = Items.from_frame(items)
        scored = self.score(items)
        draws = np.arange(DRAWS) % len(scored.mean)
        scored = Scored(scored.x, scored.mean[draws], scored.sd[draws])
        return pd.DataFrame(self.panel.expect(scored, lambda p: p)[:, 0].T, items.ids)

    def predict_proba(self, items: Any) -> pd.DataFrame:
        """The probability that this rater gives each label to each item."""
        self.data.require_classes("A probability for each label")
        return self._mean(items).set_axis(self.data.labels, axis=1)

    def predict(self, items: Any) -> pd.Series:
        """This rater's most probable label for each item, or their expected score."""
        if self.data.continuous:
            return self._mean(items)[0].rename("score")
        return most_probable(self.predict_proba(items))

    def __repr__(self) -> str:
        return f"NewRater(intercept={np.round(self.panel.intercepts.mean(axis=(0, 1)), 2)})"


def read_ratings(ratings: Any, data: Ratings) -> Ratings:
    """The new rater's ratings, of items that have only their ids, with the labels of `data`."""
    labels = data.labels
    if isinstance(ratings, pd.DataFrame):
        if missing := [name for name in ("item", "label") if name not in ratings]:
            raise InputError(f"The new rater's ratings lack the column {listing(missing)}. Add it.")
        ratings = ratings.set_index("item")["label"]
    given = pd.Series(ratings).dropna()
    if data.continuous:
        labels = pd.Index(pd.to_numeric(given, errors="coerce").dropna().unique()).sort_values()
    label = labels.get_indexer(given)
    if (label < 0).any():
        raise InputError(
            f"The fit has no label {listing(given[label < 0].unique())}. "
            f"Use: {'numbers' if data.continuous else listing(labels, 20)}."
        )
    item, ids = pd.factorize(given.index)
    tables = Items(pd.DataFrame(index=ids)), pd.DataFrame(index=[0])
    return Ratings(item, 0 * item, label, *tables, labels, data.ordered, continuous=data.continuous)


def population(
    regression: Regression, draws: Draws, attributes: Mapping[str, Any]
) -> tuple[Panel, dict[str, float]]:
    """Draws of the average rater with these attributes, and how far one of them may deviate.

    Attributes that are not given may be those of any known rater, which widens the deviation.
    """
    family, data, table = regression.family, regression.data, regression.data.rater_table
    if odd := [name for name in attributes if name not in table]:
        raise InputError(f"The raters have no attribute {listing(odd)}. Use: {listing(table, 20)}.")
    table = table[data.rater_counts > 0]
    for name, value in attributes.items():
        table[name] = value
    possible = replace(regression, data=replace(data, rater_table=table)).rated()
    average, scales = {}, {}
    for term in terms_in(family, draws, "rater"):
        mean, variance = 0.0 * draws[term.name][:, :1], np.mean(draws[str(term.scale)]) ** 2
        for parent in (
            other for other in terms_in(family, draws, "shared") if other.parent_of(term)
        ):
            columns, values = cast(Columns, columns_of(parent, possible)), draws[parent.name]
            z = columns.matrix
            z = z if columns.contrasts is None else z @ np.linalg.pinv(columns.contrasts)
            values = values if parent.by else values[:, None]
            mean = mean + np.tensordot(z.mean(axis=0), values, (0, 1))[:, None]
            root = np.linalg.qr(z - z.mean(axis=0), mode="r")
            shifts = np.tensordot(root, family.in_rows(values, term.predictor), (1, 1))
            variance += (
                np.mean((family.unit_of(term.predictor) * shifts) ** 2) * len(shifts) / len(z)
            )
        average[term.name], scales[str(term.scale)] = mean, np.sqrt(variance)
    return Panel.of(family, average), scales


def update(
    average: Panel, scales: Mapping[str, float], terms: list[Term], items: Scored, ratings: Ratings
) -> Panel:
    """Add draws of a rater's own `terms`, given their `ratings` of these `items`.

    Everything else stays at its posterior mean, apart from the scores of those items, which are
    as uncertain as the fit left them.
    """
    from scipy.sparse import diags_array

    family, rng, terms = average.family, np.random.default_rng(0), [*terms, _DOUBT]
    doubt = np.sqrt(np.mean(items.sd**2, axis=(0, 2)) + items.mean.var(axis=0).mean(axis=1))
    design = Design(
        family, terms, Priors.of(terms, scales, {}, family.unit), ratings.item, ratings.rater,
        family.response(ratings), np.ones(len(ratings)), items.x, 1,
        {"doubt": Columns(diags_array(doubt, format="csr"))},
        {term.name: (len(doubt) if term.per_item else 1,) for term in terms},
        np.zeros(1),  # The other raters hold the gains' mean.
    )  # fmt: skip
    if len(ratings):
        offset = average.of_ratings(items, ratings.item, ratings.rater).mean(axis=1).T
        drawn = normal_draws(find_mode(Problem(design, offset), design.priors.values), DRAWS, rng)
    else:
        drawn = Coefficients.from_prior(design, DRAWS, rng)
    own, draws = Panel.of(family, drawn.named(rng)), np.arange(DRAWS) % len(average.weights)
    return Panel(
        family, average.weights[draws] + own.weights, average.intercepts[draws] + own.intercepts
    )
