"""The weighted vote of Hanke, Ludwig, Labudde and Spranger. models/weighted-vote.md states it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.model import is_number, require_learnable
from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.ratings import Ratings
from bayes_raters.votes.attributes import Attributes, intra_rater_agreement, topics
from bayes_raters.votes.record import weigh
from bayes_raters.votes.shares import Vote, VoteFit, winning_share
from bayes_raters.votes.times import durations, known, time_penalty, voting_order


@dataclass(frozen=True, repr=False, kw_only=True)
class WeightedVote(Vote):
    """A vote in which a rating's weight follows the rater's competence, pace and record.

    Parameters
    ----------
    threshold
        The share of the weight that a label needs to have the majority.
    competence
        Columns of the raters table, each with its weight β. By default those named
        ``expertise``, ``language_level`` or ``cefr``, and ``intra_rater_agreement``, which is
        measured from repeated ratings. No other column counts unless it is named here.
    conscientiousness
        A column, several whose mean is taken, or one number in [0, 1] to assume for everybody.
        By default the columns ``conscientiousness``, ``conscientiousness_1`` and so on.
    scales
        For a column, the worst and best possible answers, such as ``[1, 7]`` or ``[4, 1]``.
    levels
        The score of each word that the columns hold, such as ``{"beginner": 1, "expert": 5}``.
    topic
        A column of the items table, or ``"group"``. Each rater then has a record per topic, and
        a column such as ``expertise_jazz`` overrides ``expertise`` for that topic's items.
    damping
        The paper's λ: at most 1/λ of a weight comes from the rater's earlier weights.
    max_seconds
        Longer times are cut to this.
    penalty
        ``"distance"`` from the expected span of times, or Eq. 3 as ``"printed"``.

    Examples
    --------
    >>> import bayes_raters as br
    >>> fit = br.WeightedVote().fit(br.simulate_weighted_vote(random_seed=0))
    >>> fit.terms
    ['expertise', 'time']
    """

    name: ClassVar[str] = "weighted-vote"

    competence: Mapping[str, float] | None = field(default=None, hash=False)
    conscientiousness: str | Sequence[str] | float | None = field(default=None, hash=False)
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict, hash=False)
    levels: Mapping[str, float] = field(default_factory=dict, hash=False)
    topic: str | None = None
    damping: float = 2.0
    max_seconds: float = 300.0
    penalty: str = "distance"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (valid, remedy) in _RULES.items():
            value = getattr(self, name)
            if not valid(value):
                raise InputError(f"{name} is {value!r}: give {remedy}.")
            own = deepcopy(dict(value) if isinstance(value, Mapping) else value)
            object.__setattr__(self, name, own)  # The caller may go on to change theirs.

    def fit(self, data: Ratings) -> WeightedVoteFit:
        """Weigh every rating."""
        require_learnable(data)
        attributes = Attributes(data, self.scales, self.levels)
        topic, names = topics(data, self.topic)
        table, betas, skipped = attributes.competence(self.competence, names)
        competence = table[data.rater, topic[data.item]]
        seconds = np.minimum(durations(data), self.max_seconds)
        care = attributes.conscientiousness(self.conscientiousness)[data.rater]
        timed = known(seconds + care)
        penalty = np.zeros(len(data))
        if timed:
            penalty = time_penalty(data.item, seconds, care, self.penalty == "printed")

        order = voting_order(data)
        seat = data.rater * len(names) + topic[data.item]
        if not data.has_rater_ids:  # Nobody then has a record.
            seat = np.arange(len(data))
        weight, carry = np.empty(len(data)), np.empty(len(data))
        weight[order], carry[order] = weigh(
            data.item[order],
            seat[order],
            data.label[order],
            (competence - penalty)[order],
            data.weight[order],
            self.damping,
            winning_share(self.threshold),
        )
        steps = {"competence": competence, "penalty": penalty, "carry": carry, "weight": weight}
        terms = {"betas": betas, "skipped": skipped, "timed": timed, "has_times": known(seconds)}
        return WeightedVoteFit(self, data, state=steps | terms)

    @classmethod
    def fit_type(cls) -> type[WeightedVoteFit]:
        return WeightedVoteFit

    def describe(self) -> list[str]:
        return [
            "weight = (1 − b)(competence − time penalty) + b × mean of the rater's earlier weights",
            f"b = times in the majority / ({self.damping:g} × earlier items with a majority)",
            *super().describe(),
        ]


class WeightedVoteFit(VoteFit):
    """A weighted vote, with every rating's weight open to inspection."""

    @property
    def terms(self) -> list[str]:
        """The attributes that made up competence, then ``"time"`` if times were penalised."""
        return [*self.state["betas"], *(["time"] if self.state["timed"] else [])]

    def _tally(self) -> Floats:
        data, votes = self.data, super()._tally()
        weight = self.state["weight"] * (1 if self._repeats_count else data.weight)
        tally = data._tally(weight)
        return np.where(tally.any(axis=1, keepdims=True), tally, votes)

    def ratings(self) -> pd.DataFrame:
        """A row per rating: its seconds, competence R, penalty f, carry-over b and weight w.

        Examples
        --------
        >>> import bayes_raters as br
        >>> list(br.WeightedVote().fit(br.simulate_weighted_vote(random_seed=0)).ratings())
        ['item', 'rater', 'label', 'seconds', 'competence', 'penalty', 'carry', 'weight']
        """
        data = self.data
        given = {
            "item": data.items[data.item],
            "rater": data.raters[data.rater],
            "label": data.labels[data.label],
            "seconds": durations(data),
        }
        if not data.has_rater_ids:
            del given["rater"]
        steps = {name: self.state[name] for name in ("competence", "penalty", "carry", "weight")}
        return pd.DataFrame(given | steps)

    def raters(self, prob: float = INTERVAL) -> pd.DataFrame:
        """The majority vote's table, with each rater's mean competence, penalty and weight.

        Where there are repeated ratings, it has each rater's agreement with themselves too.
        """
        data, table = self.data, super().raters()
        for name in ("competence", "penalty", "weight"):
            sums = np.bincount(data.rater, self.state[name], len(table))
            table[name] = ratio(sums, data.rater_counts, np.nan)
        if known(agreement := intra_rater_agreement(data)):
            table["intra_rater_agreement"] = agreement
        return table

    def describe(self) -> list[str]:
        state = self.state
        betas = ", ".join(f"{name} (β = {beta:g})" for name, beta in state["betas"].items())
        lines = [f"competence: {betas or 'equal, as no attribute was used'}"]
        if state["skipped"]:
            lines.append(f"not used: {listing(state['skipped'])}; score its words with levels=")
        lacking = "no conscientiousness" if state["has_times"] else "no times"
        lines.append(f"time penalty: {'used' if state['timed'] else f'not used ({lacking})'}")
        return [*lines, *super().describe()]


def _is_table(value: Any, valid: Any) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(key, str) and valid(entry) for key, entry in value.items()
    )


def _is_scale(ends: Any) -> bool:
    pair = isinstance(ends, list | tuple) and len(ends) == 2
    return pair and all(map(is_number, ends)) and ends[0] != ends[1]


def _is_columns(value: Any) -> bool:
    several = isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
    return several or isinstance(value, str)


_RULES: dict[str, tuple[Any, str]] = {
    "competence": (
        lambda value: value is None or _is_table(value, lambda beta: is_number(beta, 0)),
        "columns with weights of 0 or more, such as {'expertise': 1}",
    ),
    "conscientiousness": (
        lambda value: value is None or _is_columns(value) or is_number(value, 0, 1),
        "a column's name, a list of them, or a number from 0 to 1",
    ),
    "scales": (
        lambda value: _is_table(value, _is_scale),
        "columns with their worst and best answers, such as {'expertise': [1, 7]}",
    ),
    "levels": (
        lambda value: _is_table(value, is_number),
        "words with their scores, such as {'beginner': 1, 'expert': 5}",
    ),
    "topic": (lambda value: value is None or isinstance(value, str), "the name of an item column"),
    "damping": (lambda value: is_number(value, 1), "a number of 1 or more"),
    "max_seconds": (lambda value: is_number(value, 1e-9), "a positive number"),
    "penalty": (lambda value: value in ("distance", "printed"), "'distance' or 'printed'"),
}
