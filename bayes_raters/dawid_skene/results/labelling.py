"""What a labelling project asks: which items are in doubt, and which ratings to ask for next.

An item's *doubt* is its expected Brier score, 1 − Σ p², over the probabilities p of its classes.
A rating's *gain* is the fall in doubt to be expected from it. A hard item gains little from any
rater, and a clear but unsettled one gains most from the rater who best tells its classes apart.
"""

import heapq
from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_raters.base.fit import Fit, most_probable
from bayes_raters.base.model import require_count
from bayes_raters.base.resources import require_memory
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.inputs.knowledge import columns, positions
from bayes_raters.dawid_skene.inputs.study import Study

SHORTLIST = 2000, 50
"""At least this many of the items most in doubt, and of the best raters, are weighed."""
CHUNK = 2_000_000


class Labels(NamedTuple):
    """Item × level × class probabilities, hard items last, and the item × class ones reported.

    Those reported also allow for doubt that no further rating could settle.
    """

    states: Floats
    proba: Floats


class Labelling(Fit):
    """A fit that gives each item a true class, and knows how each rater would answer."""

    @cached_property
    def _study(self) -> Study:
        return Study.restore(self.data, self.state)

    def _new_study(self, new: Ratings, prior: Any) -> Study:
        if prior is not None and self._study.prior is None:
            raise InputError("The fit had no prior, so it cannot weigh one. Fit again with prior=.")
        return self._study.for_new(new, prior)

    @abstractmethod
    def _infer(self, study: Study) -> Labels:
        """What is believed of the rated items. Anchored ones are put right afterwards."""

    @abstractmethod
    def _responses(self) -> tuple[Floats, Floats, Floats]:
        """The shares of the classes and of the levels, and rater × level × class × label."""

    @cached_property
    def _labels(self) -> Labels:
        (states, proba), anchors = self._infer(self._study), self._study.anchors
        if anchors is not None:
            rows = np.flatnonzero(anchors[self.data.rated] >= 0)
            proba[rows] = np.eye(proba.shape[1])[anchors[self.data.rated[rows]]]
            known = (states[rows] + 1e-300) * proba[rows, None]
            states[rows] = known / known.sum(axis=(1, 2), keepdims=True)
        return Labels(states, proba)

    def _consensus_proba(self) -> Floats:
        return self._labels.proba

    def doubtful(self, n: int = 20) -> pd.DataFrame:
        """The `n` items whose consensus is least probable, the most doubtful first.

        ``hard`` is the probability that the item is one on which raters err together, so that
        more ratings would help little.
        """
        proba, states = self.consensus_proba(), self._labels.states
        rows = np.argsort(self._rated_proba.max(axis=1), kind="stable")[: require_count("n", n, 0)]
        proba = proba.iloc[rows]
        label = most_probable(proba)
        chosen = proba.columns.get_indexer(label)[:, None] == np.arange(proba.shape[1])
        table = {
            "label": label,
            "probability": proba.max(axis=1),
            "runner_up": most_probable(proba.mask(chosen, -1)),
            "hard": states[rows, -1].sum(axis=1) * (states.shape[1] > 1),
            "count": self.data.votes[self.data.rated[rows]].sum(axis=1),
        }
        return pd.DataFrame(table)

    def next_ratings(
        self, n: int = 20, *, among: Any = None, per_rater: int | None = None
    ) -> pd.DataFrame:
        """The `n` pairs of item and rater expected to settle the most, best first.

        ``gain`` is the expected fall in the item's Brier score, given the pairs above it. A
        witness who has rated the item, or whose copier has, gains nothing.

        Parameters
        ----------
        among
            A table of the pairs that can be asked for, with the columns item and rater. By
            default, every pair that has no rating yet, unrated items included.
        per_rater
            The most ratings to ask of one rater.
        """
        data, study, n = self.data, self._study, require_count("n", n, 0)
        data.require_rater_ids("Choosing the next ratings")
        most = max(n, 1) if per_rater is None else require_count("per_rater", per_rater)
        prevalence, levels, responses = self._responses()
        states = np.tile(np.outer(levels, prevalence), (len(data.items), 1, 1))
        if study.anchors is not None:
            known = study.anchors >= 0
            states[known] = levels[:, None] * np.eye(len(prevalence))[study.anchors[known], None]
        states[data.rated] = self._labels.states
        if among is None:
            skill = np.einsum("nhkk,h->n", responses, levels) - 1
            item, rater = shortlist(data, states, skill, n, most)
        else:
            items, raters = columns(among, "among", "item", "rater")
            item = positions(items, data.items, "among", "item")
            pairs = item * len(data.raters) + positions(raters, data.raters, "among", "rater")
            item, rater = np.divmod(np.unique(pairs), len(data.raters))
        gain = gains(states, responses, item, rater)
        if (witness := study.witness) is not None:
            heard = data.item * len(witness) + witness[data.rater]
            gain[np.isin(item * len(witness) + witness[rater], heard)] = 0
        picked, gain = choose(item, rater, gain, doubt(states), n, most)
        return pd.DataFrame(
            {"item": data.items[item[picked]], "rater": data.raters[rater[picked]], "gain": gain}
        )

    def score(self, ratings: Any, *, prior: Any = None) -> pd.DataFrame:
        """The probability of each label for the items of new ratings, without refitting.

        `ratings` is a `Ratings` or a frame with a row per rating, and only those ratings count.
        A rater whom the fit does not know is taken to be the average of those it does. If the
        fit had covariates, the items need them too. If it had a `prior`, give the same
        classifier's probabilities for the new items.
        """
        new = ratings
        if not isinstance(new, Ratings):
            new = Ratings.from_long(ratings, label_type="nominal")
        proba = self._infer(self._new_study(new, prior)).proba
        return pd.DataFrame(proba, new.items[new.rated], self.data.labels)


def doubt(states: Floats) -> Floats:
    """Each item's doubt, from item × level × class probabilities."""
    return 1 - (states.sum(axis=1) ** 2).sum(axis=1)


def shortlist(
    data: Ratings, states: Floats, skill: Floats, n: int, per_rater: int
) -> tuple[Ints, Ints]:
    """Enough promising pairs of item and rater to choose `n` from, none of them rated yet."""
    items = np.argsort(-doubt(states), kind="stable")[: max(SHORTLIST[0], 2 * n)]
    needed = 2 * n // min(per_rater, len(items)) + np.bincount(data.item).max()
    raters = np.argsort(-np.abs(skill), kind="stable")[: SHORTLIST[1] + needed]
    require_memory(
        80 * len(items) * len(raters), f"Planning {n:,} ratings", "Ask for fewer at a time."
    )
    item, rater = np.repeat(items, len(raters)), np.tile(raters, len(items))
    done = np.isin(item * len(skill) + rater, data.item * len(skill) + data.rater)
    return item[~done], rater[~done]


def gains(states: Floats, responses: Floats, item: Ints, rater: Ints) -> Floats:
    """The gain of each pair. `responses` is rater × level × class × label."""
    after, step = np.empty(len(item)), max(1, CHUNK // responses[0].size)
    for start in range(0, len(item), step):
        part = slice(start, start + step)
        joint = np.einsum("phk,phkl->pkl", states[item[part]], responses[rater[part]])
        after[part] = 1 - ((joint**2).sum(axis=1) / joint.sum(axis=1)).sum(axis=1)
    return np.maximum(doubt(states)[item] - after, 0)


def choose(
    item: Ints, rater: Ints, gain: Floats, item_doubt: Floats, n: int, per_rater: int
) -> tuple[Ints, Floats]:
    """Pick pairs greedily: their positions, and their gains given the earlier picks.

    Each pick shrinks the gain of the item's later ratings as much as it shrinks its doubt.
    """
    order = np.lexsort((-gain, item))
    firsts = np.flatnonzero(np.diff(item[order], prepend=-1))
    ends = np.r_[firsts[1:], len(order)][: len(firsts)]
    queue = [(-gain[order[at]], at, end, 1.0) for at, end in zip(firsts, ends, strict=True)]
    heapq.heapify(queue)
    load = np.zeros(rater.max(initial=0) + 1, int)
    picked: dict[int, float] = {}
    while queue and len(picked) < n:
        loss, at, end, left = heapq.heappop(queue)
        pair = order[at]
        if load[rater[pair]] < per_rater:
            load[rater[pair]] += 1
            picked[pair] = -loss
            left *= 1 - gain[pair] / item_doubt[item[pair]] if item_doubt[item[pair]] > 0 else 1
        if at + 1 < end:
            heapq.heappush(queue, (-left * gain[order[at + 1]], at + 1, end, left))
    return np.fromiter(picked, np.intp), np.fromiter(picked.values(), float)
