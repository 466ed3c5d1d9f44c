"""Whatever takes `Ratings` also takes `Questions`, and answers for each."""

import warnings
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from os import PathLike
from typing import Any, cast

import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.labels import locate
from bayes_raters.data.questions import ByQuestion, Questions, stacked

# The arguments that hold labels, and so are about one question. The first two may be left out.
_OPTIONAL, _NEEDED = ("anchors", "prior"), ("data", "ratings", "idata")


class Answers[T](ByQuestion[T]):
    """A result for each question, which also has their attributes and methods, joined.

    Tables are joined under a first index level ``question``, and single values form a Series.
    """

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = each(self, lambda _, part: getattr(part, name))
        if not all(map(callable, found.values())):
            return joined(found)

        @wraps(next(iter(found.values())))
        def ask(*args: Any, **kwargs: Any) -> Any:
            return joined(_called(found, args, kwargs))

        return ask

    def __dir__(self) -> list[str]:
        shared = set.intersection(*(set(dir(part)) for part in self.values()))
        return [*super().__dir__(), *(name for name in shared if not name.startswith("_"))]


class Fits[T](Answers[T]):
    """The `Fit` of each question. ``fits["clarity"]`` is one, and ``fits.consensus()`` asks all.

    Examples
    --------
    >>> import bayes_raters as br
    >>> table = pd.DataFrame({"item": "a", "rater": ["ann", "bob"], "label": ["spam;rude", "spam"]})
    >>> tags = br.Ratings.from_long(table, label_type="set")
    >>> br.MajorityVote().fit(tags).consensus().to_dict()
    {('rude', 'a'): False, ('spam', 'a'): True}
    """

    @property
    def model(self) -> Any:
        """The model, which is the same for every question."""
        return cast(Any, next(iter(self.values()))).model

    @property
    def data(self) -> Questions[Any]:
        """The ratings of each question."""
        return Questions({name: cast(Any, fit).data for name, fit in self.items()})

    def summary(self) -> str:
        """Each question's summary."""
        return repr(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one NetCDF file with a group for each question, which `load` opens."""
        from bayes_raters.base.saving.bundles import write_bundle

        write_bundle(self, path)


def per_question[F: Callable[..., Any]](function: F) -> F:
    """Let a function or method that takes `Ratings` take `Questions` in their place."""

    @wraps(function)
    def answer(*args: Any, **kwargs: Any) -> Any:
        data = next((a for a in (*args, *kwargs.values()) if isinstance(a, ByQuestion)), None)
        if data is None:
            return function(*args, **kwargs)
        if isinstance(anchors := kwargs.get("anchors"), str) and anchors == "gold":
            # Gold is often known for only some of the questions.
            known = [name for name, own in data.items() if getattr(own, "gold", None) is not None]
            kwargs["anchors"] = dict.fromkeys(known or data, "gold")
        return joined(_called(dict.fromkeys(data, function), args, kwargs))

    return cast(F, answer)


def each[T, U](parts: Mapping[Any, T], work: Callable[[Any, T], U]) -> dict[Any, U]:
    """The work's result for each question's name and part. Errors and warnings say which."""
    results = {}
    for name, part in parts.items():
        try:
            with warnings.catch_warnings(record=True) as caught:
                results[name] = work(name, part)
        except InputError as error:
            raise InputError(f"Question {name!r}: {error}") from error
        for warning in caught:
            warnings.warn(f"Question {name!r}: {warning.message}", warning.category, stacklevel=3)
    return results


def joined(results: Mapping[Any, Any]) -> Any:
    """The questions' results as one."""
    parts = list(results.values())
    if any(all(isinstance(p, kind) for p in parts) for kind in (pd.DataFrame, pd.Series)):
        return stacked(results)
    if all(part is None for part in parts):
        return None
    if all(map(pd.api.types.is_scalar, parts)):
        return pd.Series(parts, pd.Index(list(results), name="question"))
    if all(type(part) is dict for part in parts):
        keys = dict.fromkeys(key for part in parts for key in part)
        return {k: joined({n: p[k] for n, p in results.items() if k in p}) for k in keys}
    if all(hasattr(part, "rater_table") for part in parts):
        return Questions(results)
    return (Fits if all(hasattr(part, "save") for part in parts) else Answers)(results)


def _called(
    functions: Mapping[Any, Callable[..., Any]], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[Any, Any]:
    """Call each question's function with its own part of each argument."""
    parameters = signature(next(iter(functions.values()))).parameters.values()
    names = [p.name for p in parameters if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    named = zip(names + [""] * len(args), args, strict=False)
    placed = [_parts(name, value, functions) for name, value in named]
    keyed = {name: _parts(name, value, functions) for name, value in kwargs.items()}
    return each(
        functions,
        lambda q, own: own(*(p[q] for p in placed), **{name: p[q] for name, p in keyed.items()}),
    )


def _parts(name: str, value: Any, questions: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Each question's part of an argument. A setting is the same for all."""
    about_one = name in (*_OPTIONAL, *_NEEDED) and not isinstance(value, str | None)
    if not about_one and not isinstance(value, ByQuestion):
        return dict.fromkeys(questions, value)
    parts = _by_question(name, value)
    places = locate(*(pd.Index(list(side), dtype=object) for side in (parts, questions)))
    if unknown := [other for other, place in zip(parts, places, strict=True) if place < 0]:
        raise InputError(
            f"The argument {name!r} has the question {listing(unknown)}, which is none of "
            f"{listing(questions, 12)}. Correct it or leave it out."
        )
    found = dict(zip(places.tolist(), parts.values(), strict=True))
    lacking = [question for place, question in enumerate(questions) if place not in found]
    if lacking and name not in _OPTIONAL:
        raise InputError(
            f"The argument {name!r} lacks the question {listing(lacking)}. Add it or, if it is a "
            f"tag that no one chose, list every tag in {option('order')}."
        )
    return {question: found.get(place) for place, question in enumerate(questions)}


def _by_question(name: str, value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping) and not any(map(_is_label, value.values())):
        return value
    if isinstance(value, pd.DataFrame) and "question" in value.columns:
        return {q: rows.drop(columns="question") for q, rows in value.groupby("question")}
    if isinstance(value, pd.DataFrame | pd.Series) and "question" in value.index.names[:-1]:
        parts = {q: rows.droplevel("question") for q, rows in value.groupby(level="question")}
        # Joining gave each question the others' labels, as empty columns.
        return {q: p.dropna(axis=1, how="all") if p.ndim > 1 else p for q, p in parts.items()}
    raise InputError(
        f"The argument {name!r} does not say which question it is about. Give a mapping from "
        "each question to its own, or a table with a column 'question'."
    )


def _is_label(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and not (value is None or str(value) == "gold")
