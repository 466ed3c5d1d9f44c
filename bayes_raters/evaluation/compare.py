"""Compare models on the same held-out data."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from bayes_raters.base.panels import one_sided
from bayes_raters.catalogue import read_model
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.comparison import COMMONEST, Comparison
from bayes_raters.evaluation.loop import cross_validate
from bayes_raters.evaluation.predictions import item_answer, rating_answer
from bayes_raters.evaluation.rivals.baselines import Baseline, CommonestLabel
from bayes_raters.evaluation.splits import choose_task, make_splits, prepared

type Models = Mapping[str, Any] | Iterable[Any]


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
        Models by name, or a list of models, catalogue names and spec files. A model of your own
        needs ``fit(data)``, returning something with ``consensus_proba()`` and, if it uses
        features, ``predict_proba(items)``. The commonest label is always added.
    target
        The held-out ``"majority"``, ``"gold"``, or each of the new items' ``"ratings"``.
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
    by_rating = target == "ratings"
    cases = Cases.of_ratings(data, splits) if by_rating else Cases.of_items(splits)
    ask = rating_answer if by_rating else item_answer
    answers = cross_validate(data, named, splits, ask, n_jobs, progress)
    return Comparison(data, task, target, cases, {n: cases.join(a) for n, a in answers.items()})


def default_models(data: Ratings, target: str) -> Models:
    """The package's models that the data allows, or for single ratings MRCL and its rivals."""
    if target == "ratings":
        return ["mrcl", Baseline(labels="pooled"), Baseline(labels="per-rater")]
    can_regress = data.item_table.has_features and data.has_rater_ids
    return ["mrcl", *aggregators(data)] if can_regress else aggregators(data)


def aggregators(data: Ratings) -> list[str]:
    """The models that need no features. The ensemble stands in where Dawid-Skene cannot run."""
    if not data.has_rater_ids:
        return ["ensemble", "majority-vote"]
    return ["ensemble" if len(one_sided(data)) else "dawid-skene", "weighted-vote", "majority-vote"]


def named_models(models: Models, added: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Models by name, with names and specs read, then those `added` and the commonest label."""
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        pairs = [(_name(model), model) for model in (models if several else [models])]
    pairs += (added or {}).items()
    named = {}
    for name, given in pairs:
        model = read_model(given) if isinstance(given, str | PathLike) else given
        if isinstance(model, type) or not callable(getattr(model, "fit", None)):
            raise InputError(f"{name!r} is not a model. Give one such as br.DawidSkene().")
        if name in named:
            raise InputError(f"Two models are called {name!r}. Name them: models={{name: model}}.")
        named[name] = model
    named.setdefault(COMMONEST, CommonestLabel())
    return named


def _name(model: Any) -> str:
    if isinstance(model, str | PathLike):
        return str(model)
    return str(getattr(model, "name", type(model).__name__))
