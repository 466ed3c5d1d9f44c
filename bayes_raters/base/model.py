"""A model is immutable settings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from html import escape
from inspect import isfunction
from math import inf
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from bayes_raters.base.per_question import per_question
from bayes_raters.common.errors import InputError
from bayes_raters.common.printing import printable
from bayes_raters.data.ratings import Ratings


@dataclass(frozen=True, repr=False, kw_only=True)
class Model(ABC):
    """Settings that `fit` turns into a `Fit`. Every field is a plain JSON or TOML value."""

    name: ClassVar[str]
    """The model's name on the command line, in specs and in saved files."""

    uses_features: ClassVar[bool] = False
    """Whether its fits have ``predict_proba(items)``."""

    def __init_subclass__(cls, **options: Any) -> None:
        """Let every method that takes the ratings take `Questions` too."""
        super().__init_subclass__(**options)
        for name in ("fit", "sample", "to_pymc", "prior_predictive", "from_idata"):
            if isfunction(method := vars(cls).get(name)):
                setattr(cls, name, per_question(method))

    @abstractmethod
    def fit(self, data: Ratings) -> Any:
        """Learn from the ratings, and give a `Fit`."""

    @classmethod
    @abstractmethod
    def fit_type(cls) -> type[Any]:
        """The class that a saved fit of this model is opened as."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The model's equations and priors, a line each."""

    def _require(self, setting: str, choices: Sequence[object]) -> None:
        """Refuse a setting that is none of its choices."""
        require_choice(setting, getattr(self, setting), choices)

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def call(self) -> str:
        """The constructor call that gives this model, without the defaults."""
        defaults = type(self)().settings()
        changed = [f"{k}={v!r}" for k, v in self.settings().items() if v != defaults[k]]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __repr__(self) -> str:
        return printable("\n    ".join([self.call(), *self.describe()]))

    def _repr_html_(self) -> str:
        return as_html(repr(self))


def require_ratings(data: object) -> None:
    """Refuse a table that has not been read as ratings, and ratings of which none are left."""
    if not isinstance(data, Ratings):
        raise InputError(
            f"The data is a {type(data).__name__}, not Ratings. "
            "Make them with read_ratings, Ratings.from_long or Ratings.from_wide."
        )
    if not len(data):
        raise InputError("There are no ratings. Keep at least one.")


def require_learnable(data: Ratings, classes_for: str | None = "This model") -> None:
    """Refuse what no model can learn from and, unless `classes_for` is None, continuous scores."""
    require_ratings(data)
    if classes_for:
        data.require_classes(classes_for)
    data.require_disagreement()


def require_choice(name: str, value: Any, choices: Sequence[object]) -> None:
    """Refuse an argument that is none of its choices."""
    if value not in choices:
        named = ", ".join(repr(choice) for choice in choices if choice is not None)
        raise InputError(f"{name} is {value!r}: choose from {named}.")


def is_number(value: Any, least: float = -inf, most: float = inf) -> bool:
    """Whether a setting is a finite number within these bounds. A boolean is not one."""
    real = isinstance(value, Real) and not isinstance(value, bool)
    return real and abs(value) < inf and bool(least <= value <= most)


def require_count(name: str, value: Any, least: int = 1) -> int:
    """The value of an argument that must be a whole number of at least `least`."""
    if not (isinstance(value, Integral) and is_number(value, least)):
        raise InputError(f"{name} is {value!r}: give a whole number of at least {least}.")
    return int(value)


def narrow_seed(seed: int | None, kind: type[np.uint32 | np.uint64]) -> int | None:
    """A seed for a library that takes only this kind. A longer one, as NumPy advises, is hashed."""
    if seed is None or seed <= np.iinfo(kind).max:
        return seed
    return int(np.random.SeedSequence(seed).generate_state(1, kind)[0])


def as_html(text: str) -> str:
    """A heading and its indented lines, for a notebook."""
    heading, *lines = (escape(line) for line in text.split("\n    "))
    return f"<p><b>{heading}</b></p><ul>{''.join(f'<li>{line}</li>' for line in lines)}</ul>"
