"""Ratings drawn from MRCL, with the parameters that made them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats
from bayes_raters.data.items import Items
from bayes_raters.data.simulate import Simulation, numbered, random_design
from bayes_raters.mrcl.families import choose_family
from bayes_raters.mrcl.results.panel import Panel, Scored, shifted


def simulate(
    items: int = 200,
    raters: int = 20,
    features: int = 10,
    ratings_per_item: int = 4,
    *,
    classes: int = 2,
    ordered: bool = False,
    groups: int | None = None,
    mean_scale: float | None = None,
    rater_scale: float | None = None,
    intercept_scale: float = 0.5,
    item_scale: float = 0.7,
    correlation: float = 0.5,
    random_seed: int | None = None,
) -> Simulation:
    """Draw ratings from MRCL. Gold is the average rater's likeliest label, or their median.

    Parameters
    ----------
    classes, ordered
        The labels are 0 to ``classes - 1``, from a logistic, softmax or cumulative logit model.
    groups
        Deal the items into this many groups.
    mean_scale, rater_scale
        The spread of the shared weights, and of each rater's around them. By default
        1.5 and 0.6, divided by the square root of `features`.
    intercept_scale, item_scale
        The spread of the raters' intercepts and of the item effects.
    correlation
        The correlation between neighbouring features.

    Examples
    --------
    >>> data = simulate(items=50, raters=5, features=3, random_seed=0)
    >>> len(data), data.truth["weights"].shape
    (200, (5, 3))
    """
    rng = np.random.default_rng(random_seed)
    data = replace(random_design(rng, items, raters, ratings_per_item, classes), ordered=ordered)
    x = rng.standard_normal((items, features))
    for column in range(1, features):
        x[:, column] = correlation * x[:, column - 1] + np.sqrt(1 - correlation**2) * x[:, column]
    family, unit = choose_family(None, data), 1 / np.sqrt(max(features, 1))

    def normal(scale: float, *shape: int) -> Floats:
        return family.reported(rng.normal(0, scale, (*shape, len(family.basis))) @ family.basis)

    mean = normal(1.5 * unit if mean_scale is None else mean_scale, features)
    weights = mean + normal(0.6 * unit if rater_scale is None else rater_scale, raters, features)
    truth = {
        "mean_weights": mean,
        "weights": weights,
        "intercepts": normal(intercept_scale, raters),
    }
    truth["item_effects"] = normal(item_scale, items)
    if "spacing" in family.rows:
        truth["spacing"] = np.full((raters, classes - 2), np.log(1.5))

    draws = {name: values[None] for name, values in truth.items()}
    effects = family.in_rows(draws["item_effects"])
    panel, scored = Panel.of(family, draws), Scored(x, effects, 0 * effects)
    label = family.draw(panel.of_ratings(scored, data.item, data.rater)[:, 0], rng)
    average = {"weights": mean[None, None], "intercepts": 0 * draws["intercepts"][:, :1]}
    eta = Panel.of(family, {k: v[:, :1] for k, v in draws.items()} | average).predictors(scored)
    p = shifted(family, eta, np.zeros((1, 1, 1, 1)))[:, 0, 0]
    gold = (p.cumsum(axis=0) < 0.5).sum(axis=0) if ordered else p.argmax(axis=0)

    table = pd.DataFrame(x, data.items, [f"x{n + 1}" for n in range(features)])
    group = None
    if groups:
        group = pd.Series(numbered("group", groups)[np.arange(items) % groups], table.index)
    return replace(data, label=label, item_table=Items(table, group=group), gold=gold, truth=truth)
