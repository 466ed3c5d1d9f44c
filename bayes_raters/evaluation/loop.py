"""The one cross-validation loop, behind the comparison, tuning and the studies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from inspect import signature
from textwrap import shorten
from typing import Any

import numpy as np

from bayes_raters.base.model import Model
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
    left_out: dict[str, str] | None = None,
) -> dict[str, list[T]]:
    """Fit every model on every fold, and return each model's answers to `ask`, fold by fold.

    A model with ``fit_folds`` is given all folds of whole items at once, to share work among them.
    Given `left_out`, a model that cannot run is entered there with its reason, and stops nothing.
    """
    data, lenient = blinded(data), left_out is not None
    sharing = [name for name, model in models.items() if hasattr(model, "fit_folds")]
    held_out = _held_out_items(data, splits) if sharing else None
    if held_out is None:
        sharing = []
    apart = [name for name in models if name not in sharing]
    jobs = [(n, lenient, _fit_one, models[n], data, split, ask) for n in apart for split in splits]
    results = iter(run_jobs(_attempt, jobs, n_jobs, "Cross-validating" if progress else None))
    answers = {name: [next(results) for _ in splits] for name in apart}
    for name in sharing:
        options = {"held_out": held_out, "n_jobs": n_jobs, "progress": progress}
        with one_blas_thread():
            found = _attempt(name, lenient, _fit_all, models[name], data, splits, ask, options)
        answers[name] = [found] if isinstance(found, _Refusal) else found
    for name in models:
        refusals = [answer for answer in answers[name] if isinstance(answer, _Refusal)]
        if refusals and left_out is not None:
            left_out[name] = refusals[0].reason
            del answers[name]
    return {name: answers[name] for name in models if name in answers}


def blinded(data: Ratings) -> Ratings:
    """The ratings without gold, and without the true parameters that a simulation carries."""
    parts = {field.name: getattr(data, field.name) for field in fields(Ratings)}
    parts["related"] = {name: blinded(other) for name, other in data.related.items()}
    parts["gold"] = parts["gold_scores"] = None
    return Ratings(**parts)


@dataclass(frozen=True)
class _Refusal:
    reason: str


def _attempt(name: str, lenient: bool, job: Callable[..., Any], model: Any, *rest: Any) -> Any:
    try:
        return job(model, *rest)
    except InputError as error:
        if not lenient:
            raise InputError(f"{name}, in a fold: {error}") from error
        return _Refusal(str(error))
    except Exception as error:
        # Other libraries refuse data with any kind of error. From our own models it is a bug.
        if not lenient or isinstance(model, Model):
            raise
        return _Refusal(f"{type(error).__name__}: {shorten(str(error), 300).rstrip('.')}.")


def _fit_one[T](model: Any, data: Ratings, split: Split, ask: Ask[T]) -> T:
    return ask(model, model.fit(keeping(data, split.visible)), data, split)


def _fit_all[T](
    model: Any, data: Ratings, splits: Sequence[Split], ask: Ask[T], options: dict[str, Any]
) -> list[T]:
    if "progress" not in signature(model.fit_folds).parameters:
        del options["progress"]
    fits = model.fit_folds(data, options.pop("held_out"), **options)
    return [ask(model, fit, data, split) for fit, split in zip(fits, splits, strict=True)]


def _held_out_items(data: Ratings, splits: Sequence[Split]) -> list[Ints] | None:
    """The items hidden by each fold, or None unless every fold hides just whole items."""
    held_out = [np.unique(data.item[~split.visible]) for split in splits]
    for items, split in zip(held_out, splits, strict=True):
        if not len(items) or np.isin(data.item[split.visible], items).any():
            return None
    return held_out
