"""Which columns are the item, the rater and the label."""

from collections.abc import Hashable
from itertools import combinations

import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.io.cells.id_column import codes_of
from bayes_raters.io.layouts.beside import is_prose, share_varying
from bayes_raters.io.names import is_bookkeeping, named, plain
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

HEAD = 5000
"""How many rows are looked at to see what a column holds."""


def is_long(table: Table, options: Options) -> bool:
    """Whether a row is one rating. A column named for raters or for labels says so."""
    if options.layout not in (None, "no-rater-ids"):
        return options.layout in ("long", "repeats", "tags", "lists", "one-hot")
    if options.rater_columns is not None or options.counts is not None:
        return False
    checkboxes = options.label_type == "set" and options.label_columns is not None
    if options.rater is not None or options.label is not None or checkboxes:
        return True
    single = [column for column in table.columns if f"{column} (2)" not in table.frame.columns]
    item, rater, label = (named(single, role) for role in ("item", "rater", "label"))
    item = [table.lookup(name) for name in options.item_names] or item
    head = table.frame.iloc[:HEAD]
    again = bool(item) and None not in item and head[item].astype("str").duplicated().any()
    if named(single, "rater", 2):
        return bool(item or label or len(single) < 4 or not head[rater[0]].astype("str").is_unique)
    if rater and label:
        # Beside "novice", a column "expert" holds that rater's labels.
        alike = head[rater[0]].astype("str").isin(head[label[0]].astype("str")).all()
        return again or not (item and alike and len(head) > 3 and len(single) > 3)
    narrow = sum(not is_bookkeeping(c) for c in single if c not in item) < 3
    return bool(label and (again or (narrow and named(single, "label", 1))))


def find_roles(table: Table, key: Hashable, options: Options) -> dict[str, Hashable]:
    """The column that has each role, or None. `key` is the column of items, if it was given."""
    given = {role: getattr(options, role) for role in ("rater", "label", "seconds", "timestamp")}
    given["item"] = key
    roles = {role: table.column(name, role) for role, name in given.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"One column is named for two of {', '.join(roles)}. Give each its own.")
    claimed = [options.text, options.group, *(options.feature_columns or ()), *options.item_names]
    keys = [column for column in table.columns if _numbers_the_ratings(table, column)]
    for role in [role for role in given if role not in roles]:
        others = [table.lookup(name) for name in claimed if name != role]
        if role in ("item", "rater", "label"):  # A time may also be a covariate.
            others += [table.lookup(n) for n in options.rating_columns or () if plain(n) != role]
        roles[role] = table.find(role, besides=[*roles.values(), *others, *keys])
    if roles["label"] is None and options.label_type == "set":
        found = named(table.columns, "tags")
        roles["label"] = found[0] if len(found) == 1 else None
    if roles["item"] is None:
        roles["item"] = table.find("text", options.text)
    if options.layout == "no-rater-ids":
        roles["rater"] = None
    return roles


def no_column(table: Table, role: str, roles: dict[str, Hashable]) -> InputError:
    """The error for a missing item or label, with the likeliest columns first."""
    head = table.rows(slice(HEAD))
    rest = [c for c in table.columns if c not in roles.values()]
    codes = {c: codes_of(head, c) for c in rest[:500]}
    owners = [codes_of(head, roles[r]) + 1 for r in ("item", "rater") if roles.get(r) is not None]

    def promise(column: Hashable) -> tuple[bool, bool, int]:
        """Both repeat and differ among a rater's rows. Only labels differ among an item's too."""
        count = int(codes[column].max()) + 1
        varies = all(share_varying(codes[column], owner) != 0 for owner in owners)
        if role == "item":
            return 1 < count <= 0.75 * len(head.frame), varies, count
        plausible = 1 < count <= max(len(head.frame) / 2, 3) and not is_prose(head.frame[column])
        return plausible and not is_bookkeeping(column), varies, rest.index(column)

    likely = sorted(codes, key=promise, reverse=True)
    remedy = f"Give {option(role)} one of: {listing(likely, 30)}." if likely else "Add one."
    return InputError(f"{table.source} has no {role} column. {remedy}")


def as_long(table: Table, item: Hashable = None) -> dict[str, Hashable]:
    """The options that read a row as a rating, if two columns cross as items and raters do."""
    head = table.rows(slice(HEAD))
    codes = pd.DataFrame({c: codes_of(head, c) for c in table.columns[:30]})
    counts = codes.nunique()
    ids = [c for c in codes if 1 < counts[c] <= 0.75 * len(codes) and codes[c].min() >= 0]
    for pair in combinations(ids, 2):
        labels = [c for c in codes if c not in pair and 1 < counts[c] < len(codes)]
        if labels and item in (None, *pair) and not codes.duplicated(list(pair)).any():
            first, second = sorted(pair, key=lambda c: (c != item, -counts[c]))
            varying = [c for c in labels if codes.groupby(first)[c].nunique().max() > 1] or labels
            return {"item": first, "rater": second, "label": min(varying[::-1], key=counts.get)}
    return {}


def _numbers_the_ratings(table: Table, column: Hashable) -> bool:
    """Whether a column such as "annotation_id" is a key, where "label_id" would be a label."""
    if not (plain(column).endswith("id") and named([column], "label")):
        return False
    head = table.frame[column].iloc[:HEAD].dropna().astype("str")
    return len(head) > 5 and head.is_unique
