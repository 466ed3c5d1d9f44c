"""A rater whom the fit has not seen."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import most_probable
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.errors import InputError, listing
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.columns import Columns
from bayes_raters.mrcl.design import Design, embed
from bayes_raters.mrcl.laplace import laplace_draws
from bayes_raters.mrcl.likelihoods import Likelihood
from bayes_raters.mrcl.panel import Panel, Scored, as_scores
from bayes_raters.mrcl.posterior import Draws
from bayes_raters.mrcl.prior import Scale
from bayes_raters.mrcl.solver import Problem, find_mode

DRAWS = 400
_KNOWN = 1e-8


@dataclass(frozen=True, eq=False, repr=False)
class NewRater:
    """Draws of one rater's coefficients, from the population and from any ratings of theirs."""

    panel: Panel
    score: Callable[[Items], Scored]
    labels: pd.Index

    def predict_proba(self, items: Any) -> pd.DataFrame:
        """The probability that this rater gives each label to each item."""
        items = Items.from_frame(items)
        scored = self.score(items)
        draws = np.arange(DRAWS) % len(scored.mean)
        scored = Scored(scored.x, scored.mean[draws], scored.sd[draws])
        return pd.DataFrame(self.panel.expect(scored, lambda p: p)[:, 0].T, items.ids, self.labels)

    def predict(self, items: Any) -> pd.Series:
        """This rater's most probable label for each item."""
        return most_probable(self.predict_proba(items))

    def __repr__(self) -> str:
        return f"NewRater(intercept={np.round(self.panel.intercepts.mean(axis=(0, 1)), 2)})"


def read_labels(ratings: Any, labels: pd.Index) -> tuple[pd.Index, Ints, Ints]:
    """The ids of the items that the rater rated, and each rating's item and label."""
    if isinstance(ratings, pd.DataFrame):
        if missing := [name for name in ("item", "label") if name not in ratings]:
            raise InputError(f"The new rater's ratings lack the column {listing(missing)}. Add it.")
        ratings = ratings.set_index("item")["label"]
    given = pd.Series(ratings).dropna()
    label = labels.get_indexer(given)
    if (label < 0).any():
        raise InputError(
            f"The fit has no label {listing(given[label < 0].unique())}. "
            f"Use: {listing(labels, 20)}."
        )
    item, ids = pd.factorize(given.index)
    return ids, item, label


def encode_attributes(
    data: Ratings, encoder: Encoder | None, given: Mapping[str, Any]
) -> tuple[Floats | None, Floats | None]:
    """The rater's expected attributes, and their possible deviations: those of the known raters."""
    table = data.rater_table
    if odd := [name for name in given if name not in table]:
        raise InputError(f"The raters have no attribute {listing(odd)}. Use: {listing(table, 20)}.")
    if not (encoder and encoder.dense_names):
        return None, None
    rows = table[data.rater_counts > 0]
    for name, value in given.items():
        rows[name] = value
    possible = encoder.dense(Items(rows))
    return possible.mean(axis=0), possible - possible.mean(axis=0)


def population(likelihood: Likelihood, draws: Draws, attributes: Floats | None) -> Panel:
    """Draws of the average rater who has these encoded attributes."""
    expected = {}
    for own, mean in (
        ("weights", "mean_weights"),
        ("intercepts", "mean_intercept"),
        ("spacing", "mean_spacing"),
    ):
        if mean in draws:
            expected[own] = draws[mean][:, None]
            if attributes is not None:
                shift = np.tensordot(attributes, draws[f"attribute_{own}"], (0, 1))
                expected[own] = expected[own] + shift[:, None]
    return Panel.of(likelihood, expected)


def widen(likelihood: Likelihood, draws: Draws, scales: Floats, unknown: Floats | None) -> Floats:
    """The scales of a rater's deviation, which takes in the effects of `unknown` attributes.

    `unknown` has a centred row for each set of attributes that the rater might have.
    """
    scales = scales.copy()
    if unknown is not None:
        effects = {Scale.RATER: "weights", Scale.INTERCEPT: "intercepts", Scale.SPACING: "spacing"}
        for scale, name in effects.items():
            if (values := draws.get(f"attribute_{name}")) is not None and values.size:
                values = values if scale is Scale.SPACING else as_scores(likelihood, values)
                shifts = np.tensordot(np.linalg.qr(unknown, mode="r"), values, (1, 1))
                added = np.mean(shifts**2) * len(shifts) / len(unknown)
                scales[scale] = np.sqrt(scales[scale] ** 2 + added)
    return scales


def update(
    likelihood: Likelihood, average: Panel, scales: Floats, items: Scored, item: Ints, label: Ints
) -> Panel:
    """Add draws of a rater's own deviation, given their labels for some of the `items`.

    Everything else stays at its posterior mean, apart from the scores of those items, which are
    as uncertain as the fit left them.
    """
    from scipy.sparse import diags_array

    rater, rng = np.zeros(len(item), np.intp), np.random.default_rng(0)
    offset = average.rating_predictors(slice(None), items, item, rater).mean(axis=1).T
    unknown = np.sqrt(np.mean(items.sd**2, axis=(0, 2)) + items.mean.var(axis=0).mean(axis=1))
    columns = {Scale.ITEM: Columns(diags_array(unknown, format="csr"))}
    design = Design(
        likelihood, item, rater, label, np.ones(len(item)), items.x, columns, np.ones((1, 1))
    )
    scales = scales.copy()
    scales[[Scale.MEAN, Scale.MEAN_INTERCEPT, Scale.MEAN_SPACING]], scales[Scale.ITEM] = _KNOWN, 1
    own = laplace_draws(find_mode(Problem(design, offset), scales), DRAWS, rng)
    slopes = own.rater_slopes
    if (basis := design.span[1]) is not None:
        slopes = embed(slopes, basis, scales[Scale.RATER], rng)
    return _around(average, slopes, own.rater_intercepts)


def from_prior(average: Panel, scales: Floats) -> Panel:
    """Add draws of the deviation of a rater who has rated nothing."""
    rng, link = np.random.default_rng(0), average.link
    spread = np.where(
        np.arange(link.channels) < link.scores, *scales[[Scale.INTERCEPT, Scale.SPACING]]
    )
    slopes = rng.normal(0, scales[Scale.RATER], (DRAWS // 2, *average.weights.shape[1:]))
    intercepts = rng.normal(0, spread, (DRAWS // 2, 1, link.channels))
    return _around(average, np.vstack([slopes, -slopes]), np.vstack([intercepts, -intercepts]))


def _around(average: Panel, slopes: Floats, intercepts: Floats) -> Panel:
    draws = np.arange(DRAWS) % len(average.weights)
    return replace(
        average,
        weights=average.weights[draws] + slopes,
        intercepts=average.intercepts[draws] + intercepts,
    )
