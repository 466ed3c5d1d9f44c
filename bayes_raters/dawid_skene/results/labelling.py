"""What a running project asks: what is settled, what looks wrong, and what to rate next.

An item's *doubt* is its expected Brier score, 1 − Σ p², over the probabilities p of its classes.
A rating's *gain* is the fall in doubt to be expected from it. A hard item gains little from any
rater, and a clear but unsettled one gains most from the rater who best tells its classes apart.
"""

import heapq
import logging
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from bayes_raters.base.fit import INTERVAL, Fit, most_probable
from bayes_raters.base.model import is_number, require_count
from bayes_raters.base.scores import majority
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.common.memory import require_memory
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.inputs.knowledge import columns, positions
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.results.track_record import periods_of, record_table

SHORTLIST = 2000, 50
"""At least this many of the items most in doubt, and of the best raters, are weighed."""
CHUNK = 2_000_000
TRUSTED = 10
"""What pooling tells of a rater, counted as ratings that could be judged."""
FOLDS = 50
"""An item's witnesses are left out one at a time or, if they are more, in this many folds."""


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

    def _lead(self, study: Study, proba: Floats) -> Floats:
        """How many unanimous witnesses would back each item's likeliest class as its own do.

        It is McNemar's statistic, (for − against)² / (for + against), or 0 if the class does not
        lead. Against it is its nearest rival or, among ordered labels, every other.
        """
        own = np.arange(proba.shape[1]) == majority(proba)[:, None]
        rivals = study.votes * ~own
        against = rivals.sum(axis=1) if self.data.ordered else rivals.max(axis=1)
        lead = (study.votes[own] - against).clip(0) ** 2 / (study.votes[own] + against + 1e-12)
        return lead[:, None] * self.state.get("leads_count", True)

    @property
    def _known(self) -> Ints:
        """Each item's anchor, or -1."""
        anchors = self._study.anchors
        return np.full(len(self.data.items), -1) if anchors is None else anchors

    def _given(self, rows: Bools, counted: Bools | bool = True) -> Labels:
        """What is believed of these ratings' items with no anchors, from those `counted` alone."""
        study = replace(self._study, data=self.data.take(rows), anchors=None, own_shares=False)
        vars(study)["weight"] = study.weight * counted
        return self._infer(study)

    @cached_property
    def _judged(self) -> Bools:
        """Which ratings have a second witness, an anchor or a classifier to bear on their item."""
        data, study = self.data, self._study
        judged = (np.bincount(data.item, study.weight, len(data.items)) > 1.5) | (self._known >= 0)
        if study.prior is not None:
            judged |= ~np.isnan(study.prior[:, 0])
        return judged[data.item]

    @cached_property
    def _by_the_others(self) -> Floats:
        """Rating × class: its item's probabilities without its witness, or NaN if not `_judged`."""
        data, witness, known = self.data, self._study.witness, self._known[self.data.item]
        own = pd.Series(data.rater if witness is None else witness[data.rater]).groupby(data.item)
        seat = own.rank(method="dense").to_numpy(int) - 1
        seats = own.transform("nunique").to_numpy() * (self._judged & (known < 0))
        proba = np.where(known[:, None] < 0, np.nan, known[:, None] == np.arange(len(data.labels)))
        for fold in range(min(seats.max(), FOLDS)):
            rows = seats > fold
            out = rows & (seat % FOLDS == fold)
            row = np.searchsorted(np.unique(data.item[rows]), data.item[out])
            proba[out] = self._given(rows, ~out[rows]).proba[row]
        return proba

    def _before_rating(self, items: Ints) -> Floats:
        """The states of these unrated items, from their features, covariates and prior."""
        zeros, nobody = np.zeros(len(items), np.intp), pd.DataFrame(index=[0])
        table, labels = self.data.item_table.take(items), self.data.labels
        # Each gets one stranger's rating, which has no weight.
        blank = Ratings(
            np.arange(len(items)), zeros, zeros, table, nobody, labels, has_rater_ids=False
        )
        study = self._new_study(blank, None)
        if study.prior is None and self._study.prior is not None:
            study = replace(study, prior=self._study.prior[items])
        vars(study)["weight"] = np.zeros(len(items))
        return self._infer(study).states

    def settled(self, error: float = 0.01) -> pd.DataFrame:
        """Each rated item's label, and whether its chance of being wrong is at most `error`.

        Ratings cannot reveal a mistake that all raters share. Anchors can, so a warning is logged
        if too many of them would have been settled wrongly by their ratings.

        Examples
        --------
        >>> import bayes_raters as br
        >>> data = br.simulate_dawid_skene(100, 12, 2, 10, accuracy=0.9, random_seed=0)
        >>> br.Ensemble().fit(data).settled(0.01).query("settled").columns.tolist()
        ['label', 'probability', 'count', 'settled']
        """
        if not is_number(error, 0, 1) or error == 1:
            raise InputError(f"error is {error!r}: give a share under 1, such as 0.01 for 1%.")
        data, proba = self.data, self._rated_proba.max(axis=1)
        if (rows := self._known[data.item] >= 0).any():
            blind, known = self._given(rows).proba, self._known[np.unique(data.item[rows])]
            wrong = (majority(blind) != known)[blind.max(axis=1) >= 1 - error]
            if wrong.any() and bdtrc(wrong.sum() - 1, len(wrong), error) < 0.05:
                logging.getLogger("bayes_raters").warning(
                    f"Of {len(wrong):,} anchors that their ratings would settle, {wrong.sum():,} "
                    f"have the wrong label ({wrong.mean():.1%}), so raters share mistakes. Expect "
                    f"more than {100 * error:g}% of the settled items to be wrong."
                )
        count = np.bincount(data.item)[data.rated]
        table = {"label": self.consensus(), "probability": proba, "count": count}
        return pd.DataFrame(table | {"settled": proba >= 1 - error})

    def mistakes(self, n: int = 20) -> pd.DataFrame:
        """Up to `n` single ratings that look mistaken, the surest first.

        A rating is judged by its item's anchor, or else by the other ratings and the classifier.
        Its rater's repeats and copiers are left out with it. It is listed if that makes another
        label more probable, which is ``expected``. ``probability`` is that of its being wrong, and
        the index is its position among the ratings.

        Examples
        --------
        >>> import bayes_raters as br
        >>> fit = br.Ensemble().fit(br.simulate_dawid_skene(random_seed=0))
        >>> fit.mistakes(5).columns.tolist()
        ['item', 'rater', 'label', 'expected', 'probability', 'anchored']
        """
        data, n, proba = self.data, require_count("n", n, 0), self._by_the_others
        own = proba[np.arange(len(data)), data.label]
        rows = np.flatnonzero(own < proba.max(axis=1) - 1e-9)
        rows = rows[np.argsort(own[rows].round(12), kind="stable")[:n]]
        table = {
            "item": data.items[data.item[rows]],
            **({"rater": data.raters[data.rater[rows]]} if data.has_rater_ids else {}),
            "label": data.labels[data.label[rows]],
            "expected": data.labels[majority(proba[rows])],
            "probability": 1 - own[rows],
            "anchored": self._known[data.item[rows]] >= 0,
        }
        return pd.DataFrame(table, pd.Index(rows, name="rating"))

    def track_record(
        self, periods: int | str | None = None, prob: float = INTERVAL
    ) -> pd.DataFrame:
        """Each rater's accuracy, on anchors and on all items, in all or period by period.

        ``anchor_accuracy`` is the share right of their ratings of anchors, with Jeffreys'
        interval. ``accuracy`` is the model's estimate from all the ratings that could be
        ``judged``, by an anchor, a second witness or the classifier. It cannot show mistakes that
        raters share.

        Parameters
        ----------
        periods
            A number of equal parts of each rater's ratings, by timestamp or else by the rows'
            order; ``"D"``, ``"W"`` or ``"M"`` for days, weeks or months in UTC; or a column that
            was kept with ``rating_columns=``, such as the batch.

        Examples
        --------
        >>> import bayes_raters as br
        >>> fit = br.Ensemble().fit(br.simulate_dawid_skene(random_seed=0), anchors="gold")
        >>> fit.track_record(periods=2).loc["r01", ["count", "anchors"]].shape
        (2, 2)
        """
        data = self.data
        data.require_rater_ids("A track record")
        period = None if periods is None else periods_of(data, periods)
        right = self._labels.states[data.rated_row, :, data.label].sum(axis=1).clip(0, 1)
        right[~self._judged] = np.nan
        return record_table(data, period, right, self._known[data.item] >= 0, prob)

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
        witness who has rated the item, or whose copier has, gains nothing. An unrated item is
        in doubt as far as its features, covariates or prior leave it so.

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
        states = np.empty((len(data.items), len(levels), len(prevalence)))
        known = self._known >= 0
        states[known] = levels[:, None] * np.eye(len(prevalence))[self._known[known], None]
        if len(unrated := np.setdiff1d(np.flatnonzero(~known), data.rated)):
            states[unrated] = self._before_rating(unrated)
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
        tried = TRUSTED + np.bincount(data.rater, self._judged, len(data.raters))
        picked, gain = choose(item, rater, gain, doubt(states), tried, n, most)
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
    item: Ints, rater: Ints, gain: Floats, item_doubt: Floats, tried: Floats, n: int, per_rater: int
) -> tuple[Ints, Floats]:
    """Pick pairs by lazy greedy search: their positions, and their gains given the earlier picks.

    Each pick shrinks the gain of the item's later ratings as much as it shrinks its doubt. All of
    a rater's picks rest on one estimate of them, from `tried` ratings, so the gain of their later
    ones is divided by a design effect, 1 + picks / tried.
    """
    order = np.lexsort((-gain, rater))
    raters, firsts = np.unique(rater[order], return_index=True)
    offers = {
        int(own): list(zip((-gain[pairs[:n]]).tolist(), pairs[:n].tolist(), strict=True))
        for own, pairs in zip(raters, np.split(order, firsts[1:]), strict=False)
    }
    queue = sorted((*heap[0], own) for own, heap in offers.items() if heap)
    left, load = np.ones(len(item_doubt)), np.zeros(len(tried))
    picked: dict[int, float] = {}
    while queue and len(picked) < n:
        loss, pair, own = heapq.heappop(queue)
        heap, worth = offers[own], gain[pair] * left[item[pair]]
        if worth < -heap[0][0]:  # The item has been picked since this offer was made.
            heapq.heapreplace(heap, (-worth, pair))
        else:
            heapq.heappop(heap)
            picked[pair] = -loss
            load[own] += 1
            left[item[pair]] *= max(1 - gain[pair] / (item_doubt[item[pair]] + 1e-300), 0)
        if heap and load[own] < per_rater:
            heapq.heappush(queue, (heap[0][0] / (1 + load[own] / tried[own]), heap[0][1], own))
    return np.fromiter(picked, np.intp), np.fromiter(picked.values(), float)
