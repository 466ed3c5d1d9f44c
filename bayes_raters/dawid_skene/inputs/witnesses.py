"""Which ratings are separate evidence.

A *witness* is a rater, or a group of raters who share their mistakes. On each item a witness has a
weight of 1, which their ratings share: a composite likelihood in which neither a rater's repeats
nor a copier's answers count twice.

Raters who agree may be copying, or may all be right. Two things can tell which:

- Anchors. If a group's errors are independent given the class, their confusion matrices on the
  anchored items fix how often they disagree there.
- The other raters. Independent errors make each kappa a product of the two raters' skills, so a
  group's kappa is that with outsiders, squared, over the outsiders' own (Spearman's tetrad).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaincc

from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings

MOST_RATERS = 2000
"""Only this many of the busiest raters are compared, since each is compared with every other."""
FEWEST = 10
"""The fewest ratings, anchors or expected disagreements from which anything is concluded."""
ALIKE = 0.85
"""The kappa at which raters are nearly identical."""
SHARED = {"anchors": 0.4, "outsiders": 0.8}
"""The share of its errors that a group must have in common. Outsiders can err together too."""
SIGNIFICANCE = 0.01


def weights(data: Ratings, witness: Ints | None, anchors: Ints | None) -> Floats:
    """The weight of each rating, given each rater's witness. With None, every rating counts once.

    Nothing about an anchored item's class is left to count twice, so there every rater counts.
    """
    if witness is None:
        return np.ones(len(data))
    if (witness == np.arange(len(witness))).all():
        return data.weight
    pair = np.unique_inverse(data.item * len(witness) + witness[data.rater]).inverse_indices
    company = np.bincount(pair, data.weight)[pair]
    return data.weight / (
        company if anchors is None else np.where(anchors[data.item] < 0, company, 1)
    )


def find_witnesses(data: Ratings, anchors: Ints | None) -> Ints:
    """For each rater, the first of the raters who share their mistakes, or else the rater."""
    witness, counts = np.arange(len(data.raters)), data.rater_counts
    busy = np.flatnonzero(counts >= max(FEWEST, np.sort(counts)[-MOST_RATERS:][0]))[:MOST_RATERS]
    everywhere = _Pairs.of(data, busy, np.zeros(len(data.items), np.intp))
    links = alike = everywhere.fewer(1 - ALIKE) & (everywhere.expected >= FEWEST)
    if anchors is not None:
        anchored = _Pairs.of(data, busy, anchors)
        links = alike | _dependent_pairs(data, busy, anchors, anchored)
    group = connected_components(csr_array(links), directed=False)[1]
    sizes, apart = np.bincount(group), ~np.eye(len(busy), dtype=bool)
    # Of two groups that contradict each other, the smaller is the suspect.
    for size in np.unique(sizes[sizes > 1]):
        judges = apart.copy()
        for inside in (group == number for number in np.flatnonzero(sizes == size)):
            copying = everywhere.more_alike_than_right(inside, judges)
            if anchors is not None:
                rows = np.isin(data.rater, busy[inside]) & (anchors[data.item] >= 0)
                right = data.label[rows] == anchors[data.item[rows]]
                vouched = len(np.unique(data.item[rows])) >= FEWEST and right.mean() > 0.9
                copying = (copying and not vouched) or anchored.err_together(inside)
            if copying:
                witness[busy[inside]], apart[np.ix_(inside, inside)] = busy[inside][0], False
    return witness


def _dependent_pairs(data: Ratings, raters: Ints, anchors: Ints, pairs: _Pairs) -> Bools:
    """The pairs whom the anchors alone show to share their mistakes, by Bonferroni's rule."""
    level = SIGNIFICANCE / np.triu(pairs.expected > 1).sum().clip(1)
    links = pairs.fewer(1 - SHARED["anchors"])
    links[links] = gammaincc(pairs.observed[links] + 1, pairs.expected[links]) < level
    # An expert who sees only a colleague's positives agrees with them more, but is independent on
    # the items that they share.
    for pair in np.argwhere(np.triu(links)):
        both = pairs.panels[:, pair].sum(axis=1) > 1.5
        alone = _Pairs.of(data, raters[pair], np.where(both, anchors, -1))
        links[pair, pair[::-1]] = alone.fewer(1 - SHARED["anchors"])[0, 1]
    return links


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Each pair of raters on the items that both rated.

    Attributes
    ----------
    panels
        Item × rater: 1 where the rater rated the item.
    shared, observed, expected
        Rater × rater: how many items they share, on how many they disagree, and on how many they
        would if they were independent within each stratum of items.
    """

    panels: csr_array
    shared: Floats
    observed: Floats
    expected: Floats

    @classmethod
    def of(cls, data: Ratings, raters: Ints, stratum: Ints) -> _Pairs:
        """Items whose `stratum` is -1 are left out."""
        classes, column = len(data.labels), np.full(len(data.raters), -1)
        column[raters] = np.arange(len(raters))
        rows = (column[data.rater] >= 0) & (stratum[data.item] >= 0)
        item, rater, label = data.item[rows], column[data.rater[rows]], data.label[rows]
        shape = len(data.items), len(raters)
        panels = csr_array((data.weight[rows], (item, rater)), shape)
        said = csr_array(
            (data.weight[rows], (item * classes + label, rater)), (shape[0] * classes, shape[1])
        )
        shared, expected = np.zeros((2, len(raters), len(raters)))
        for number in np.unique(stratum[item]):
            own, members = stratum[item] == number, panels[stratum == number]
            cells = rater[own] * classes + label[own]
            used = np.bincount(cells, data.weight[rows][own], len(raters) * classes).reshape(
                -1, classes
            )
            used = ratio(used, used.sum(axis=1, keepdims=True))
            both = (members.T @ members).toarray()
            np.fill_diagonal(both, 0)
            shared += both
            expected += both * (1 - used @ used.T).clip(0)
        return cls(panels, shared, (shared - (said.T @ said).toarray()).clip(0), expected)

    def fewer(self, share: float) -> Bools:
        """The pairs that have under this share of the disagreements expected."""
        return self.observed < share * self.expected - 1e-9

    def pooled(self, weight: np.ndarray, items: Bools) -> tuple[float, float]:
        """The disagreements observed and expected of one typical pair on all these items."""
        shared, observed, expected = (
            float(np.vdot(weight, counts)) for counts in (self.shared, self.observed, self.expected)
        )
        scale = int(items.sum()) / shared if shared else 0
        return scale * observed, scale * expected

    def within_and_across(self, inside: Bools) -> list[tuple[float, float]]:
        """`pooled` for pairs in a group, and for a member with an outsider."""
        members, outsiders = self.panels @ inside, self.panels @ ~inside
        return [
            self.pooled(np.outer(inside, inside), members > 1.5),
            self.pooled(np.outer(inside, ~inside), members * outsiders > 0.5),
        ]

    def err_together(self, inside: Bools) -> bool:
        """Whether a group's errors depend on each other far more than on those of outsiders."""
        (observed, expected), (across, independent) = self.within_and_across(inside)
        if not independent:
            return False
        expected *= min(across / independent, 1)
        rare = gammaincc(observed + 1, expected) < SIGNIFICANCE
        return bool(rare and observed < (1 - SHARED["anchors"]) * expected)

    def more_alike_than_right(self, inside: Bools, judges: Bools) -> bool:
        """Whether a group agrees far more than the most skill that outsiders allow it explains.

        `judges` marks the pairs that are separate witnesses. Each kappa is moved by two standard
        errors in the group's favour.
        """
        (observed, expected), across = self.within_and_across(inside)
        met = self.shared[inside].sum(axis=0) * ~inside
        among = self.pooled(np.outer(met, met) * judges, self.panels @ (met > 0) > 1.5)
        if min(expected, across[1], among[1]) < FEWEST:
            return False
        with_outsiders = abs(1 - across[0] / across[1]) + np.sqrt(2 / across[1])
        between_outsiders = 1 - among[0] / among[1] - np.sqrt(2 / among[1])
        if between_outsiders <= with_outsiders**2:
            return False
        errors = expected * (1 - with_outsiders**2 / between_outsiders)
        return bool(gammaincc(observed + 1, (1 - SHARED["outsiders"]) * errors) < 0.1)
