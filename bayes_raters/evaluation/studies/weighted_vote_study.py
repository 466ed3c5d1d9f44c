"""The study design of the weighted-vote paper, and what it left as future work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.per_question import per_question
from bayes_raters.base.scores import majority, ratio
from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.compare import compare
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.loop import cross_validate
from bayes_raters.evaluation.splits import Split, make_splits, prepared
from bayes_raters.evaluation.studies.study_result import Study, require_labels
from bayes_raters.evaluation.studies.tuned import Tuned
from bayes_raters.votes.majority import MajorityVote
from bayes_raters.votes.weighted import WeightedVote, WeightedVoteFit

THRESHOLDS = tuple(n / 100 for n in range(50, 100, 5))
BETA_FACTORS = (1.0, 0.0, 3.0)
DAMPINGS = (1.0, 2.0, 4.0, 10.0)
VOTES = ("unweighted", "weighted")


@per_question
def weighted_vote_study(
    data: Ratings,
    model: WeightedVote | None = None,
    *,
    thresholds: Sequence[float] = THRESHOLDS,
    folds: int = 5,
    tune: bool = True,
    random_seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> WeightedVoteStudy:
    """Set the weighted vote beside the unweighted one, over thresholds and on held-out ratings.

    Parameters
    ----------
    model
        The weighted vote to study. With a ``topic``, the same vote without one is scored too.
    tune
        Whether to choose β and λ by held-out consensus loss. The choice is made again inside
        each fold to score it.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate_weighted_vote(random_seed=0)
    >>> study = br.weighted_vote_study(data, thresholds=[0.5, 0.8], tune=False)
    >>> study.thresholds.index.tolist()
    [0.5, 0.8]
    """
    data, model = prepared(data, random_seed), WeightedVote() if model is None else model
    require_labels(data)
    data.require_rater_ids("The study")
    if not isinstance(model, WeightedVote):
        raise InputError("This study is of a weighted vote. Give br.WeightedVote(...) or nothing.")
    if not np.size(thresholds):
        raise InputError("There are no thresholds. Give shares from 0.5 to 1.")
    fit = model.fit(data)
    splits = make_splits(data, "rated_items", "majority", folds, random_seed)
    table = _over_thresholds(data, model, np.unique(thresholds).tolist(), splits, n_jobs, progress)

    models: dict[str, Any] = {"weighted-vote": model, "majority-vote": MajorityVote()}
    if model.topic is not None:
        models["weighted-vote without topics"] = replace(model, topic=None)
    tuned, tuning = model, None
    if tune and len(candidates := _candidates(model, fit)) > 1:
        search = models["weighted-vote tuned"] = Tuned(
            candidates, "rated_items", folds, random_seed
        )
        losses = search.losses(data, n_jobs, progress)
        tuned = candidates[int(majority(-losses))]
        rows = [
            {f"beta_{name}": beta for name, beta in (c.competence or {}).items()}
            | {"damping": c.damping, "consensus_loss": loss}
            for c, loss in zip(candidates, losses, strict=True)
        ]
        tuning = pd.DataFrame(rows).sort_values("consensus_loss", kind="stable", ignore_index=True)

    classes = replace(data, ordered=False)  # Votes are scored on the vote, even among grades.
    result = compare(
        classes, "rated_items", folds, random_seed, models, "majority", n_jobs, progress
    )
    return WeightedVoteStudy(fit, table, _changes(fit), result, result.on_gold, tuned, tuning)


@dataclass(frozen=True, eq=False, repr=False)
class WeightedVoteStudy(Study):
    """The result of `weighted_vote_study`.

    Attributes
    ----------
    fit
        The weighted vote on all ratings.
    thresholds
        The paper's Table I, with the loss and accuracy of the items that have a majority.
    changes
        The items whose majority the weights give, take away or change, at the model's threshold.
    comparison, on_gold
        The votes scored against held-out ratings, and against gold if there is any.
    tuned, tuning
        The vote with the best β and λ, and every candidate's loss; None with nothing to tune.
    """

    fit: WeightedVoteFit
    thresholds: pd.DataFrame
    changes: pd.DataFrame
    comparison: Comparison
    on_gold: Comparison | None
    tuned: WeightedVote
    tuning: pd.DataFrame | None

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that docs/studies.md describes, by name."""
        tables = {
            "thresholds": self.thresholds,
            "changes": self.changes,
            "comparison": self.comparison.table,
            "gold": self.on_gold.table if self.on_gold else None,
            "tuning": self.tuning,
            "raters": self.fit.raters(),
        }
        return {name: table for name, table in tables.items() if table is not None}

    def _sections(self) -> list[tuple[str, pd.DataFrame]]:
        shown = ["no_majority", "held_out_loss", *(["accuracy"] if self.on_gold else [])]
        table = self.thresholds[[f"{name}_{vote}" for name in shown for vote in VOTES]]
        table = table.set_axis(pd.MultiIndex.from_product([shown, VOTES]), axis=1)
        terms = ", ".join(self.fit.terms) or "nothing, so all weights are equal"
        result = self.comparison
        return [
            (f"Weighted by {terms}. Scores are of the items with a majority.", table),
            (" ".join([result.method, *result.findings]), result.summary()),
        ]


def _over_thresholds(
    data: Ratings,
    model: WeightedVote,
    thresholds: list[float],
    splits: list[Split],
    n_jobs: int | None,
    progress: bool,
) -> pd.DataFrame:
    # The weighted vote is refitted each time, as its raters' records depend on the threshold.
    models: dict[str, Any] = {}
    for t in thresholds:
        models[f"unweighted {t}"] = MajorityVote(threshold=t)
        models[f"weighted {t}"] = replace(model, threshold=t)
    cases, known = Cases.of_items(splits), _with_gold(data)
    held_out = cross_validate(data, models, splits, _winners, n_jobs, progress)
    rows = []
    for t in thresholds:
        winners = [models[f"{vote} {t}"].fit(data).winners for vote in VOTES]
        said = np.array([np.concatenate(held_out[f"{vote} {t}"])[cases.scored] for vote in VOTES])
        counts = [np.bincount(w[data.rated] + 1, minlength=len(data.labels) + 1) for w in winners]
        names = ["no_majority", *(f"label_{label}" for label in data.labels)]
        pairs = dict(zip(names, np.transpose(counts), strict=True))
        pairs["held_out_loss"] = 1 - _accuracy(said, cases.truth)
        pairs["held_out_decided"] = (said >= 0).mean(axis=1)
        if data.gold is not None and len(known) > 1:
            pairs["accuracy"] = _accuracy(np.array(winners)[:, known], data.gold[known])
        row = {f"{n}_{vote}": pair[i] for n, pair in pairs.items() for i, vote in enumerate(VOTES)}
        change = _change(*winners)
        rows.append(row | {kind: (change == kind).sum() for kind in ("gained", "lost", "changed")})
    return pd.DataFrame(rows, pd.Index(thresholds, name="threshold"))


def _winners(model: Any, fit: Any, data: Ratings, split: Split) -> Ints:
    return fit.winners[split.items]


def _accuracy(winners: Ints, truth: Ints) -> np.ndarray:
    """The share right among the items that have a majority; NaN if none has."""
    return ratio((winners == truth).sum(axis=-1), (winners >= 0).sum(axis=-1), np.nan)


def _with_gold(data: Ratings) -> Ints:
    return data.rated[:0] if data.gold is None else data.rated[data.gold[data.rated] >= 0]


def _change(before: Ints, after: Ints) -> np.ndarray:
    return np.select([before == after, before < 0, after < 0], ["", "gained", "lost"], "changed")


def _changes(fit: WeightedVoteFit) -> pd.DataFrame:
    data, plain = fit.data, MajorityVote(threshold=fit.model.threshold).fit(fit.data)
    columns = {"change": _change(plain.winners, fit.winners)[data.rated]}
    for vote, each in zip(VOTES, (plain, fit), strict=True):
        columns[vote] = each.majority().array
        columns[f"share_{vote}"] = each.consensus_proba().to_numpy().max(axis=1)
    table = pd.DataFrame(columns, data.items[data.rated])
    return table[table["change"] != ""]


def _candidates(model: WeightedVote, fit: WeightedVoteFit) -> list[WeightedVote]:
    """The model itself first, then its other values of β and λ that can change a weight."""
    betas = fit.state["betas"]
    given = np.array(list(betas.values()), float)
    if len(betas) <= 3:
        factors = np.array(list(product(BETA_FACTORS, repeat=len(betas))))
    else:  # The full grid would be too large: change one β at a time, or drop them all.
        singly = [1 + (factor - 1) * np.eye(len(betas)) for factor in BETA_FACTORS]
        factors = np.vstack([*singly, np.zeros(len(betas))])
    # Competence is divided by its mean, so only the ratios between the βs matter.
    distinct: dict[bytes, list[float]] = {}
    for values in factors * given:
        distinct.setdefault(ratio(values, values.sum()).round(9).tobytes(), values.tolist())
    dampings = dict.fromkeys([model.damping, *(DAMPINGS if fit.state["timed"] else ())])
    return [
        replace(model, competence=dict(zip(betas, values, strict=True)), damping=damping)
        for values, damping in product(distinct.values(), dampings)
    ]
