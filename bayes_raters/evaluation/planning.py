"""What a study of a given size would show, by simulating it and fitting Dawid-Skene."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_raters.base.fit import BY_CLASS, INTERVAL, Fit, tails
from bayes_raters.base.model import is_number, require_count
from bayes_raters.base.per_question import per_question
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.memory import require_memory
from bayes_raters.data.ratings import Ratings
from bayes_raters.data.simulate import draw_labels, random_design
from bayes_raters.dawid_skene import DawidSkene, DawidSkeneFit
from bayes_raters.dawid_skene.priors import even_errors

STUDIES = 6, 60
"""The fewest and the most studies that are simulated for a design."""
PRECISION = 0.03
"""They stop once the standard error of each mean width is this share of it."""


class World(NamedTuple):
    """How ratings arise. An item's *state* is its class and how hard it is, with any lure.

    Attributes
    ----------
    states, answers
        Component × class probabilities, and label × rater × component × class ones.
    """

    states: Floats
    answers: Floats
    ordered: bool = False
    positive: int | None = None

    @classmethod
    def of(cls, fit: DawidSkeneFit) -> World:
        """The pilot's estimates, for the raters whom it measured."""
        data, (weights, logs) = fit.data, fit._estimate.mixture()
        if not fit._measured.any():
            raise InputError("No item of the pilot has two raters. Give one in which some have.")
        answers = np.exp(logs).reshape(len(data.labels), -1, *weights.shape)[:, :-1]
        states = np.exp(weights) * fit._mean("prevalence")
        return cls(states, answers[:, fit._measured], data.ordered, data.positive_class)

    @classmethod
    def stated(cls, prevalence: Any, accuracy: Any, sensitivity: Any, specificity: Any) -> World:
        """Raters who err independently."""
        given = [value is not None for value in (prevalence, accuracy, sensitivity, specificity)]
        if given not in ([True, True, False, False], [True, False, True, True]):
            raise InputError(
                f"Give a pilot's fit, or {option('prevalence')} with either {option('accuracy')} "
                f"or both {option('sensitivity')} and {option('specificity')}."
            )
        shares = _shares("prevalence", prevalence)
        shares = np.append(1 - shares, shares) if len(shares) == 1 else shares
        if abs(shares.sum() - 1) > 0.02 or (len(shares) > 2 and accuracy is None):
            raise InputError(
                f"prevalence is {prevalence!r}: give the positive class's share or, with "
                f"{option('accuracy')}, a share for each class, which sum to 1."
            )
        if accuracy is not None:
            tables = [even_errors(len(shares), right) for right in _shares("accuracy", accuracy)]
        else:
            hit, clear = _shares("sensitivity", sensitivity), _shares("specificity", specificity)
            if len({len(hit), len(clear)} - {1}) > 1:
                raise InputError("Give as many sensitivities as specificities: one for each rater.")
            rates = zip(*np.broadcast_arrays(hit, clear), strict=True)
            tables = [np.array([[sp, 1 - sp], [1 - se, se]]) for se, sp in rates]
        return cls(shares[None] / shares.sum(), np.transpose(tables, (2, 0, 1))[:, :, None])

    def study(self, items: int, raters: int, each: int, rng: np.random.Generator) -> Ratings:
        """Ratings with gold. Raters are drawn from the world's, each once while they last."""
        classes, known, *_ = self.answers.shape
        data = random_design(rng, items, raters, each, classes)
        like = np.resize(rng.permutation(known), raters)[data.rater]
        state = rng.choice(self.states.size, items, p=self.states.ravel() / self.states.sum())
        chances = self.answers.reshape(classes, known, -1)[:, like, state[data.item]]
        label, gold = draw_labels(chances, rng), state % classes
        return replace(data, label=label, gold=gold, ordered=self.ordered, positive=self.positive)


@per_question
def plan(
    fit: Fit | None = None,
    *,
    items: int | Iterable[int],
    raters_per_item: int | Iterable[int],
    raters: int | None = None,
    prevalence: Any = None,
    sensitivity: Any = None,
    specificity: Any = None,
    accuracy: Any = None,
    prob: float = INTERVAL,
    random_seed: int | None = 0,
) -> pd.DataFrame:
    """The widths of intervals and the accuracy of labels to expect of studies of these sizes.

    Parameters
    ----------
    fit
        A pilot's fit, whose estimates are taken for the truth. For any model but Dawid-Skene,
        that is fitted to the same ratings.
    items, raters_per_item
        The sizes to try. Every combination is a row.
    raters
        How many raters share the items, at random. By default, as many as the pilot has or as are
        stated, and at least `raters_per_item`.
    prevalence, sensitivity, specificity, accuracy
        In place of a pilot: the positive class's share, and one figure for all raters or a list
        with one for each. With `accuracy`, `prevalence` may list the shares of several classes.

    Returns
    -------
    DataFrame
        By design: its ``raters`` and ``ratings``, the mean widths of the intervals for prevalence
        and for one rater's sensitivity and specificity, and the consensus's ``accuracy``. Widths
        are about the positive class or, without one, averaged over the classes. With one rating an
        item they are missing, since nothing then measures error.

    Examples
    --------
    >>> import bayes_raters as br
    >>> table = br.plan(items=400, raters_per_item=5, prevalence=0.3, accuracy=0.9)
    >>> table[["prevalence_width", "accuracy"]].round(2).to_numpy().tolist()
    [[0.08, 0.99]]
    """
    tails(prob)
    sizes = _counts("items", items, 10), _counts("raters_per_item", raters_per_item, 1)
    stated = prevalence, accuracy, sensitivity, specificity
    if fit is None:
        model, world = DawidSkene(), World.stated(*stated)
    elif any(value is not None for value in stated):
        raise InputError("Give a pilot's fit or stated accuracies, not both.")
    else:
        pilot = _pilot(fit)
        model = DawidSkene(**replace(pilot.model, covariates=(), rater_priors={}).settings())
        model, world = model if model.hierarchical else DawidSkene.classic(), World.of(pilot)
    if raters is not None:
        require_count("raters", raters, max(sizes[1]))
    if random_seed is not None:
        require_count("random_seed", random_seed, 0)
    most = max(sizes[0]) * max(sizes[1])
    require_memory(
        200 * most * len(world.answers), f"A study of {most:,} ratings", "Plan a smaller one."
    )
    rows = []
    for count, each in product(*sizes):
        pool, rng = raters or max(world.answers.shape[1], each), np.random.default_rng(random_seed)
        found: list[dict[str, float]] = []
        while not _precise(found):
            found.append(_outcome(model, world.study(count, pool, each, rng), prob))
        rows.append({"raters": pool, "ratings": count * each, **pd.DataFrame(found).mean()})
    return pd.DataFrame(rows, pd.MultiIndex.from_product(sizes, names=["items", "raters_per_item"]))


def _pilot(fit: Any) -> DawidSkeneFit:
    if not isinstance(fit, Fit):
        raise InputError(f"The pilot is a {type(fit).__name__}. Give DawidSkene().fit(data).")
    fit.data.require_classes("A plan")
    own = getattr(fit, "dawid_skene", fit)
    return own if isinstance(own, DawidSkeneFit) else DawidSkene().fit(fit.data)


def _outcome(model: DawidSkene, data: Ratings, prob: float) -> dict[str, float]:
    """What the analysis of one study shows."""
    fit, place = model.fit(data), data.positive_class
    tables = {"prevalence": fit.prevalence(prob)}
    tables |= dict.fromkeys(BY_CLASS, fit.sensitivity_specificity(prob))
    found, measured = {}, 1 if fit._measured.any() else np.nan
    for name, table in tables.items():
        widths = (table[f"{name}_upper"] - table[f"{name}_lower"]).groupby("label").mean()
        found[f"{name}_width"] = measured * (widths.mean() if place is None else widths[place])
    return found | {"accuracy": np.mean(fit.consensus().to_numpy() == data.gold)}


def _precise(found: list[dict[str, float]]) -> bool:
    if len(found) < STUDIES[0]:
        return False
    table = pd.DataFrame(found).dropna(axis=1)
    return len(found) == STUDIES[1] or bool((table.sem() <= PRECISION * table.mean()).all())


def _listed(name: str, values: Any) -> list[Any]:
    if not (found := list(values) if pd.api.types.is_list_like(values) else [values]):
        raise InputError(f"{option(name)} is empty. Give at least one number.")
    return found


def _counts(name: str, values: Any, least: int) -> list[int]:
    return list(dict.fromkeys(require_count(name, value, least) for value in _listed(name, values)))


def _shares(name: str, values: Any) -> Floats:
    found = _listed(name, values)
    if wrong := [value for value in found if not is_number(value, 1e-9, 1)]:
        raise InputError(f"{option(name)} has {listing(wrong)}. Give shares above 0 and up to 1.")
    return np.array(found, float)
