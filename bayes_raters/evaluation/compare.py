"""Compare models on the same held-out data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_raters.base.fit import INTERVAL, tails
from bayes_raters.base.per_question import per_question
from bayes_raters.common.errors import InputError, option
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.loop import cross_validate
from bayes_raters.evaluation.predictions import (
    Answer,
    both_answers,
    item_answer,
    item_scores,
    rated_answers,
    rating_scores,
)
from bayes_raters.evaluation.rater_loss import HeldOutRatings, stacked
from bayes_raters.evaluation.rivals.baselines import Baseline
from bayes_raters.evaluation.rivals.entrants import Models, named_models
from bayes_raters.evaluation.score_comparison import ScoreComparison
from bayes_raters.evaluation.splits import (
    Split,
    choose_task,
    gold_evidence,
    has_gold,
    make_splits,
    prepared,
)

MOST_WORK = 30_000
"""On classes without features, MRCL is a default while ratings × (labels − 1)² is within this."""


@per_question
def compare(
    data: Ratings,
    task: str | None = None,
    folds: int | None = 5,
    random_seed: int | None = 0,
    models: Models | None = None,
    target: str = "majority",
    n_jobs: int | None = None,
    progress: bool = False,
    prob: float = INTERVAL,
) -> Comparison:
    """Score models on shared folds, with paired intervals.

    Parameters
    ----------
    task
        ``"new_items"`` holds out whole items or groups, and is the default where there are
        features. ``"rated_items"`` holds out some of each item's ratings.
    folds
        For new items, None or a number above that of the groups leaves one group out at a time.
    models
        Models by name, or a list of them: ours, their names and spec files, crowd-kit's
        aggregators or their names, and scikit-learn's classifiers. A model of your own needs
        ``fit(data)``, returning something with ``consensus_proba()`` and, if it uses features,
        ``predict_proba(items)``. For continuous ratings, it needs ``consensus()`` and
        ``predict(items)``, and scikit-learn's regressors join. The commonest label, or the overall
        mean, is always added. A model that cannot run is left out, with its reason.
    target
        The held-out ``"majority"``, ``"gold"``, or each of the new items' ``"ratings"``.
        If the data has gold, the models are scored on that as well. For ordered labels the median
        stands for the majority. For continuous ratings it is the mean of a new item's ratings, or
        each held-out rating of a rated one.
    n_jobs
        Processes to use, as in joblib. The numbers do not depend on it.
    prob
        The probability inside the intervals. The verdict does not depend on it.

    Examples
    --------
    >>> import bayes_raters as br
    >>> result = br.compare(br.simulate_weighted_vote(random_seed=0), target="gold")
    >>> result.table.columns[0], result.table.index[-1]
    ('consensus_loss', 'commonest label')
    """
    tails(prob)
    data = prepared(data, random_seed)
    task = choose_task(data, task, target)
    left_out: dict[str, str] = {}
    if models is None:
        models, left_out = default_models(data, task, target)
    named, median = named_models(models, scores=data.continuous), data.graded
    kind = ScoreComparison if data.continuous else Comparison
    splits = make_splits(data, task, target, folds, random_seed)

    def run(folds: Sequence[Split], ask: Any) -> dict[str, list[Any]]:
        running = {name: model for name, model in named.items() if name not in left_out}
        found = cross_validate(data, running, folds, ask, n_jobs, progress, left_out)
        if left_out and set(found) <= {kind.floor}:
            reasons = " ".join(f"{name}: {reason}" for name, reason in left_out.items())
            raise InputError(f"No model could run. {reasons}")
        return found

    def scored(target: str, cases: Cases, answers: Mapping[str, list[Any]]) -> Comparison:
        joined = {n: cases.join(each) for n, each in answers.items() if n not in left_out}
        return kind(data, task, target, cases, joined, named, left_out, median=median, prob=prob)

    rated = task == "rated_items" and target == "majority"
    by_rating = target == "ratings" or (rated and data.continuous)
    cases = Cases.of_ratings(data, splits) if by_rating else Cases.of_items(splits, median=median)
    of_items: Any = item_scores if data.continuous else item_answer
    if rated or by_rating:
        of_both = both_answers if by_rating else rated_answers
        both = run(splits, rating_scores if data.continuous else of_both)
        items, ratings = (
            {n: [a[part] for a in each] for n, each in both.items()} for part in (0, 1)
        )
    else:
        items = run(splits, of_items)

    on_gold = None
    if target != "gold" and has_gold(data)[data.rated].sum() > 1:
        if rated:
            known = make_splits(data, task, "gold", folds, random_seed)
        else:
            known = [replace(s, evidence=gold_evidence(data, s.items)) for s in splits]
        on_gold = scored("gold", Cases.of_items(known), run(known, of_items) if rated else items)

    result = replace(scored(target, cases, ratings if by_rating else items), on_gold=on_gold)
    if by_rating or not rated:
        return result
    return replace(result, ratings=_held_out(data, splits, items, ratings))


def _held_out(
    data: Ratings,
    splits: Sequence[Split],
    items: Mapping[str, list[Answer]],
    plug_in: Mapping[str, list[Any]],
) -> HeldOutRatings:
    """The held-out ratings of all folds, with what each model expected of them."""
    ratings = data.take(np.concatenate([split.rows for split in splits]))
    places = [np.searchsorted(split.items, data.item[split.rows]) for split in splits]
    said = {
        name: stacked(ratings, np.vstack([a.proba[at] for a, at in zip(each, places, strict=True)]))
        for name, each in items.items()
    }
    own = {name: np.concatenate(each) for name, each in plug_in.items()}
    return HeldOutRatings(ratings.item, ratings.weight, said, own)


def default_models(data: Ratings, task: str, target: str) -> tuple[list[Any], dict[str, str]]:
    """The models that suit the data, and the reason for any that is too slow to be a default."""
    features = data.item_table.has_features
    if data.continuous:
        # On new items the mean would be carried over by the ridge, and so be the same model.
        rivals = ["mean"] * (task == "rated_items") + ["median"] + ["ridge"] * features
        return ["mrcl" if data.has_rater_ids else "ensemble", *rivals], {}
    if target == "ratings":
        return ["mrcl", Baseline(labels="pooled"), Baseline(labels="per-rater")], {}
    votes = ["majority-vote", *["median-vote"] * data.graded]
    if not data.has_rater_ids:
        return ["ensemble", *votes], {}
    others = ["ensemble", "dawid-skene", "weighted-vote", *votes]
    if features or data.graded or len(data) * (len(data.labels) - 1) ** 2 <= MOST_WORK:
        return ["mrcl", *others], {}
    reason = (
        f"With {len(data):,} ratings of {len(data.labels)} classes it would take longer than all "
        f"the others together. To compare it, name it in {option('models')}."
    )
    return others, {"mrcl": reason}
