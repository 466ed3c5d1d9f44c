"""Schools: groups of raters who agree with each other more than the model explains.

A pair's *excess* is the covariance of their answers on the items that they share, in standard
deviations from that of studies simulated from the fit. There, raters differ in skill and bias and
find the same items hard, but none has a special tie to another. The leading eigenvalues of the
excess are held against the simulated ones, as in Horn's (1965) parallel analysis. Raters are
clustered along those that stand out, by Ward's method.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.inputs.patterns import normalise
from bayes_raters.dawid_skene.inputs.witnesses import FEWEST, SIGNIFICANCE

STUDIES = 199
MOST_RATERS = 200
"""Only this many of the busiest raters are placed, since each is compared with every other."""
STRONG = 0.7
"""The mean silhouette above which Kaufman and Rousseeuw (1990) call a structure strong."""


def find_schools(data: Ratings, simulated: Iterable[Ints]) -> pd.DataFrame:
    """The table of `DawidSkeneFit.schools`, given the labels of `STUDIES` simulated studies."""
    shared = np.bincount(data.item, data.weight)[data.item] > 1.5
    counts = np.bincount(data.rater, data.weight * shared, len(data.raters)).round()
    busy = np.sort(np.argsort(-counts, kind="stable")[:MOST_RATERS])
    if len(busy := busy[counts[busy] >= FEWEST]) < 4:
        raise InputError(
            f"Schools need at least 4 raters who each share {FEWEST} items with others, and there "
            f"are {len(busy)}. Give more raters the same items."
        )
    rows = np.isin(data.rater, busy) & shared
    pairs = _Pairs(data.take(rows), busy)
    null = np.array([pairs.covariance(labels[rows]) for labels in simulated])
    studies = np.concatenate([[pairs.covariance(data.label[rows])], null])
    excess = _centred(ratio(studies - null.mean(axis=0), null.std(axis=0).round(9)), null.any(0))
    sizes, (values, axes) = np.linalg.eigvalsh(excess)[:, -1], np.linalg.eigh(excess[0])
    p_values = (1 + (sizes[1:, None] >= values).sum(axis=0)) / len(sizes)
    clear = p_values <= SIGNIFICANCE
    school, silhouette = _cluster(axes[:, clear] * np.sqrt(values[clear].clip(0)))
    if not silhouette > STRONG:
        school = 0 * school

    same, agreed, met = school[:, None] == school, *pairs.agreement(data.label[rows])
    table = {"school": pd.array(pd.factorize(school)[0] + 1, "Int64")}
    for name, others in {"agreement_within": same, "agreement_between": ~same}.items():
        table[name] = ratio((agreed * others).sum(axis=1), (met * others).sum(axis=1), np.nan)
    found = pd.DataFrame(table, data.raters[busy]).reindex(data.raters)
    return found.assign(p_value=p_values[-1], silhouette=silhouette)


class _Pairs:
    """Sums over the items that each two of some raters share."""

    def __init__(self, data: Ratings, raters: Ints) -> None:
        self.data, self.size, self.rater = data, len(raters), np.searchsorted(raters, data.rater)
        shape = len(data.items), self.size
        self.panels = csr_array((data.weight, (data.item, self.rater)), shape)
        self.met = (self.panels.T @ self.panels).toarray() * (1 - np.eye(self.size))

    def agreement(self, label: Ints) -> tuple[Floats, Floats]:
        """Rater × rater: on how many items they agree, and how many they share."""
        data, classes = self.data, len(self.data.labels)
        cells = pd.factorize(data.item * classes + label)[0]
        said = csr_array((data.weight, (cells, self.rater)), (len(label), self.size))
        return (said.T @ said).toarray() * (self.met > 0), self.met

    def covariance(self, label: Ints) -> Floats:
        """Rater × rater: agreement beyond that of the two raters' own shares of the labels."""
        classes = len(self.data.labels)
        used = np.bincount(self.rater * classes + label, self.data.weight, self.size * classes)
        shares = normalise(used.reshape(-1, classes).T)
        return self.agreement(label)[0] - self.met * (shares.T @ shares)


def _centred(excess: Floats, linked: np.ndarray) -> Floats:
    """Each study's excess without each rater's own level, which skill could explain."""
    levels = excess.sum(axis=2) @ np.linalg.pinv(np.diag(linked.sum(axis=1)) + linked)
    return (excess - levels[:, :, None] - levels[:, None]) * linked


def _cluster(points: Floats) -> tuple[Ints, float]:
    """The split with the best mean silhouette, into groups of at least two."""
    best = np.zeros(len(points), np.intp), np.nan
    if points.size:
        distance = squareform(pdist(points))
        for school in cut_tree(linkage(points, "ward"), range(2, points.shape[1] + 2)).T:
            members = np.eye(school.max() + 1, dtype=bool)[school]
            if members.sum(axis=0).min() > 1:
                mean = distance @ members / (members.sum(axis=0) - members)
                own, other = mean[members], np.where(members, np.inf, mean).min(axis=1)
                silhouette = ratio(other - own, np.maximum(own, other)).mean()
                best = best if best[1] >= silhouette else (school, silhouette)
    return best
