"""Ratings drawn from each model, with the parameters that made them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Ratings):
    """Simulated ratings. `truth` holds the parameters, under the names that a fit gives them."""

    truth: Mapping[str, np.ndarray] = field(default_factory=dict)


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
    """Draw ratings from MRCL. Gold is the label that the average rater finds most likely.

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
    item, rater = _assign(rng, items, raters, ratings_per_item, classes)
    x = rng.standard_normal((items, features))
    for column in range(1, features):
        x[:, column] = correlation * x[:, column - 1] + np.sqrt(1 - correlation**2) * x[:, column]

    softmax = classes > 2 and not ordered
    unit = 1 / np.sqrt(max(features, 1))

    def normal(scale: float, *shape: int) -> Floats:
        values = rng.normal(0, scale, (*shape, classes if softmax else 1))
        return values - values.mean(axis=-1, keepdims=True) if softmax else values

    mean = normal(1.5 * unit if mean_scale is None else mean_scale, features)
    weights = mean + normal(0.6 * unit if rater_scale is None else rater_scale, raters, features)
    intercepts, effects = normal(intercept_scale, raters), normal(item_scale, items)
    score = intercepts[rater] + effects[item]
    for column in range(features):
        score += x[item, column, None] * weights[rater, column]
    shared = x @ mean + effects

    truth = {"mean_weights": mean, "weights": weights, "intercepts": intercepts}
    truth["item_effects"] = effects
    if softmax:
        label, gold = (score + rng.gumbel(size=score.shape)).argmax(axis=1), shared.argmax(axis=1)
    else:
        truth = {name: values[..., 0] for name, values in truth.items()}
        cuts = 1.5 * (np.arange(classes - 1) - (classes - 2) / 2)
        label = (score + rng.logistic(size=score.shape) > cuts).sum(axis=1)
        gold = (shared > cuts).sum(axis=1)
    table = pd.DataFrame(x, _ids("item", items), [f"x{n + 1}" for n in range(features)])
    group = None
    if groups:
        group = pd.Series(_ids("group", groups)[np.arange(items) % groups], table.index)
    return Simulation(
        item, rater, label, Items(table, group=group), pd.DataFrame(index=_ids("rater", raters)),
        _labels(classes), ordered, gold=gold, truth=truth,
    )  # fmt: skip


def simulate_dawid_skene(
    items: int = 200,
    raters: int = 20,
    classes: int = 3,
    ratings_per_item: int = 4,
    *,
    accuracy: float = 0.75,
    random_seed: int | None = None,
) -> Simulation:
    """Draw ratings from Dawid-Skene, by raters who are right `accuracy` of the time on average.

    Examples
    --------
    >>> simulate_dawid_skene(raters=5, classes=3, random_seed=0).truth["confusion"].shape
    (5, 3, 3)
    """
    rng = np.random.default_rng(random_seed)
    item, rater = _assign(rng, items, raters, ratings_per_item, classes)
    prevalence = rng.dirichlet(np.full(classes, 10))
    typical = np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))
    confusion = np.stack([rng.dirichlet(10 * row, raters) for row in typical], axis=1)
    gold = rng.choice(classes, items, p=prevalence)
    label = draw_labels(confusion[rater, gold[item]].T, rng)
    return Simulation(
        item, rater, label, Items(pd.DataFrame(index=_ids("item", items))),
        pd.DataFrame(index=_ids("rater", raters)), _labels(classes),
        gold=gold, truth={"prevalence": prevalence, "confusion": confusion},
    )  # fmt: skip


def simulate_weighted_vote(
    items: int = 200,
    raters: int = 20,
    classes: int = 3,
    ratings_per_item: int = 5,
    *,
    random_seed: int | None = None,
) -> Simulation:
    """Draw timed ratings in the world that the weighted vote assumes.

    A rater's accuracy rises with their expertise, and one rating in ten is a rushed guess.

    Examples
    --------
    >>> list(simulate_weighted_vote(random_seed=0).rater_table)
    ['expertise', 'conscientiousness']
    """
    rng = np.random.default_rng(random_seed)
    item, rater = _assign(rng, items, raters, ratings_per_item, classes)
    expertise, conscientiousness = rng.integers(1, 6, raters), rng.uniform(1, 4, raters).round(1)
    knows = 0.1 + 0.8 * (expertise - 1) / 4
    rushed = rng.random(len(item)) < 0.1
    gold = rng.integers(classes, size=items)
    known = (rng.random(len(item)) < knows[rater]) & ~rushed
    label = np.where(known, gold[item], rng.integers(classes, size=len(item)))
    seconds = np.where(rushed, 2, 20 + 5 * conscientiousness[rater])
    attributes = {"expertise": expertise, "conscientiousness": conscientiousness}
    return Simulation(
        item, rater, label, Items(pd.DataFrame(index=_ids("item", items))),
        pd.DataFrame(attributes, _ids("rater", raters)), _labels(classes),
        seconds=(seconds * rng.lognormal(0, 0.2, len(item))).round(1),
        gold=gold, truth={"accuracy": 0.9 * knows + (1 - 0.9 * knows) / classes},
    )  # fmt: skip


def draw_labels(p: Floats, rng: np.random.Generator) -> Ints:
    """The position of a random label for each column of probabilities."""
    return (rng.random(p.shape[1]) > p.cumsum(axis=0)[:-1]).sum(axis=0)


def _assign(rng: Any, items: int, raters: int, each: int, classes: int) -> tuple[Ints, Ints]:
    """A random panel of `each` different raters for every item, by Floyd's algorithm."""
    if items < 1 or classes < 2 or not 1 <= each <= raters:
        raise InputError(
            "Simulate at least 1 item and 2 classes, with ratings_per_item between 1 and raters."
        )
    panel = np.empty((items, each), np.intp)
    for seat, last in enumerate(range(raters - each, raters)):
        pick = rng.integers(last + 1, size=items)
        panel[:, seat] = np.where((panel[:, :seat] == pick[:, None]).any(axis=1), last, pick)
    return np.repeat(np.arange(items), each), np.sort(panel, axis=1).ravel()


def _ids(kind: str, count: int) -> pd.Index:
    width = len(str(count))
    return pd.Index([f"{kind[0]}{n + 1:0{width}}" for n in range(count)], name=kind)


def _labels(classes: int) -> pd.Index:
    return pd.Index(np.arange(classes), name="label")
