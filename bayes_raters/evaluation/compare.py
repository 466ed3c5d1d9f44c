"""Compare models on the same held-out data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_raters.base.per_question import per_question
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.loop import cross_validate
from bayes_raters.evaluation.predictions import Answer, both_answers, item_answer, rated_answers
from bayes_raters.evaluation.rater_loss import HeldOutRatings, stacked
from bayes_raters.evaluation.rivals.baselines import COMMONEST, Baseline
from bayes_raters.evaluation.rivals.entrants import Models, named_models
from bayes_raters.evaluation.splits import Split, choose_task, gold_counts, make_splits, prepared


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
        ``predict_proba(items)``. The commonest label is always added. A model that cannot run is
        left out, with its reason.
    target
        The held-out ``"majority"``, ``"gold"``, or each of the new items' ``"ratings"``.
        If the data has gold, the models are scored on that as well.
    n_jobs
        Processes to use, as in joblib. The numbers do not depend on it.

    Examples
    --------
    >>> import bayes_raters as br
    >>> result = br.compare(br.simulate_weighted_vote(random_seed=0), target="gold")
    >>> result.table.columns[0], result.table.index[-1]
    ('consensus_loss', 'commonest label')
    """
    data = prepared(data, random_seed)
    task = choose_task(data, task, target)
    named = named_models(default_models(data, target) if models is None else models)
    splits = make_splits(data, task, target, folds, random_seed)
    left_out: dict[str, str] = {}

    def run(folds: Sequence[Split], ask: Any) -> dict[str, list[Any]]:
        running = {name: model for name, model in named.items() if name not in left_out}
        found = cross_validate(data, running, folds, ask, n_jobs, progress, left_out)
        if left_out and set(found) <= {COMMONEST}:
            reasons = " ".join(f"{name}: {reason}" for name, reason in left_out.items())
            raise InputError(f"No model could run. {reasons}")
        return found

    def scored(target: str, cases: Cases, answers: Mapping[str, list[Answer]]) -> Comparison:
        joined = {n: cases.join(each) for n, each in answers.items() if n not in left_out}
        return Comparison(data, task, target, cases, joined, named, left_out)

    rated, by_rating = task == "rated_items" and target == "majority", target == "ratings"
    cases = Cases.of_ratings(data, splits) if by_rating else Cases.of_items(splits)
    if rated or by_rating:
        both = run(splits, rated_answers if rated else both_answers)
        items, ratings = (
            {n: [a[part] for a in each] for n, each in both.items()} for part in (0, 1)
        )
    else:
        items = run(splits, item_answer)

    on_gold = None
    if target != "gold" and data.gold is not None and np.sum(data.gold[data.rated] >= 0) > 1:
        if rated:
            known = make_splits(data, task, "gold", folds, random_seed)
        else:
            known = [replace(s, evidence=gold_counts(data, data.gold[s.items])) for s in splits]
        on_gold = scored("gold", Cases.of_items(known), run(known, item_answer) if rated else items)

    result = replace(scored(target, cases, ratings if by_rating else items), on_gold=on_gold)
    return replace(result, ratings=_held_out(data, splits, items, ratings)) if rated else result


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


def default_models(data: Ratings, target: str) -> list[Any]:
    """The package's models that suit the data, or for single ratings MRCL and its rivals."""
    if target == "ratings":
        return ["mrcl", Baseline(labels="pooled"), Baseline(labels="per-rater")]
    if not data.has_rater_ids:
        return ["ensemble", "majority-vote"]
    regression = ["mrcl"] if data.item_table.has_features else []
    return [*regression, "ensemble", "dawid-skene", "weighted-vote", "majority-vote"]
