"""Ratings and items from files."""

from collections.abc import Hashable, Sequence
from os import PathLike
from typing import Any

from bayes_raters.data.exports import read_export
from bayes_raters.data.files import existing, is_path, is_workbook, read_matrix, read_table
from bayes_raters.data.items import Items
from bayes_raters.data.joining import Sources
from bayes_raters.data.long import long_fields
from bayes_raters.data.options import Options
from bayes_raters.data.ratings import Ratings
from bayes_raters.data.roles import is_long
from bayes_raters.data.table import Table
from bayes_raters.data.wide import wide_fields
from bayes_raters.data.workbooks import Workbook


def read_ratings(
    ratings: Any,
    *,
    items: Any = None,
    raters: Any = None,
    gold: Any = None,
    features: Any = None,
    item: Hashable = None,
    rater: Hashable = None,
    label: Hashable = None,
    order: Sequence[Any] | None = None,
    missing: Any = None,
    group: Hashable = None,
    text: Hashable = None,
    seconds: Hashable = None,
    timestamp: Hashable = None,
    day_first: bool | None = None,
    feature_columns: Sequence[Hashable] | None = None,
    rater_columns: Sequence[Hashable] | None = None,
    counts: Hashable = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Ratings:
    """Read ratings, long or wide, or an export of MTurk, Toloka or Label Studio.

    Every table is a CSV, TSV, Excel, Parquet, JSON or JSON Lines file, or a frame.

    Parameters
    ----------
    items, raters, gold
        Tables of the items' features, the raters' attributes and known labels. In a workbook of
        ratings, sheets with these names are read without being asked for.
    features
        A dense or sparse matrix, or its .npy or .npz file, with a row per row of `items`.
    item, rater, label, group, text, seconds, timestamp
        The columns with these roles, where their names are unusual or ambiguous. In an export
        with several questions, `label` names the question.
    order
        The labels from lowest to highest, which makes them ordered.
    missing
        One or more labels that mean "no rating". Otherwise only a blank does.
    day_first
        Whether 01/02/2024 is in February, where no other date shows it.
    feature_columns
        The only columns to use as features.
    rater_columns
        The raters' columns of a wide table.
    counts
        The column of a wide table that says how many items each row stands for.
    sheet
        The sheet of a workbook that holds the ratings.
    encoding
        The encoding of text files that are not UTF-8.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "ratings.csv"
    >>> _ = path.write_text("Task;Worker;Label\\n007;NA;Yes\\n007;Bo;yes\\n008;Bo;no\\n")
    >>> data = read_ratings(path)
    >>> data.items.tolist(), data.raters.tolist(), data.labels.tolist()
    (['007', '008'], ['NA', 'Bo'], ['no', 'yes'])
    """
    options = Options(
        item=item, rater=rater, label=label, order=order, missing=missing, group=group, text=text,
        seconds=seconds, timestamp=timestamp, day_first=day_first, counts=counts,
        feature_columns=feature_columns, rater_columns=rater_columns,
    )  # fmt: skip
    beside = {"items": items, "raters": raters, "gold": gold}
    if is_path(ratings) and is_workbook(path := existing(ratings)):
        book = Workbook.open(path)
        table = book.table("ratings", sheet)
        for kind, source in beside.items():
            if source is None and book.sheet_named(kind):
                # The ratings' own sheet may be called "raters".
                other = book.table(kind)
                beside[kind] = None if other.source == table.source else other
    elif is_path(ratings):
        table = read_table(ratings, "ratings", sheet, encoding)
    else:
        table = Table.of(ratings, "ratings")
    for kind, source in beside.items():
        if is_path(source):
            beside[kind] = read_table(source, kind, encoding=encoding)
    sources = Sources(**beside, features=read_matrix(features) if is_path(features) else features)

    flat = table.with_index_as_columns()
    if export := read_export(flat, options):
        return Ratings(**long_fields(*export, sources))
    if is_long(flat, options):
        return Ratings(**long_fields(flat, options, sources))
    return Ratings(
        **wide_fields(flat if table.frame.index.nlevels > 1 else table, options, sources)
    )


def read_items(
    items: str | PathLike[str],
    *,
    features: Any = None,
    item: Hashable = None,
    group: Hashable = None,
    text: Hashable = None,
    feature_columns: Sequence[Hashable] | None = None,
    sheet: str | None = None,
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
    return Items.from_frame(
        read_table(items, "items", sheet, encoding) if is_path(items) else items,
        features=read_matrix(features) if is_path(features) else features,
        item=item, group=group, text=text, feature_columns=feature_columns,
    )  # fmt: skip
