"""The posterior in which each kind of rater has its own mean skill and response bias.

Pooling every rater towards one mean would pull a difference between kinds towards 0, by more than
its interval allows for.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.dawid_skene.density import MEAN_SKILL, Layout
from bayes_raters.dawid_skene.posterior import Posterior


@dataclass(frozen=True, eq=False)
class ByKind(Posterior):
    """A posterior with further means after its other hyperparameters.

    Attributes
    ----------
    pooled
        The posterior without them.
    source
        For each value, the place among that one's values of the value whose prior it has.
    """

    pooled: Posterior
    source: Ints

    @classmethod
    def split(cls, pooled: Posterior, kind: Ints) -> ByKind:
        """`kind` numbers each rater's kind. The largest, and -1, keep the typical rater's means."""
        at, prior, end = pooled.at, pooled.prior, pooled.at.hyper.stop
        means, sizes = np.r_[MEAN_SKILL, at.mean_lean], np.bincount(kind[kind >= 0])
        others = np.flatnonzero((sizes > 0) & (np.arange(len(sizes)) != sizes.argmax()))
        source = np.r_[:end, np.tile(means, len(others)), end : len(pooled.free)]
        parent, added = prior.parent.copy(), len(means) * len(others)
        # Each rater's skill is followed by their leans, so this is a view: mean × rater.
        of_raters = parent[at.skill.start - end :].reshape(len(means), -1)
        for number, own in enumerate(others):
            first = end + number * len(means)
            of_raters[:, np.flatnonzero(kind == own)] = first + np.arange(len(means))[:, None]
        moved = (slice(s.start + added, s.stop + added) if s.start >= end else s for s in at)
        hyper = source[: end + added]
        wider = replace(
            pooled,
            prior=prior._replace(kernels=prior.kernels[:, hyper].copy(), parent=parent),
            at=Layout._make(moved)._replace(hyper=slice(0, end + added)),
            free=pooled.free[source],
            fixed=pooled.fixed[hyper],
        )
        return cls(**vars(wider), pooled=pooled, source=source)

    def guess(self, proba: Floats) -> Floats:
        """Every kind starts at the common means."""
        return self.pooled.guess(proba)[self.source]
