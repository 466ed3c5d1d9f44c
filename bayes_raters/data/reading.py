"""Ratings and items from files."""

from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any

from bayes_raters.data.items import Items
from bayes_raters.data.ratings import assemble, sources_of
from bayes_raters.io.formats.by_suffix import (
    is_path,
    read_matrix,
    read_table,
)
from bayes_raters.io.opening import open_ratings
from bayes_raters.io.table import account


def read_ratings(
    ratings: Any,
    *,
    items: Any = None,
    raters: Any = None,
    gold: Any = None,
    features: Any = None,
    layout: str | None = None,
    item: Hashable | list[Hashable] = None,
    rater: Hashable = None,
    label: Hashable | list[Hashable] = None,
    question: Hashable = None,
    label_type: str | Mapping[Any, str] | None = None,
    order: Sequence[Any] | Mapping[Any, Sequence[Any]] | None = None,
    positive: Any = None,
    missing: Any = None,
    group: Hashable = None,
    text: Hashable = None,
    seconds: Hashable = None,
    timestamp: Hashable = None,
    day_first: bool | None = None,
    feature_columns: Sequence[Hashable] | None = None,
    rating_columns: Sequence[Hashable] | None = None,
    rater_columns: Sequence[Hashable] | None = None,
    item_columns: Sequence[Hashable] | None = None,
    label_columns: Sequence[Hashable] | None = None,
    counts: Hashable = None,
    header: bool = True,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Any:
    """Read a table of ratings, or a labelling tool's export.

    Every table is a CSV, TSV, Excel, Parquet, JSON or JSON Lines file, or a frame. The ratings
    may also be a folder or zip archive with a file for each rater.

    Parameters
    ----------
    items, raters, gold
        Tables of the items' features, the raters' attributes and known labels. In a workbook of
        ratings, sheets with these names are read without being asked for.
    features
        A dense or sparse matrix, or its .npy or .npz file, with a row per row of `items`.
    layout
        How the ratings are laid out, where the table does not show it: "long", "repeats", "tags",
        "lists", "one-hot", "no-rater-ids", "wide", "raters-in-rows", "vote-counts", "cross-table".
    item, rater, label, group, text, seconds, timestamp
        The columns with these roles, where their names are unusual or ambiguous. In an export
        with several questions, `label` names the question. `item` may list several columns.
    question
        The column that says which question a row answers. A list of columns in `label` is a
        question for each.
    label_type
        "nominal" for classes, "ordinal" for grades, "continuous" for scores, or "set" for any
        number of tags, each of which becomes a yes/no question. May be a mapping by question.
    order
        The labels from lowest to highest, which makes them ordered; numbers need only
        `label_type`. For sets, every tag. May be a mapping by question.
    positive
        The class that sensitivity is about, such as "caries". Of two labels it becomes the second,
        so that scores and weights point to it. May be a mapping by question.
    missing
        One or more labels that mean "no rating", as a blank, NA, nan, NaN and null do.
        With "" among them, no other value does.
    day_first
        Whether 01/02/2024 is in February, where no other date shows it.
    feature_columns
        The only columns to use as features.
    rating_columns
        The columns of a long table that describe a single rating, such as the trial's number.
    rater_columns, item_columns, label_columns
        The columns of ratings, where there is one for each rater, each item or each label.
    counts
        The column of a wide table that says how many items each row stands for.
    header
        False if the first row is data. The columns are then called 1, 2, 3 and so on.
    sheet, separator, encoding
        The ratings' sheet, the character between their cells, and the encoding if not UTF-8.

    Returns
    -------
    Ratings or Questions
        `Questions` if there are several questions, or sets of tags.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "ratings.csv"
    >>> _ = path.write_text("Task;Worker;Label\\n007;NA;Yes\\n007;Bo;yes\\n008;Bo;no\\n")
    >>> data = read_ratings(path)
    >>> data.items.tolist(), data.raters.tolist(), data.labels.tolist()
    (['007', '008'], ['NA', 'Bo'], ['no', 'yes'])
    """
    options = dict(locals())
    sources = sources_of(*map(options.pop, ("items", "raters", "gold", "features")))
    del options["positive"]
    return assemble(open_ratings(options.pop("ratings"), options, sources), positive)


def read_items(
    items: str | PathLike[str],
    *,
    features: Any = None,
    item: Hashable | list[Hashable] = None,
    group: Hashable = None,
    text: Hashable = None,
    feature_columns: Sequence[Hashable] | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Items:
    """Read a table of items, such as new ones to predict. The options are `read_ratings`'.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "items.csv"
    >>> _ = path.write_text("item;size\\na;1,5\\nb;2,25\\n")
    >>> read_items(path).table["size"].tolist()
    [1.5, 2.25]
    """
    found = Items.from_frame(
        read_table(items, "items", sheet, encoding, separator) if is_path(items) else items,
        features=read_matrix(features) if is_path(features) else features,
        item=item, group=group, text=text, feature_columns=feature_columns,
    )  # fmt: skip
    source = items if is_path(items) else "the items table"
    account.info("Read %s: %s items; features: %s.", source, f"{len(found):,}", found.describe(12))
    return found
