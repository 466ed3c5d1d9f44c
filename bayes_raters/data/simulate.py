"""Simulated ratings, with the parameters that made them. MRCL draws its own from its equations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Ratings):
    """Simulated ratings. `truth` holds the parameters, under the names that a fit gives them."""

    truth: Mapping[str, np.ndarray] = field(default_factory=dict)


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
    data = random_design(rng, items, raters, ratings_per_item, classes)
    item, rater = data.item, data.rater
    prevalence = rng.dirichlet(np.full(classes, 10))
    typical = np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))
    confusion = np.stack([rng.dirichlet(10 * row, raters) for row in typical], axis=1)
    gold = rng.choice(classes, items, p=prevalence)
    label = draw_labels(confusion[rater, gold[item]].T, rng)
    truth = {"prevalence": prevalence, "confusion": confusion}
    return replace(data, label=label, gold=gold, truth=truth)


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
    data = random_design(rng, items, raters, ratings_per_item, classes)
    item, rater = data.item, data.rater
    expertise, conscientiousness = rng.integers(1, 6, raters), rng.uniform(1, 4, raters).round(1)
    knows = 0.1 + 0.8 * (expertise - 1) / 4
    rushed = rng.random(len(item)) < 0.1
    gold = rng.integers(classes, size=items)
    known = (rng.random(len(item)) < knows[rater]) & ~rushed
    label = np.where(known, gold[item], rng.integers(classes, size=len(item)))
    seconds = np.where(rushed, 2, 20 + 5 * conscientiousness[rater])
    attributes = {"expertise": expertise, "conscientiousness": conscientiousness}
    return replace(
        data, label=label, rater_table=pd.DataFrame(attributes, data.raters),
        seconds=(seconds * rng.lognormal(0, 0.2, len(item))).round(1),
        gold=gold, truth={"accuracy": 0.9 * knows + (1 - 0.9 * knows) / classes},
    )  # fmt: skip


def draw_labels(p: Floats, rng: np.random.Generator) -> Ints:
    """The position of a random label for each column of probabilities."""
    return (rng.random(p.shape[1]) > p.cumsum(axis=0)[:-1]).sum(axis=0)


def random_design(rng: Any, items: int, raters: int, each: int, classes: int) -> Simulation:
    """A panel of `each` different raters for every item, by Floyd's algorithm. No labels yet."""
    if items < 1 or classes < 2 or not 1 <= each <= raters:
        raise InputError(
            "Simulate at least 1 item and 2 classes, with ratings_per_item between 1 and raters."
        )
    panel = np.empty((items, each), np.intp)
    for seat, last in enumerate(range(raters - each, raters)):
        pick = rng.integers(last + 1, size=items)
        panel[:, seat] = np.where((panel[:, :seat] == pick[:, None]).any(axis=1), last, pick)
    item, rater = np.repeat(np.arange(items), each), np.sort(panel, axis=1).ravel()
    tables = [pd.DataFrame(index=numbered(*ids)) for ids in (("item", items), ("rater", raters))]
    labels = pd.Index(np.arange(classes), name="label")
    return Simulation(item, rater, 0 * item, Items(tables[0]), tables[1], labels)


def numbered(kind: str, count: int) -> pd.Index:
    """Ids such as r01 to r20."""
    width = len(str(count))
    return pd.Index([f"{kind[0]}{n + 1:0{width}}" for n in range(count)], name=kind)
