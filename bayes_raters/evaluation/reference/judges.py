"""Each judge beside the reference raters: agreement, bias and the alternative annotator test."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from bayes_raters.base.fit import INTERVAL, tails
from bayes_raters.base.model import is_number
from bayes_raters.base.per_question import per_question
from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, option
from bayes_raters.data.questions import Questions
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.reference.score_intervals import (
    SHARE,
    Limits,
    Sampling,
    sample_means,
)
from bayes_raters.evaluation.reference.sides import (
    Raters,
    Sides,
    item_means,
    label_values,
    level_means,
)

EPSILON = 0.1
FEWEST_ITEMS = 30
"""The test leaves out a person who shares fewer items with the judge and a colleague."""
FALSE_DISCOVERIES = 0.05


def check_judges(
    data: Ratings | Questions[Ratings],
    reference: Raters,
    *,
    judges: Raters = None,
    epsilon: float = EPSILON,
    prob: float = INTERVAL,
) -> pd.DataFrame:
    """How well each judge matches the reference raters, and whether it can stand in for one.

    The last question is answered by the alternative annotator test (Calderon, Reichart and Dror,
    ACL 2025). It leaves out each person in turn, and asks whether the judge matches the remaining
    people as well as that person does: by agreement for classes, and by squared error for grades
    and scores.

    Parameters
    ----------
    reference, judges
        As in `estimate`.
    epsilon
        The head start that a judge gets for being cheaper. The test's authors suggest 0.1 against
        crowd workers, 0.15 against skilled raters and 0.2 against experts.
    prob
        The confidence level of the intervals.

    Returns
    -------
    DataFrame
        A row per judge, over the `items` that it shares with the reference.

        - `agreement` is how often it gives a reference rater's label, and `reference_agreement`
          how often two of them agree. Grades and scores have `rmse` and `reference_rmse`, the
          root mean squared differences; scores have only those.
        - `bias` is its mean rating minus the reference's. For classes it is its share of
          `bias_label` minus theirs: the last of two labels, or the one that it overuses most.
        - `winning_rate` is the share of people whom it beats, given its head start, and it
          `passes` at a half or more. `advantage_probability` is how often it does at least as
          well as a person, which ranks judges. `note` says why a test is missing or weak.

    Examples
    --------
    >>> truth = np.arange(200) % 2
    >>> ratings = {name: np.where(np.arange(200) % n, truth, 0) for name, n in
    ...            {"ann": 7, "bob": 9, "cy": 11, "good": 13, "lazy": 1}.items()}
    >>> check_judges(Ratings.from_wide(ratings), ["ann", "bob", "cy"])["passes"].to_dict()
    {'good': True, 'lazy': False}
    """
    tails(prob)
    if not is_number(epsilon, 0, 1):
        raise InputError(f"epsilon is {epsilon!r}: give a number from 0 to 1, such as 0.1 or 0.2.")

    @per_question
    def table(own: Any) -> pd.DataFrame:
        return judge_table(Sides.of(own, reference, judges), epsilon, prob)

    return table(data)


def judge_table(sides: Sides, epsilon: float = EPSILON, prob: float = INTERVAL) -> pd.DataFrame:
    """`check_judges` for one question."""
    people, judges = sides.reference, sides.judges
    if not len(judges):
        raise InputError(f"There are no judges to check. Leave them out of {option('reference')}.")
    losses = {} if people.continuous else {"agreement": _Loss.of_classes(people)}
    if people.ordered:
        losses["rmse"] = _Loss.of_scores(people)
    *_, finest = losses.values()
    sampling = Sampling.of(people, np.zeros(len(people.items), np.intp), sides.sampled)
    active, rows = np.flatnonzero(judges.rater_counts), []
    for judge in active:
        own = judges.take((judges.rater == judge) & sides.sampled[judges.item])
        sample = replace(sampling, sampled=np.bincount(own.item, minlength=len(own.items)) > 0)
        row: dict[str, Any] = {"items": sample.sampled.sum()}
        for name, loss in losses.items():
            row |= _closeness(name, own, loss, sample, prob)
        rows.append(row | _bias(own, people, sample, prob) | _alt_test(own, finest, epsilon))
    table = pd.DataFrame(rows, judges.raters[active].rename("judge"))
    return table.astype({"passes": "boolean"})


@dataclass(frozen=True, eq=False)
class _Loss:
    """A loss between labels a and b, written ``left[a] @ right[b]`` so that it averages in one go.

    Attributes
    ----------
    shown
        From a mean loss to the figure in the table.
    """

    people: Ratings
    left: Floats
    right: Floats
    limits: Limits
    shown: Callable[[Floats], Floats]

    @classmethod
    def of_classes(cls, people: Ratings) -> "_Loss":
        """Whether two labels differ."""
        each = np.eye(len(people.labels))
        return cls(people, each, 1 - each, SHARE, lambda loss: 1 - loss)

    @classmethod
    def of_scores(cls, people: Ratings) -> "_Loss":
        """The squared difference."""
        values = label_values(people)
        low, high, step = Limits.of(values, people.continuous)
        powers = np.vander(values - np.median(values), 3)
        limits = Limits(0, (high - low) ** 2, step**2)
        return cls(people, powers, powers[:, ::-1] * [1, -2, 1], limits, np.sqrt)

    @cached_property
    def panel(self) -> Floats:
        """For each item, the people's mean of `right`."""
        return item_means(self.people, self.right)

    @cached_property
    def left_out(self) -> tuple[Ints, Ints, Floats, Floats]:
        """For each item and person with a colleague there: the colleagues' mean, and the loss."""
        people = self.people
        cells, cell = np.unique(
            people.item * len(people.raters) + people.rater, return_inverse=True
        )
        item, rater = np.divmod(cells, len(people.raters))
        left, right = (
            level_means(x[people.label], cell, len(cells)) for x in (self.left, self.right)
        )
        size = np.bincount(item)[item, None]
        others, keep = ratio(size * self.panel[item] - right, size - 1), size[:, 0] > 1
        return item[keep], rater[keep], others[keep], np.sum(left * others, axis=1)[keep]


def _closeness(
    name: str, judge: Ratings, loss: _Loss, sample: Sampling, prob: float
) -> dict[str, float]:
    """How near the judge is to a person, and a person to a colleague, on the same items."""
    own = np.sum(item_means(judge, loss.left) * loss.panel, axis=1)
    centre, *ends = loss.shown(_interval(own, sample, loss.limits, prob))
    item, _, _, theirs = loss.left_out
    among_people = sample.means(level_means(theirs[:, None], item, len(own)), sample.sampled)
    row = dict(zip(_columns(name), [centre, *sorted(ends)], strict=True))
    return row | {f"reference_{name}": loss.shown(among_people.clip(0)).item()}


def _bias(judge: Ratings, people: Ratings, sample: Sampling, prob: float) -> dict[str, Any]:
    coding = label_values(people)[:, None] if people.ordered else np.eye(len(people.labels))
    gaps = item_means(judge, coding) - item_means(people, coding)
    low, high, step = Limits.of(coding, people.continuous)
    most = -1
    if (labels := coding.shape[1]) > 2:  # Bonferroni's correction allows for picking the largest.
        most, prob = int(sample.means(gaps, sample.sampled).argmax()), 1 - (1 - prob) / labels
    found = _interval(gaps[:, most], sample, Limits(low - high, high - low, step), prob)
    row = dict(zip(_columns("bias"), found, strict=True))
    return row if people.ordered else row | {"bias_label": people.labels[most]}


def _columns(name: str) -> list[str]:
    return [name, f"{name}_lower", f"{name}_upper"]


def _interval(values: Floats, sample: Sampling, limits: Limits, prob: float) -> Floats:
    mean = sample_means(values, sample, limits, prob)
    return mean.estimate + np.append(0, mean.reach[:, 0] * [-1, 1])


def _alt_test(judge: Ratings, loss: _Loss, epsilon: float) -> dict[str, Any]:
    """A t test against each person that their lead is under `epsilon`, with Benjamini–Yekutieli."""
    item, rater, others, theirs = loss.left_out
    own = np.sum(item_means(judge, loss.left)[item] * others, axis=1)
    tie = 1e-9 * (np.abs(own) + np.abs(theirs) + np.median(np.abs(loss.left[:, 0])))
    ahead = np.sign(own - theirs) * (np.abs(own - theirs) > tie)
    leads = pd.DataFrame({"lead": ahead, "as_good": ahead <= 0})[~np.isnan(own)]
    by_person = leads.groupby(rater[~np.isnan(own)])
    people = (
        by_person["lead"].agg(["mean", "sem", "size"]).assign(as_good=by_person["as_good"].mean())
    )
    tested = people[people["size"] >= FEWEST_ITEMS]
    if tested.empty:
        why = f"not tested: needs {FEWEST_ITEMS} items rated by the judge and two people"
        return {
            "winning_rate": np.nan,
            "advantage_probability": np.nan,
            "passes": None,
            "note": why,
        }
    t = ((tested["mean"] - epsilon) / tested["sem"]).fillna(0)
    adjusted = false_discovery_control(stdtr(tested["size"] - 1, t), method="by")
    winning_rate = np.mean(adjusted <= FALSE_DISCOVERIES)
    notes = {
        "only two people, so each is scored against one other": len(people) == 2,
        f"people left out for under {FEWEST_ITEMS} items: {len(people) - len(tested)}": (
            len(tested) < len(people)
        ),
    }
    return {
        "winning_rate": winning_rate,
        "advantage_probability": tested["as_good"].mean(),
        "passes": winning_rate >= 0.5,
        "note": "; ".join(note for note, applies in notes.items() if applies),
    }
