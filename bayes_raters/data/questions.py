"""Several questions about the same items, and whatever is worked out for each."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from html import escape
from types import MappingProxyType
from typing import Any

import pandas as pd

from bayes_raters.common.errors import InputError, listing

ALL_TAGS = "all tags"
"""What the whole set is called, where a table has one question whose answers are sets."""


class ByQuestion[T](Mapping[Any, T]):
    """A read-only mapping from each question's name, in the order of the user's table."""

    def __init__(self, parts: Mapping[Any, T]) -> None:
        if not isinstance(parts, Mapping) or not parts:
            raise InputError("There are no questions. Give a mapping with at least one.")
        if odd := [name for name in parts if not isinstance(name, str | int | float)]:
            raise InputError(f"Call a question by text or a number, not by {listing(odd)}.")
        self._parts = dict(parts)

    def __getitem__(self, question: Hashable) -> T:
        if question not in self._parts:
            raise KeyError(f"There is no question {question!r} among {listing(self, 12)}.")
        return self._parts[question]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __repr__(self) -> str:
        return "\n\n".join(f"Question {name!r}\n{part}" for name, part in self.items())

    def _repr_html_(self) -> str:
        def shown(part: Any) -> str:
            own = getattr(part, "_repr_html_", None)
            return (own and own()) or f"<pre>{escape(str(part))}</pre>"

        parts = (f"<h4>{escape(str(name))}</h4>{shown(part)}" for name, part in self.items())
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Questions[R](ByQuestion[R]):
    """The `Ratings` of each question, which has its own labels and type.

    Models, `compare`, `agreement`, the studies and `write_report` take it in place of `Ratings`,
    and answer for each question.

    Parameters
    ----------
    parts
        Each question's ratings, by its name.
    sets
        For each question whose answers were sets, the yes/no questions that its tags became.

    Examples
    --------
    >>> import bayes_raters as br
    >>> table = pd.DataFrame({"item": 1, "rater": ["ann", "bob"], "label": ["spam;rude", "spam"]})
    >>> tags = br.Ratings.from_long(table, label_type="set")
    >>> list(tags), tags["rude"].to_frame()["label"].tolist()
    (['rude', 'spam'], [True, False])
    """

    def __init__(
        self, parts: Mapping[Any, R], sets: Mapping[Any, Iterable[Any]] | None = None
    ) -> None:
        super().__init__(parts)
        self._sets = {name: tuple(tags) for name, tags in (sets or {}).items()}

    @property
    def sets(self) -> Mapping[Any, tuple[Any, ...]]:
        """The questions that are the tags of one set, by that set's name."""
        return MappingProxyType(self._sets)

    def select(self, names: Iterable[Any]) -> "Questions[R]":
        """Only these questions. A set keeps those of its tags that are among them."""
        names = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in names if name not in self]:
            raise InputError(
                f"There is no question {listing(unknown)}. Choose among {listing(self, 30)}."
            )
        sets = {name: [tag for tag in tags if tag in names] for name, tags in self.sets.items()}
        return Questions({n: self[n] for n in names}, {n: t for n, t in sets.items() if t})

    def to_frame(self) -> pd.DataFrame:
        """A row per rating, as `Ratings.to_frame` gives it, after a column ``question``."""
        parts: Mapping[Any, Any] = self
        frames = stacked({name: part.to_frame() for name, part in parts.items()})
        return frames.reset_index(0, allow_duplicates=True).reset_index(drop=True)

    def design(self) -> pd.DataFrame:
        """Each question's design in words, under a first index level ``question``."""
        parts: Mapping[Any, Any] = self
        return stacked({name: part.design() for name, part in parts.items()})


def stacked(tables: Mapping[Any, Any]) -> Any:
    """Frames or series one below another, under a first index level ``question``.

    A column that a question lacks is NaN in its rows. Labels keep their own types.
    """
    parts = list(tables.values())
    if isinstance(parts[0], pd.Series):
        mixed = len({part.dtype for part in parts}) > 1
        parts = [part.astype(object) if mixed else part for part in parts]
    else:
        if len({part.columns.dtype for part in parts}) > 1:
            parts = [part.set_axis(part.columns.astype(object), axis=1) for part in parts]
        if len({part["label"].dtype for part in parts if "label" in part}) > 1:
            parts = [part.astype({"label": object}) if "label" in part else part for part in parts]
    return pd.concat(parts, keys=list(tables), names=["question"], sort=False)
