"""Which columns of a table with a row per rating are the item, the rater and the label."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayes_raters.data.arrays import Ints
from bayes_raters.data.beside import codes_of, is_prose
from bayes_raters.data.errors import InputError, listing, option
from bayes_raters.data.joining import Coded
from bayes_raters.data.names import named, plain, words
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table

_HEAD = 200  # rows
_NEEDED = ("rater", "label", "item")
_TIMES = ("seconds", "timestamp")


def is_long(table: Table, options: Options) -> bool:
    """Whether a row is one rating. A column named for raters or for labels says so."""
    if options.rater_columns is not None or options.counts is not None:
        return False
    if options.rater is not None or options.label is not None:
        return True
    single = [column for column in table.columns if f"{column} (2)" not in table.frame.columns]
    item, rater = named(single, "item"), named(single, "rater")
    label = named(table.columns, "label")
    if not named(table.columns, "rater", 2):
        if rater and label:
            # Beside "novice", a column "expert" holds that rater's labels.
            head = table.frame.iloc[:_HEAD].astype("str")
            wide = item and len(head) > 3 and head[item[0]].is_unique and len(table.columns) > 3
            return not (wide and head[rater[0]].isin(head[label[0]]).all())
        return bool(named(single, "label", 1)) and len(table.columns) <= 3
    unlabelled = rater and not item and not label and len(table.columns) > 3
    if unlabelled and table.frame[rater[0]].is_unique:
        raise InputError(
            f"{table.source} seems to have a row per rater, with the columns "
            f"{listing(table.columns)}. Transpose it to a row per item, or name the columns "
            f"with {option('item')} and {option('label')}."
        )
    return bool(rater)


def find_roles(table: Table, options: Options) -> dict[str, Hashable]:
    """The column that has each role, or None for a time that is not there."""
    given = {role: getattr(options, role) for role in (*_NEEDED, *_TIMES)}
    roles = {role: table.column(name, role) for role, name in given.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"One column is named for two of {', '.join(roles)}. Give each its own.")
    claimed = [options.text, options.group, *(options.feature_columns or ())]
    keys = [column for column in table.columns if _numbers_the_ratings(table, column)]
    for role in [role for role in given if role not in roles]:
        others = [table.lookup(name) for name in claimed if name != role]
        roles[role] = table.find(role, besides=[*roles.values(), *others, *keys])
        if role == "item" and roles[role] is None:
            roles[role] = table.find("text", options.text)
        if role in _NEEDED and roles[role] is None:
            raise InputError(
                f"{table.source} has no {role} column among {listing(table.columns, 12)}. "
                f"Head one {role!r}, or name it with {option(role)}."
            )
    return roles


def refuse_other_items(table: Table, rest: list[Hashable], coded: Coded, options: Options) -> None:
    """Refuse a table whose other columns show that the chosen one does not name what was rated."""
    heading, rows = coded.headings["item"], len(coded.item)

    def repeats(item: Ints) -> float:
        return 1 - len(pd.unique(item * len(coded.raters) + coded.rater)) / rows

    for column in named(rest, "question"):
        question = codes_of(table, column) + 1
        asked = pd.factorize(coded.item * (question.max() + 1) + question)[0]
        if repeats(coded.item) - repeats(asked) > 0.25:
            raise InputError(
                f"{table.source} holds several questions about each item, in column "
                f"{str(column)!r}. Keep the rows of one question or, if the column names what "
                f"was rated, give it as {option('item')}."
            )
    if options.item is not None or plain(heading) == "item":
        return
    # An "id" may number the rows, and a "task" may be the name of the whole job.
    for column in filter(lambda column: _may_name_items(table, column), rest):
        other = codes_of(table, column) + 1
        count = np.count_nonzero(np.bincount(other))
        coarse = len(coded.items) < count and repeats(coded.item) > 0.25
        if (
            (coarse or len(coded.items) == rows > 5)
            and count < 0.75 * rows
            and repeats(other) < 0.1
        ):
            raise InputError(
                f"{table.source} has several columns that could be the item: "
                f"{listing([heading, column])}. Choose one with {option('item')}."
            )


def _numbers_the_ratings(table: Table, column: Hashable) -> bool:
    """Whether a column such as "annotation_id" is a key, where "label_id" would be a label."""
    if not (plain(column).endswith("id") and named([column], "label")):
        return False
    head = table.frame[column].iloc[:_HEAD].astype("str")
    return len(head) > 5 and head.is_unique


def _may_name_items(table: Table, column: Hashable) -> bool:
    familiar = named([column], "item") or named([column], "text") or words(column)[-1:] == ("id",)
    return bool(familiar) or is_prose(table.frame[column])
