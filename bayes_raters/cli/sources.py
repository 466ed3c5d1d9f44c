"""The files that a command reads, and the flags that say how."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import wraps
from inspect import Parameter, signature
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayes_raters as br
from bayes_raters.cli.flags import listed
from bayes_raters.cli.messages import accounted
from bayes_raters.common.errors import InputError
from bayes_raters.common.paths import user_path

_LAYOUTS = (
    "long, repeats, tags, lists, one-hot, no-rater-ids, wide, raters-in-rows, vote-counts, "
    "cross-table"
)


def _file(text: str) -> Any:
    return Option(help=text, metavar="FILE", rich_help_panel="Other tables")


def _column(text: str) -> Any:
    return Option(help=text, metavar="COLUMN", rich_help_panel="Reading")


def _reading(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Reading")


def _reading_list(text: str) -> Any:
    return listed(text, rich_help_panel="Reading")


@dataclass(frozen=True, kw_only=True)
class _ItemFlags:
    """What `read_items` and `read_ratings` both take."""

    features: Annotated[Path | None, _file("A .npy or .npz matrix, with a row per item.")] = None
    item: Annotated[list[str] | None, _reading_list("The column of item ids, or several.")] = None
    group: Annotated[str | None, _column("The column of groups, such as sites.")] = None
    text: Annotated[str | None, _column("The column of the items' text.")] = None
    feature_columns: Annotated[list[str] | None, _reading_list("The only features.")] = None
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", "NAME")] = None
    encoding: Annotated[str | None, _reading("Of text files, if not UTF-8.", "NAME")] = None
    separator: Annotated[str | None, _reading("Between cells; tab for a tab.", "CHAR")] = None
    quiet: Annotated[bool, Option("--quiet", "-q", help="Do not say what was read.")] = False

    def paths(self) -> list[Path]:
        """Every file that is read."""
        values = (v if isinstance(v, list | tuple) else [v] for v in vars(self).values())
        given = [path for several in values for path in several if isinstance(path, Path)]
        return given + [inner for path in given for inner in user_path(path).glob("*")]


@dataclass(frozen=True, kw_only=True)
class ItemsSource(_ItemFlags):
    """A table of items, and how to read it."""

    items: Annotated[Path, Argument(metavar="ITEMS", help="A table shaped like the items table.")]

    def read(self) -> Any:
        """The items."""
        options = asdict(self)
        with accounted(options.pop("quiet")):
            return br.read_items(**options)


@dataclass(frozen=True, kw_only=True)
class Source(_ItemFlags):
    """The tables of ratings, and how to read them: the arguments of `read_ratings`."""

    ratings: Annotated[
        Path,
        Argument(metavar="RATINGS", help="A table, a tool's export, or a folder of one per rater."),
    ]
    items: Annotated[Path | None, _file("The items' features, text and groups.")] = None
    raters: Annotated[Path | None, _file("The raters' attributes.")] = None
    gold: Annotated[Path | None, _file("Known labels, for scoring only.")] = None
    related: Annotated[list[Path] | None, _file("For mrcl: another question's ratings.")] = None
    layout: Annotated[str | None, _reading(f"One of {_LAYOUTS}.", "NAME")] = None
    header: Annotated[bool, _reading("Whether the first row names the columns.")] = True
    rater: Annotated[str | None, _column("The column of rater ids.")] = None
    label: Annotated[
        list[str] | None, _reading_list("The column of labels, or one for each question.")
    ] = None
    question: Annotated[str | None, _column("The column that names each row's question.")] = None
    label_type: Annotated[
        list[str] | None,
        listed(
            "nominal, ordinal, continuous or set; or QUESTION=TYPE for each.",
            rich_help_panel="Reading",
        ),
    ] = None
    seconds: Annotated[str | None, _column("The column of durations.")] = None
    timestamp: Annotated[str | None, _column("The column of dates and times.")] = None
    counts: Annotated[str | None, _column("How many items a wide row stands for.")] = None
    order: Annotated[list[str] | None, _reading_list("The labels, lowest first.")] = None
    positive: Annotated[
        list[str] | None, _reading_list("The positive class; or QUESTION=LABEL for each.")
    ] = None
    missing: Annotated[list[str] | None, _reading_list("Labels that mean no rating.")] = None
    rating_columns: Annotated[list[str] | None, _reading_list("Covariates of one rating.")] = None
    rater_columns: Annotated[list[str] | None, _reading_list("A wide table's raters.")] = None
    item_columns: Annotated[list[str] | None, _reading_list("With raters in rows, the items.")] = (
        None
    )
    label_columns: Annotated[
        list[str] | None, _reading_list("Columns of counts or of 0 and 1.")
    ] = None
    related_order: Annotated[
        list[str] | None, _reading_list("Other questions' labels, lowest first.")
    ] = None
    related_label: Annotated[
        list[str] | None, _reading_list("Other questions' columns, in --related or in RATINGS.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option(
            "--day-first/--month-first", help="How to read 01/02/2024.", rich_help_panel="Reading"
        ),
    ] = None

    def read(self) -> Any:
        """The ratings, with any related questions attached; or the table's several questions."""
        options = asdict(self)
        several = self.question is not None or len(self.label or ()) > 1
        options["order"] = _by_question(self.order) if several else self.order
        options["label_type"] = _one_each(self.label_type, "--label-type", "type")
        options["positive"] = _one_each(self.positive, "--positive", "label", several)
        others = zip_longest(options.pop("related") or (), options.pop("related_label") or ())
        order, questions = options.pop("related_order") or self.order, dict[str, Any]()
        with accounted(options.pop("quiet")):
            data = br.read_ratings(**options)
            for path, label in others:
                if isinstance(data, br.Questions):
                    raise InputError("--related needs one main question. Choose it, or drop that.")
                own: dict[str, Any] = {"label": label, "gold": None, "order": order}
                own["positive"] = None
                own |= {"ratings": path, "sheet": None} if path else {}
                own |= {"label_type": None} if self.related_order else {}
                name = label or path.stem
                name += f" ({len(questions) + 1})" * (name in questions)
                # The main question's order is the other's too, if their labels are the same.
                with suppress(*[] if self.related_order else [InputError]):
                    questions[name] = br.read_ratings(**options | own)
                if name not in questions:
                    own["order"] = own["label_type"] = None
                    questions[name] = br.read_ratings(**options | own)
            return data.with_related(**questions) if questions else data


def _by_question(cells: list[str] | None) -> Any:
    """A list such as a=low,high,b=no,yes as a list for each question. Others stay as they are."""
    found = [re.fullmatch(r"([^<>=]+)=(.*)", cell) for cell in cells or ()]
    if not cells or not found[0]:
        return cells
    lists: dict[str, list[str]] = {}
    for cell, start in zip(cells, found, strict=True):
        if start:
            current = lists.setdefault(start[1].strip(), [])
        current.append(start[2].strip() if start else cell)
    return lists


def _one_each(cells: list[str] | None, flag: str, what: str, several: bool = True) -> Any:
    """One value or, if there may be `several` questions, a value for each by its name."""
    if not cells or (len(cells) == 1 and not (several and "=" in cells[0])):
        return cells[0] if cells else None
    if not all("=" in cell for cell in cells):
        raise InputError(f"{flag} takes one {what}, or QUESTION={what.upper()} for each question.")
    return {name.strip(): kind.strip() for name, kind in (cell.rsplit("=", 1) for cell in cells)}


def with_source_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of the command's ``source`` parameter in place of that parameter."""
    own = signature(command).parameters
    if "source" not in own:
        return command
    kind = own["source"].annotation
    shared = signature(kind).parameters

    @wraps(command)
    def gathered(**values: Any) -> None:
        command(source=kind(**{name: values.pop(name) for name in shared}), **values)

    flags: Iterable[Parameter] = (
        flag.replace(kind=Parameter.KEYWORD_ONLY)
        for parameter in own.values()
        for flag in (shared.values() if parameter.name == "source" else [parameter])
    )
    shown = signature(command).replace(parameters=list(flags))
    vars(gathered)["__signature__"] = shown
    gathered.__annotations__ = {name: p.annotation for name, p in shown.parameters.items()}
    return gathered
