"""From whatever a user lists as models to named objects that can be fitted to ratings."""

from collections import Counter
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_raters.base.model import Model
from bayes_raters.catalogue import MODELS, read_model
from bayes_raters.common.errors import InputError
from bayes_raters.evaluation.rivals.averages import OVERALL, SIMPLE, OverallMean, Regressor
from bayes_raters.evaluation.rivals.baselines import COMMONEST, Baseline, CommonestLabel
from bayes_raters.evaluation.rivals.crowd_kit import Aggregator, by_name
from bayes_raters.evaluation.rivals.learners import is_estimator

type Models = Mapping[str, Any] | Iterable[Any]


def named_models(
    models: Models,
    added: Mapping[str, Any] | None = None,
    *,
    scores: bool = False,
    median: bool = True,
) -> dict[str, Any]:
    """Models by name, with names and specs read, then those `added` and the one to beat.

    That is the commonest label, of medians or majorities, or for `scores` the overall mean.
    """
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        alone = isinstance(models, str) or hasattr(models, "fit")
        listed = list(models) if isinstance(models, Iterable) and not alone else [models]
        uses = Counter(map(_name, listed))
        pairs = [(_name(m) if uses[_name(m)] == 1 else _with_settings(m), m) for m in listed]
    named = {}
    for name, given in [*pairs, *(added or {}).items()]:
        if name in named:
            raise InputError(f"Two models are called {name!r}. Name them: models={{name: model}}.")
        named[name] = _entrant(name, given, scores, median)
    if scores:
        named.setdefault(OVERALL, OverallMean())
    else:
        named.setdefault(COMMONEST, CommonestLabel(median))
    return named


def _entrant(name: str, model: Any, scores: bool, median: bool) -> Any:
    if isinstance(model, str) and model in SIMPLE:
        return SIMPLE[model]
    if isinstance(model, str | PathLike):
        ours = model in MODELS or Path(model).suffix.lower() == ".toml"
        model = read_model(model) if ours else by_name(str(model))
    if not isinstance(model, type):
        if is_estimator(model):
            return Regressor(model) if scores else Baseline(model, median=median)
        if Aggregator.accepts(model):
            return Aggregator(model)
        if callable(getattr(model, "fit", None)):
            return model
    raise InputError(f"{name!r} is not a model. Give one such as br.DawidSkene().")


def _name(model: Any) -> str:
    if isinstance(model, str | PathLike):
        return str(model)
    return str(getattr(model, "name", type(model).__name__))


def _with_settings(model: Any) -> str:
    """A name that tells two models of one kind apart."""
    if isinstance(model, Model):
        return model.call()
    return " ".join(repr(model).split()) if is_estimator(model) else _name(model)
