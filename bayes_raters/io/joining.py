"""Joining the tables of items, raters and gold to the ratings."""

import logging
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.ids import match, unite
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import refuse_twins
from bayes_raters.io.findings import FoundItems, FoundRatings
from bayes_raters.io.gold import OF_NO_QUESTION, gold_by_tag, gold_table, read_gold
from bayes_raters.io.item_features import items_table, to_items
from bayes_raters.io.keyed import Keyed, keyed, typed
from bayes_raters.io.names import named
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

log = logging.getLogger("bayes_raters")


@dataclass(frozen=True)
class Sources:
    """The tables that a user gave beside the ratings, or None.

    Attributes
    ----------
    gold_in_items
        Whether a gold column of the items table is about this question.
    read
        The items as they were read, which several questions share.
    """

    items: Any = None
    raters: Any = None
    gold: Any = None
    features: Any = None
    gold_in_items: bool = True
    read: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def has_items(self) -> bool:
        """Whether the items are described apart from the ratings."""
        return self.items is not None or self.features is not None


@dataclass(frozen=True)
class Coded:
    """What a table of ratings holds, in any layout.

    Attributes
    ----------
    item, rater, label
        For each rating, positions in `items`, `raters` and `labels`.
    labels
        For sets of tags, the distinct sets: a level of booleans for each tag.
    raters
        None without rater ids, when `rater` numbers each item's ratings.
    headings
        What the table calls the item, the rater and the label. Other tables may do the same.
    about_items, about_raters
        What the table itself says about each of `items` and `raters`, or None.
    """

    source: str
    layout: str
    item: Ints
    rater: Ints
    label: Ints
    items: pd.Index
    raters: pd.Index | None
    labels: pd.Index
    ordered: bool
    headings: dict[str, Hashable] = field(default_factory=dict)
    about_items: Keyed | None = None
    about_raters: Keyed | None = None
    seconds: Floats | None = None
    timestamp: Floats | None = None
    rating_table: pd.DataFrame | None = None


def seats(item: Ints) -> Ints:
    """The place of each rating among its item's, which stands in for a rater who has no id."""
    return pd.Series(item).groupby(item).cumcount().to_numpy(np.intp)


def join(coded: Coded, options: Options, sources: Sources) -> FoundRatings:
    """The ratings with all that is known about their items and raters."""
    limits.require_within(len(coded.item), limits.RATINGS, coded.source, "ratings", "Split it.")
    remedy = f"Name the right column with {option('rater')}."
    limits.require_within(int(coded.rater.max()) + 1, limits.RATERS, coded.source, "raters", remedy)
    listed, features = None, sources.features
    if sources.has_items and not isinstance(sources.items, FoundItems):
        if "keyed" not in sources.read:
            table, features = items_table(sources.items, features)
            sources.read["keyed"] = _keyed(table, "item", coded.items, coded, options), features
            if not sources.gold_in_items and sources.gold is None:
                table.leave(named(table.columns, "gold"), OF_NO_QUESTION, logging.WARNING)
        listed, features = sources.read["keyed"]
    items, item = _join_items(coded, options, sources, listed, features)
    raters, rater = _join_raters(coded, options, sources.raters)
    known: dict[str, Any] = {"gold": None}
    if sources.gold is not None:
        table = gold_table(sources.gold, options.label_type == "set")
        if options.label_type == "set":
            table = gold_by_tag(table, coded.labels.names, coded.headings.get("item"), options)
        holders: list[Keyed | None] = [_keyed(table, "item", items.ids, coded, options)]
    else:
        holders = [listed if sources.gold_in_items else None, coded.about_items]
        holders = [h for h in holders if h is not None and named(h.table.columns, "gold")]
    for holder in filter(None, holders[:1]):
        hint, asked_for = coded.headings.get("label"), sources.gold is not None
        known |= read_gold(holder, coded.labels, hint, options, items.ids, asked_for)
    return FoundRatings(
        item, rater, coded.label, items, raters, coded.labels, coded.ordered, coded.seconds,
        coded.timestamp, has_rater_ids=coded.raters is not None,
        continuous=options.label_type == "continuous", rating_table=coded.rating_table, **known,
    )  # fmt: skip


def _keyed(table: Table, role: str, ours: pd.Index, coded: Coded, options: Options) -> Keyed:
    """Key a table that is to be joined to the ids `ours`."""
    found = keyed(table, role, getattr(options, role), coded.headings.get(role))
    # Rows that pandas numbered from 0 would all be one off from ids that start at 1.
    if isinstance(found.ids, pd.RangeIndex) and len(found.ids):
        places = match(ours, found.ids)
        if (places < 0).any() and (places != 0).all():
            raise InputError(
                f"{table.source} has no {role} ids, and its row numbers are not the {role}s "
                f"{listing(ours, 3)}. Give it a column {role!r}."
            )
    return found


def _join_items(
    coded: Coded, options: Options, sources: Sources, listed: Keyed | None, features: Any
) -> tuple[FoundItems, Ints]:
    own = FoundItems(pd.DataFrame(index=coded.items))
    if coded.about_items is not None:
        own = to_items(coded.about_items, None, Options())
    if not sources.has_items:
        # Where texts are their own ids, "Hello" and "hello" are rightly two items.
        if own.text is None:
            refuse_twins(coded.items, coded.source)
        _require_groups(own, coded.item, coded.source)
        return own, coded.item

    if listed is None:
        items, source = sources.items, "The items table"
    else:
        # A column named by text= or group= may stand in either table.
        elsewhere: dict[str, Any] = {
            role: None
            for role in ("text", "group")
            if getattr(own, role) is not None
            and listed.table.lookup(getattr(options, role)) is None
        }
        if (key := tuple(elsewhere)) not in sources.read:
            sources.read[key] = to_items(listed, features, replace(options, **elsewhere))
        items, source = sources.read[key], listed.table.source
    places = match(coded.items, items.ids)
    item = places[coded.item]
    if (item < 0).any():
        absent = coded.items[np.unique(coded.item[item < 0])]
        raise InputError(
            f"{source} has no row for {len(absent):,} of the rated items: {listing(absent)}. "
            f"Its item ids are {listing(items.ids, 3) or 'missing'}. Add a row for each."
        )
    rated = np.flatnonzero(np.bincount(item))
    _require_features(items, rated, source)
    for role in ("text", "group"):
        if getattr(items, role) is None and (values := getattr(own, role)) is not None:
            values = values[places >= 0].set_axis(items.ids[places[places >= 0]]).reindex(items.ids)
            items = items._replace(**{role: values.fillna("") if role == "text" else values})
    _require_groups(items, item, source)
    return items, item


def _require_features(items: FoundItems, rated: Ints, source: str) -> None:
    if items.matrix is not None or (items.table.columns.empty and items.text is None):
        return
    bare = items.table.isna().to_numpy().all(axis=1)
    if items.text is not None:
        bare = bare & (items.text == "").to_numpy()
    if len(empty := rated[bare[rated]]):
        raise InputError(
            f"{source} has no features for the rated items {listing(items.ids[empty])}: every "
            "cell is blank. Fill some in, or remove those items' ratings."
        )


def _require_groups(items: FoundItems, item: Ints, source: str) -> None:
    if items.group is not None and len(blank := item[items.group.isna().to_numpy()[item]]):
        raise InputError(
            f"{source} gives no group for the rated items {listing(items.ids[np.unique(blank)])}. "
            "Give each a group, of its own if it belongs to none."
        )


def _join_raters(coded: Coded, options: Options, source: Any) -> tuple[pd.DataFrame, Ints]:
    if coded.raters is None:
        if source is not None:
            raise InputError(f"{coded.source} has no rater ids. Drop {option('raters')}.")
        return pd.DataFrame(index=pd.RangeIndex(coded.rater.max() + 1, name="rater")), coded.rater
    if source is None:
        refuse_twins(coded.raters, coded.source)
        if coded.about_raters is None:
            return pd.DataFrame(index=coded.raters), coded.rater
        table, ids, _ = coded.about_raters
        return typed(table, table.columns, ids), coded.rater
    table, ids, _ = _keyed(Table.of(source, "raters"), "rater", coded.raters, coded, options)
    listed = typed(table, table.columns, ids)
    ids, places = unite(listed.index, coded.raters)
    if (places >= len(listed)).all():
        raise InputError(
            f"{table.source} lists none of the raters {listing(coded.raters, 3)}. "
            "Give it a column 'rater' with the same ids as the ratings."
        )
    refuse_twins(ids, coded.source, len(listed))
    if len(ids) > len(listed):
        log.warning(
            "%s has no row for the raters %s, so their attributes are unknown.",
            table.source,
            listing(ids[len(listed) :]),
        )
        listed = listed.astype(dict.fromkeys(listed.select_dtypes(bool), float)).reindex(ids)
    return listed, places[coded.rater]
