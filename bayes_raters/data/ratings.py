"""Ratings: who gave which label to which item."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.errors import InputError, counted, listing, option, setting
from bayes_raters.common.ids import recode
from bayes_raters.data import phrases
from bayes_raters.data.items import Items
from bayes_raters.data.questions import ALL_TAGS, Questions
from bayes_raters.data.related import shared_labels, unite_items, unite_raters
from bayes_raters.io.findings import FoundItems, FoundRatings, Reading
from bayes_raters.io.frames import ratings_from
from bayes_raters.io.joining import Sources
from bayes_raters.io.splitting import positive_labels, question_name
from bayes_raters.io.table import account


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """A validated set of ratings, stored as one entry per rating.

    Attributes
    ----------
    item, rater, label
        For each rating, in the user's row order, positions in `items`, `raters` and `labels`.
    item_table
        Every item, rated or not, with its features.
    rater_table
        Every rater, indexed by id, with their attributes (possibly none).
    labels
        The labels: in their order if `ordered`, else sorted, except that of two labels the
        `positive` one is second. Ties go to the earliest.
    seconds, timestamp
        For each rating, the time it took and when it was given (Unix seconds); NaN if unknown.
    gold
        For each item, the position of its known label, or -1. Used for scoring alone.
    related
        Ratings of other questions about the same items, by name. They share `item_table`.
    has_rater_ids
        False if nothing says who gave each rating. Each is then taken to be another person's, and
        `rater` only numbers an item's ratings: rater 0 of two items is not one person.
    continuous
        Whether the ratings are scores on a scale. They are then `ordered`, `labels` holds the
        distinct numbers that raters gave, and `values` holds each rating's number.
    gold_scores
        For continuous ratings, each item's known score or NaN, in place of `gold`.
    rating_table
        Covariates of single ratings, such as the trial's number, with a row per rating; or None.
    positive
        The label that the user named as the positive class, or None.
    """

    item: Ints
    rater: Ints
    label: Ints
    item_table: Items
    rater_table: pd.DataFrame
    labels: pd.Index
    ordered: bool = False
    seconds: Floats | None = None
    timestamp: Floats | None = None
    gold: Ints | None = None
    related: Mapping[str, Ratings] = field(default_factory=dict)
    has_rater_ids: bool = True
    continuous: bool = False
    gold_scores: Floats | None = None
    rating_table: pd.DataFrame | None = None
    positive: Any = None

    @classmethod
    def from_long(
        cls,
        ratings: Any,
        *,
        items: Any = None,
        raters: Any = None,
        gold: Any = None,
        features: Any = None,
        item: Hashable | list[Hashable] = None,
        rater: Hashable = None,
        label: Hashable | list[Hashable] = None,
        label_type: Any = None,
        order: Any = None,
        positive: Any = None,
        **options: Any,
    ) -> Any:
        """Build from a pandas, Polars or Arrow frame with a row per rating.

        The arguments are those of `read_ratings`, with frames in place of files. So is the result:
        `Ratings`, or `Questions` for several questions or for sets of tags.

        Examples
        --------
        >>> table = pd.DataFrame({"task": [1, 1, 2], "worker": list("aba"), "label": list("yny")})
        >>> Ratings.from_long(table).labels.tolist()
        ['n', 'y']
        """
        if isinstance(ratings, Questions):
            raise InputError("These are several questions. Choose one, as in questions[name].")
        options |= {"item": item, "rater": rater, "label": label}
        options |= {"label_type": label_type, "order": order}
        sources = sources_of(items, raters, gold, features)
        return assemble(ratings_from(ratings, "long", options, sources), positive)

    @classmethod
    def from_wide(
        cls,
        table: Any,
        *,
        items: Any = None,
        raters: Any = None,
        gold: Any = None,
        features: Any = None,
        counts: Hashable = None,
        label_type: Any = None,
        order: Any = None,
        positive: Any = None,
        **options: Any,
    ) -> Any:
        """Build from a frame with a row per item and a column per rater. Blanks are missing.

        The arguments are those of `read_ratings`, with frames in place of files. With `counts`,
        a row is a pattern of ratings, and stands for that many items.

        Examples
        --------
        >>> patterns = pd.DataFrame({"ann": [0, 0, 1], "bob": [0, 1, 1], "n": [40, 3, 7]})
        >>> len(Ratings.from_wide(patterns, counts="n").items)
        50
        """
        options |= {"counts": counts, "label_type": label_type, "order": order}
        sources = sources_of(items, raters, gold, features)
        return assemble(ratings_from(table, "wide", options, sources), positive)

    @property
    def items(self) -> pd.Index:
        """The ids of all items, rated or not."""
        return self.item_table.ids

    @property
    def raters(self) -> pd.Index:
        """The ids of all raters."""
        return self.rater_table.index

    @property
    def label_type(self) -> str:
        """What the labels are: "nominal", "ordinal" or "continuous"."""
        return "continuous" if self.continuous else "ordinal" if self.ordered else "nominal"

    @property
    def positive_class(self) -> int | None:
        """The position of the label whose detection is sensitivity: of two labels, the second."""
        if len(self.labels) == 2:
            return 1
        return self.labels.tolist().index(self.positive) if self.positive in self.labels else None

    @property
    def graded(self) -> bool:
        """Whether the labels have an order that says more than two classes would."""
        return self.ordered and len(self.labels) > 2

    @property
    def values(self) -> Floats:
        """Each rating's number, where the labels are numbers."""
        if self.labels.dtype.kind not in "biuf":
            raise InputError(
                f"The labels {listing(self.labels)} are not numbers, so the ratings have no "
                "values. Their positions among the labels are in .label."
            )
        return self.labels.to_numpy(float)[self.label]

    @cached_property
    def votes(self) -> Ints:
        """How often each item got each label: an item × label array."""
        return self._tally()

    @cached_property
    def weight(self) -> Floats:
        """Each rating's part of its rater's one vote on the item: 1, or less for a repeat."""
        pair = pd.factorize(self.item * len(self.raters) + self.rater)[0]
        return 1 / np.bincount(pair)[pair]

    @cached_property
    def rater_votes(self) -> Floats:
        """As `votes`, but a rater who rated an item several times has one vote in all."""
        return self._tally(self.weight)

    def _tally(self, weight: Floats | None = None) -> np.ndarray:
        """Item × label: the sum of the ratings' weights or, without any, their count."""
        self.require_classes("Counting votes")
        shape = len(self.items), len(self.labels)
        cells = self.item * shape[1] + self.label
        return np.bincount(cells, weight, shape[0] * shape[1]).reshape(shape)

    @cached_property
    def rated(self) -> Ints:
        """The positions of the items that have a rating."""
        return np.flatnonzero(np.bincount(self.item, minlength=len(self.items)))

    @property
    def rated_row(self) -> Ints:
        """For each rating, the position of its item in `rated`."""
        return np.searchsorted(self.rated, self.item)

    @cached_property
    def rater_counts(self) -> Ints:
        """How many ratings each rater gave."""
        return np.bincount(self.rater, minlength=len(self.raters))

    def take(self, rows: Ints | Bools) -> Ratings:
        """Keep these ratings. Items, raters and labels keep their positions.

        Related ratings are kept only for the items that remain rated, so that a held-out item
        is held out of every question.
        """
        item, about = self.item[rows], self.rating_table
        return replace(
            self,
            item=item,
            rater=self.rater[rows],
            label=self.label[rows],
            seconds=None if self.seconds is None else self.seconds[rows],
            timestamp=None if self.timestamp is None else self.timestamp[rows],
            rating_table=None if about is None else about.iloc[rows].reset_index(drop=True),
            related={n: other.take(np.isin(other.item, item)) for n, other in self.related.items()},
        )

    def require_disagreement(self) -> None:
        """Refuse ratings that have one label only, from which no model can learn."""
        if len(self.labels) < 2:
            raise InputError(
                f"Every rating is {listing(self.labels)}: there is only one class, and a model "
                "needs at least two. Check that the right column is read as the label."
            )

    def require_classes(self, what: str) -> None:
        """Refuse continuous scores, naming `what` needs classes or grades."""
        if self.continuous:
            raise InputError(
                f"{what} needs classes or grades, and these ratings are continuous scores. "
                "Use MRCL (mrcl) and its item scores, or read them with "
                f"{setting(label_type='ordinal')}."
            )

    def require_rater_ids(self, what: str) -> None:
        """Refuse ratings that do not say who gave them, naming `what` needs to know."""
        if not self.has_rater_ids:
            raise InputError(
                f"{what} needs to know who gave each rating, and these ratings have no rater ids. "
                f"If a column has them, name it with {option('rater')}."
            )

    def with_related(self, **others: Ratings) -> Ratings:
        """Attach other questions about the same items, by name.

        All the questions then share one table of items and one of raters: these ratings' own,
        followed by any that only the others have. Labels with the same name are the same label.

        Examples
        --------
        >>> arousal = Ratings.from_wide({"ann": [0, 1], "bob": [1, 1]})
        >>> valence = Ratings.from_wide({"bob": ["sad", "glad"], "cy": ["sad", "sad"]})
        >>> arousal.with_related(valence=valence).raters.tolist()
        ['ann', 'bob', 'cy']
        """
        questions = {**self.related, **others}
        items, raters, places = self.item_table, self.rater_table, {}
        for name, other in questions.items():
            if not isinstance(other, Ratings):
                raise InputError(f"The related question {name!r} must be Ratings. Read it first.")
            for question in (self, other):
                question.require_rater_ids("Relating questions")
            if not (self.continuous or other.continuous):
                label, labels, ordered = shared_labels(
                    self.labels, self.ordered, other.labels, other.ordered, name
                )
                gold = None if other.gold is None else recode(other.gold, label)
                questions[name] = replace(
                    other, label=label[other.label], labels=labels, ordered=ordered, gold=gold
                )
            items, item_places = unite_items(items, other.item_table, name)
            raters, rater_places = unite_raters(raters, other.rater_table)
            places[name] = item_places, rater_places

        def moved(data: Ratings, item_places: Ints, rater_places: Ints) -> Ratings:
            item, rater = item_places[data.item], rater_places[data.rater]
            shared: dict[str, Any] = {"item_table": items, "rater_table": raters, "related": {}}
            for part, unknown in {"gold": -1, "gold_scores": np.nan}.items():
                if (known := getattr(data, part)) is not None:
                    shared[part] = np.full(len(items), unknown)
                    shared[part][item_places] = known
            return replace(data, item=item, rater=rater, **shared)

        main = moved(self, np.arange(len(self.items)), np.arange(len(self.raters)))
        return replace(main, related={n: moved(q, *places[n]) for n, q in questions.items()})

    def to_frame(self) -> pd.DataFrame:
        """A row per rating: item and label, with the rater, times and covariates where known.

        Examples
        --------
        >>> Ratings.from_wide({"ann": ["yes"], "bob": ["no"]}).to_frame()
           item rater label
        0     0   ann   yes
        1     0   bob    no
        """
        label = self.labels[self.label]
        if self.label_type == "ordinal":
            label = pd.Categorical.from_codes(self.label, self.labels.rename(None), ordered=True)
        columns = {"item": self.items[self.item], "rater": self.raters[self.rater], "label": label}
        if not self.has_rater_ids:
            del columns["rater"]
        times = {"seconds": self.seconds, "timestamp": self.timestamp}
        times = {name: t for name, t in times.items() if t is not None}
        frame = pd.DataFrame(columns | times)
        if self.rating_table is None:
            return frame
        covariates = self.rating_table.drop(columns=list(times), errors="ignore")
        names = {name: f"{name}_covariate" for name in frame.columns}
        return pd.concat([frame, covariates.rename(columns=names)], axis=1)

    def design(self) -> pd.DataFrame:
        """The design in words: a row per aspect, such as items or labels, in a column ``value``.

        Examples
        --------
        >>> Ratings.from_wide({"ann": [0, 1], "bob": [1, 1]}).design().loc["labels", "value"]
        '0 (25%), 1 (75%)'
        """
        per_item = np.bincount(self.item, minlength=len(self.items))
        pairs = len(pd.unique(self.item * len(self.raters) + self.rater))
        cells = len(self.rated) * np.count_nonzero(self.rater_counts)
        group, about = self.item_table.group, self.rating_table
        gold = None if self.gold is None else self.gold >= 0
        gold = gold if self.gold_scores is None else ~np.isnan(self.gold_scores)
        times = {"seconds": self.seconds, "timestamps": self.timestamp}
        rows = {
            "ratings": f"{len(self):,}",
            "items": phrases.active(per_item, "unrated"),
            "raters": phrases.active(self.rater_counts, "without ratings"),
            "labels": phrases.scores(self.values)
            if self.continuous
            else phrases.shares(self.labels, self.label, self.ordered),
            "positive class": self.positive is not None and str(self.positive),
            "ratings per item": phrases.spread(per_item),
            "ratings per rater": phrases.spread(self.rater_counts),
            "coverage": "complete"
            if pairs == cells
            else f"{100 * pairs / cells:.3g}% of item × rater pairs",
            "repeated ratings": pairs < len(self) and f"{len(self) - pairs:,}",
            "features": self.item_table.describe(),
            "groups": group is not None and f"{group.nunique():,}",
            "rater attributes": listing(self.rater_table.columns, 8),
            "rating covariates": about is not None and listing(about.columns, 8),
            "times": " and ".join(name for name, values in times.items() if values is not None),
            "gold": gold is not None and f"{np.count_nonzero(gold):,} items",
            "related questions": listing(self.related),
        }
        if not self.has_rater_ids:
            rows |= {"raters": "no ids", "ratings per rater": "", "coverage": ""}
        known = {aspect: value for aspect, value in rows.items() if value}
        return pd.Series(known, name="value").rename_axis("design").to_frame()

    def __repr__(self) -> str:
        lines = [f"{aspect:<18} {value}" for aspect, value in self.design()["value"].items()]
        return "\n    ".join([type(self).__name__, *lines])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self.design().to_html(header=False, index_names=False, escape=True)
        # Notebooks would typeset the text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'

    def __len__(self) -> int:
        return len(self.item)


def sources_of(items: Any, raters: Any, gold: Any, features: Any) -> Sources:
    """The tables beside the ratings, as the reader takes them."""
    if isinstance(items, Items):
        items = Items.from_frame(items, features=features)
        items = FoundItems(items.table, items.text, items.group, items.matrix)
    return Sources(items, raters, gold, features)


def assemble(readings: list[Reading], positive: Any = None) -> Ratings | Questions[Ratings]:
    """The ratings that the reader found, with an account of them in the log."""
    questions: dict[Any, Ratings] = {}
    sets = {}
    for reading in readings:
        found = {reading.question: reading.ratings}
        if reading.tags is not None:
            found = {(*reading.question, tag): own for tag, own in reading.tags.items()}
            whole = question_name(reading.question) if reading.question else ALL_TAGS
            sets[whole] = list(map(question_name, found))
        parts = {question_name(key): _of(own) for key, own in found.items()}
        if twice := [name for name in parts if name in questions]:
            raise InputError(f"Two questions are called {listing(twice, 1)}. Rename one.")
        questions |= parts
        if account.isEnabledFor(logging.INFO):
            held = _described(next(iter(parts.values())), reading.tags)
            account.info("Read %s as %s: %s.", reading.source, reading.how, held)
    several = bool(sets or readings[0].question)
    if positive is not None:
        wanted = positive_labels(positive, {n: q.labels for n, q in questions.items()}, several)
        questions |= {name: _with_positive(questions[name], at) for name, at in wanted.items()}
    return Questions(questions, sets) if several else questions[""]


def _with_positive(data: Ratings, place: int) -> Ratings:
    """Of two labels the positive one goes second, where every model's scores point."""
    data.require_classes(option("positive"))
    data = replace(data, positive=data.labels.tolist()[place])
    if len(data.labels) != 2 or place == 1:
        return data
    gold = None if data.gold is None else recode(data.gold, np.array([1, 0]))
    return replace(data, label=1 - data.label, labels=data.labels[::-1], gold=gold, ordered=False)


def _of(found: FoundRatings) -> Ratings:
    parts = found._asdict()
    return Ratings(item_table=Items(*parts.pop("item_table")), **parts)


def _described(data: Ratings, tags: dict[Any, FoundRatings] | None) -> str:
    if tags is not None:
        chosen = [int(tag.label.sum()) for tag in tags.values()]
        labels = f"a yes/no question for each tag: {phrases.counts(tags, chosen)}"
    elif data.continuous:
        labels = phrases.scores(data.values)
    else:
        given = np.bincount(data.label, minlength=len(data.labels))
        labels = f"labels {phrases.counts(data.labels, given, data.ordered)}"
    repeats = np.count_nonzero(data.weight < 1)
    repeated = f" ({repeats:,} in repeats by one rater)" if repeats else ""
    unrated = len(data.items) - len(data.rated)
    items = counted(len(data.rated), "item") + f" (and {unrated:,} unrated)" * (unrated > 0)
    raters = counted(np.count_nonzero(data.rater_counts), "rater")
    raters = raters if data.has_rater_ids else "no rater ids"
    about = data.rating_table
    covariates = "" if about is None else f"; rating covariates: {listing(about.columns, 12)}"
    return (
        f"{items}, {raters}, {counted(len(data), 'rating')}{repeated}; {labels}; "
        f"features: {data.item_table.describe(12)}{covariates}"
    )
