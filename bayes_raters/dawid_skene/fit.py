"""A fitted Dawid-Skene model, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import Fit, most_probable, summarise
from bayes_raters.base.model import require_count
from bayes_raters.base.resources import require_memory
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.ids import match
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import planning
from bayes_raters.dawid_skene.equations import Parameters
from bayes_raters.dawid_skene.knowledge import columns, positions
from bayes_raters.dawid_skene.patterns import Patterns
from bayes_raters.dawid_skene.raters import class_table, rater_table

if TYPE_CHECKING:
    from bayes_raters.dawid_skene.model import DawidSkene

AVERAGED = 250
"""About how many draws of each chain go into an item's probabilities."""


class DawidSkeneFit(Fit):
    """What `DawidSkene` learned about the items, the raters and the classes.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate_dawid_skene(items=100, raters=6, classes=2, random_seed=0)
    >>> fit = br.DawidSkene().fit(data)
    >>> list(fit.prevalence())
    ['prevalence', 'prevalence_lower', 'prevalence_upper', 'vote_share']
    >>> list(fit.raters())
    ['count', 'bias', 'skill', 'accuracy', 'sensitivity', 'specificity', 'flag']
    >>> fit.confusion().loc["r1"].shape
    (2, 2)
    >>> list(fit.doubtful(3))
    ['label', 'probability', 'runner_up', 'hard', 'count']
    >>> list(fit.next_ratings(5))
    ['item', 'rater', 'gain']
    >>> fit.score(pd.DataFrame({"item": "new", "rater": ["r1", "stranger"], "label": 1})).shape
    (1, 2)
    """

    model: DawidSkene

    def raters(self) -> pd.DataFrame:
        """A row per rater, with 90% intervals when sampled.

        ``skill`` is Youden's J: 1 if always right, 0 at chance, negative if reversed. ``bias`` is
        how many steps too high the rater answers, on average; among three or more unordered
        labels, it is their excess use of the label in ``favours``. Both weigh the classes in use
        equally, and ``accuracy`` weighs them by prevalence. With two labels, the second is the
        positive one. ``flag`` is "chance", "reversed" or empty.
        """
        return rater_table(self.data, self.draws("prevalence"), self.draws("confusion"))

    def confusion(self) -> pd.DataFrame:
        """The probability of each answer, with a row per rater and true label."""
        labels = self.data.labels
        index = pd.MultiIndex.from_product([self.data.raters, labels.rename("true_label")])
        return pd.DataFrame(self._mean("confusion").reshape(len(index), -1), index, labels)

    def sensitivity_specificity(self) -> pd.DataFrame:
        """Each label against the rest, with a row per rater and label; intervals when sampled."""
        return class_table(self.data, self.draws("prevalence"), self.draws("confusion"))

    def prevalence(self) -> pd.DataFrame:
        """Each class's share, corrected for rater error, with a 90% interval and the raw share.

        A point fit samples briefly for the interval, which takes seconds. On large data it gives
        an approximate one instead.
        """
        table = summarise("prevalence", self.draws("prevalence"))
        if not self.sampled:
            table["prevalence_lower"], table["prevalence_upper"] = self._prevalence_interval
        votes = self.data.votes[self.data.rated]
        table["vote_share"] = (votes / votes.sum(axis=1, keepdims=True)).mean(axis=0)
        return pd.DataFrame(table, self.data.labels)

    def doubtful(self, n: int = 20) -> pd.DataFrame:
        """The `n` items whose consensus is least probable, the most doubtful first.

        ``hard`` is the probability that the item is hard for everyone, so that more ratings
        would help little.
        """
        proba = self.consensus_proba()
        rows = np.argsort(self._rated_proba.max(axis=1), kind="stable")[: require_count("n", n, 0)]
        proba = proba.iloc[rows]
        label = most_probable(proba)
        chosen = proba.columns.get_indexer(label)[:, None] == np.arange(proba.shape[1])
        table = {
            "label": label,
            "probability": proba.max(axis=1),
            "runner_up": most_probable(proba.mask(chosen, -1)),
            "hard": self._states[rows, 1:].sum(axis=(1, 2)),
            "count": self.data.votes[self.data.rated[rows]].sum(axis=1),
        }
        return pd.DataFrame(table)

    def next_ratings(
        self, n: int = 20, *, among: Any = None, per_rater: int | None = None
    ) -> pd.DataFrame:
        """The `n` pairs of item and rater expected to settle the most, best first.

        ``gain`` is the expected fall in the item's Brier score, given the pairs above it.

        Parameters
        ----------
        among
            A table of the pairs that can be asked for, with the columns item and rater. By
            default, every pair that has no rating yet, unrated items included.
        per_rater
            The most ratings to ask of one rater.
        """
        data, classes, n = self.data, len(self.data.labels), require_count("n", n, 0)
        most = max(n, 1) if per_rater is None else require_count("per_rater", per_rater)
        mean = Parameters.at({name: self._mean(name)[None, None] for name in self.posterior}, 0, 0)
        states = np.tile(mean.shares.reshape(-1, classes), (len(data.items), 1, 1))
        states[data.rated] = self._states
        if self._anchors is not None:
            known = self._anchors >= 0
            states[known] = np.eye(classes)[self._anchors[known], None] / states.shape[1]
        if among is None:
            skill = np.einsum("nkk->n", self._mean("confusion")) - 1
            item, rater = planning.shortlist(data, states, skill, n, most)
        else:
            items, raters = columns(among, "among", "item", "rater")
            item = positions(items, data.items, "among", "item")
            pairs = item * len(data.raters) + positions(raters, data.raters, "among", "rater")
            item, rater = np.divmod(np.unique(pairs), len(data.raters))
        tables = mean.responses.reshape(len(data.raters), -1, classes, classes)
        gain = planning.gains(states, tables, item, rater)
        picked, gain = planning.choose(item, rater, gain, planning.doubt(states), n, most)
        return pd.DataFrame(
            {"item": data.items[item[picked]], "rater": data.raters[rater[picked]], "gain": gain}
        )

    def score(self, ratings: Any) -> pd.DataFrame:
        """The probability of each label for the items of new ratings, without refitting.

        `ratings` is a `Ratings` or a frame with a row per rating, and only those ratings count.
        A rater whom the fit does not know is taken to be the average of those it does.
        """
        new = ratings if isinstance(ratings, Ratings) else Ratings.from_long(ratings)
        data = self.data
        rater = match(new.raters, data.raters)[new.rater]
        rater[rater < 0] = len(data.raters)
        label = positions(new.labels[new.label], data.labels, "The new table", "label")
        panel = pd.DataFrame(index=range(len(data.raters) + 1))
        coded = replace(new, rater=rater, label=label, rater_table=panel, labels=data.labels)
        proba = self._true_classes(self._infer(Patterns.of(coded)))
        return pd.DataFrame(proba, new.items[new.rated], data.labels)

    def describe(self) -> list[str]:
        shares = zip(self.data.labels[:12], self._mean("prevalence"), strict=False)
        more = ", …" if len(self.data.labels) > 12 else ""
        lines = ["prevalence: " + ", ".join(f"{label} {p:.1%}" for label, p in shares) + more]
        if "hard_share" in self.posterior:
            lines.append(f"hard items: {self._mean('hard_share'):.0%}")
        if self._anchors is not None:
            lines.append(f"anchored items: {np.count_nonzero(self._anchors >= 0):,}")
        flags = self.raters()["flag"]
        at_chance, backwards = (flags == "chance").sum(), (flags == "reversed").sum()
        return [*lines, f"raters no better than chance: {at_chance:,}; reversed: {backwards:,}"]

    def _consensus_proba(self) -> Floats:
        proba = self._true_classes(self._states)
        if self._anchors is not None:
            known = self._anchors[self.data.rated]
            proba[known >= 0] = np.eye(proba.shape[1])[known[known >= 0]]
        return proba

    def _dims(self) -> dict[str, tuple[str, ...]]:
        matrices = "rater", "true_label", "label"
        return {
            "prevalence": ("label",),
            "confusion": matrices,
            "hard_share": (),
            "clear_confusion": matrices,
            "habit": ("rater", "label"),
        }

    def _coords(self) -> dict[str, pd.Index]:
        return super()._coords() | {"true_label": self.data.labels}

    def _log_likelihood(self) -> Floats:
        patterns, shape = self._patterns, self.posterior["prevalence"].shape[:2]
        require_memory(
            8 * shape[0] * shape[1] * len(patterns.of_item),
            "The log likelihood of every item at every draw",
            "Sample fewer draws, or read the arrays in the fit's posterior.",
        )
        result = np.empty((*shape, len(patterns.of_item)))
        for index in np.ndindex(shape):
            one = Parameters.at(self.posterior, *index)
            result[index] = patterns.infer(one.shares, one.responses)[1][patterns.of_item]
        return result

    def _replicate(self, draws: Ints, rng: np.random.Generator) -> np.ndarray:
        """Each item's state is drawn afresh, so that checks test the agreement between raters."""
        data, chains = self.data, len(self.posterior["prevalence"])
        labels = np.empty((chains, len(draws), len(data)), np.int16)
        for chain, at in np.ndindex(labels.shape[:2]):
            one = Parameters.at(self.posterior, chain, int(draws[at]))
            labels[chain, at] = one.simulate(data.item, data.rater, rng)[1]
        return labels

    @property
    def _anchors(self) -> Ints | None:
        return self.state["anchors"]

    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns.of(self.data, self._anchors)

    @cached_property
    def _states(self) -> Floats:
        return self._infer(self._patterns)

    @cached_property
    def _prevalence_interval(self) -> Floats:
        from bayes_raters.dawid_skene.prevalence import interval

        # Raters come in the order of the rows, which must not steer the sampler.
        data, order = self.data, np.argsort(self.data.raters.map(str))
        data = replace(
            data, rater=order.argsort()[data.rater], rater_table=data.rater_table.iloc[order]
        )
        return interval(self.model._posterior(data, self._anchors), self._mean("prevalence"))

    def _mean(self, name: str) -> Floats:
        return np.asarray(self.posterior[name].mean(axis=(0, 1)))

    def _thinned(self) -> Iterator[Parameters]:
        chains, draws = self.posterior["prevalence"].shape[:2]
        for chain in range(chains):
            for draw in range(0, draws, max(1, draws // AVERAGED)):
                yield Parameters.at(self.posterior, chain, draw)

    def _infer(self, patterns: Patterns) -> Floats:
        """Item × level × class probabilities. One rater past the fit's own is a stranger."""
        active, total = self.data.rater_counts > 0, np.zeros(())
        for one in self._thinned():
            responses = one.responses
            if patterns.raters > len(responses):
                responses = np.concatenate([responses, responses[active].mean(axis=0)[None]])
            total = total + patterns.infer(one.shares, responses)[0]
        proba = (total / total.sum(axis=0)).T[patterns.of_item]
        return proba.reshape(len(proba), len(total) // patterns.classes, patterns.classes)

    def _true_classes(self, states: Floats) -> Floats:
        """Allow for the items that look like a class drawn at random."""
        misleading = self.model.misleading_share if self.model.hierarchical else 0
        return (1 - misleading) * states.sum(axis=1) + misleading * self._mean("prevalence")
