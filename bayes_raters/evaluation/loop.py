"""The one cross-validation loop, behind the comparison, tuning and the studies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from inspect import signature
from typing import Any

import numpy as np

from bayes_raters.base.resources import one_blas_thread, run_jobs
from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.splits import Split, keeping

type Ask[T] = Callable[[Any, Any, Ratings, Split], T]
"""Given a model, its fit, all the ratings and the fold, whatever should be kept of the fit."""


def cross_validate[T](
    data: Ratings,
    models: Mapping[str, Any],
    splits: Sequence[Split],
    ask: Ask[T],
    n_jobs: int | None = None,
    progress: bool = False,
) -> dict[str, list[T]]:
    """Fit every model on every fold, and return each model's answers to `ask`, fold by fold.

    A model with ``fit_folds`` is given all folds of whole items at once, to share work among them.
    """
    data = blinded(data)
    sharing = [name for name, model in models.items() if hasattr(model, "fit_folds")]
    held_out = _held_out_items(data, splits) if sharing else None
    if held_out is None:
        sharing = []
    apart = [name for name in models if name not in sharing]
    jobs = [(name, models[name], data, split, ask) for name in apart for split in splits]
    results = iter(run_jobs(_fit_and_ask, jobs, n_jobs, "Cross-validating" if progress else None))
    answers = {name: [next(results) for _ in splits] for name in apart}
    for name in sharing:
        fit_folds = models[name].fit_folds
        shown = {"progress": progress} if "progress" in signature(fit_folds).parameters else {}
        with one_blas_thread():
            fits = fit_folds(data, held_out, n_jobs=n_jobs, **shown)
            answers[name] = [
                ask(models[name], fit, data, split) for fit, split in zip(fits, splits, strict=True)
            ]
    return {name: answers[name] for name in models}


def blinded(data: Ratings) -> Ratings:
    """The ratings without gold, and without the true parameters that a simulation carries."""
    parts = {field.name: getattr(data, field.name) for field in fields(Ratings)}
    parts["related"] = {name: blinded(other) for name, other in data.related.items()}
    parts["gold"] = None
    return Ratings(**parts)


def _fit_and_ask[T](name: str, model: Any, data: Ratings, split: Split, ask: Ask[T]) -> T:
    try:
        return ask(model, model.fit(keeping(data, split.visible)), data, split)
    except InputError as error:
        raise InputError(f"{name}, in a fold: {error}") from error


def _held_out_items(data: Ratings, splits: Sequence[Split]) -> list[Ints] | None:
    """The items hidden by each fold, or None unless every fold hides just whole items."""
    held_out = [np.unique(data.item[~split.visible]) for split in splits]
    for items, split in zip(held_out, splits, strict=True):
        if not len(items) or np.isin(data.item[split.visible], items).any():
            return None
    return held_out
