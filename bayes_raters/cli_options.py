"""The arguments and flags that several commands share. Nothing heavy is imported here."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import wraps
from inspect import Parameter, signature
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

import bayes_raters as br

if TYPE_CHECKING:
    from bayes_raters.data.ratings import Ratings

MODELS = "mrcl, mrcl-paper, dawid-skene, weighted-vote, majority-vote, or a .toml spec"


def _split(values: list[str] | None) -> list[str] | None:
    """Lists are written as rows of CSV, so quotes protect a comma. An empty one is not None."""
    if values is None:
        return None
    lines = (" ".join(value.splitlines()) for value in values)
    return [cell.strip() for row in csv.reader(lines, skipinitialspace=True) for cell in row]


def listed(text: str, *names: str, **settings: Any) -> Any:
    """A flag that takes values separated by commas, and may be repeated."""
    return Option(*names, help=text, callback=_split, metavar="A,B", **settings)


def numbers[T](kind: Callable[[str], T], values: list[str] | None, flag: str) -> list[T] | None:
    """The values of a `listed` flag as numbers."""
    try:
        return None if values is None else [kind(value) for value in values]
    except ValueError:
        raise BadParameter(f"give {kind.__name__}s separated by commas.", param_hint=flag) from None


def model_names(incomplete: str) -> list[str]:
    """The models that a shell offers to complete a word with."""
    from bayes_raters.catalogue import MODELS

    specs = map(str, Path().glob(f"{incomplete}*.toml") if incomplete[:1] != "/" else ())
    return [name for name in [*MODELS, *specs] if name.startswith(incomplete)]


def _file(text: str) -> Any:
    return Option(help=text, metavar="FILE", rich_help_panel="Other tables")


def _column(text: str) -> Any:
    return Option(help=text, metavar="COLUMN", rich_help_panel="Reading")


def _reading(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Reading")


def _reading_list(text: str) -> Any:
    return listed(text, rich_help_panel="Reading")


def _either_spelling(value: str | None) -> str | None:
    return value and value.replace("-", "_")


ModelName = Annotated[
    str, Argument(help=f"One of {MODELS}.", metavar="MODEL", autocompletion=model_names)
]
Models = Annotated[
    list[str] | None,
    listed(f"The models: any of {MODELS}.", "--model", "--models", autocompletion=model_names),
]
Baselines = Annotated[
    list[str] | None, listed("Learners to try too: logistic, forest, boosting; '' for none.")
]
Anchors = Annotated[
    Path | None,
    Option(metavar="FILE", help="For dawid-skene: known labels (item, label), or the word gold."),
]
Task = Annotated[
    str | None,
    Option(
        help="What is held out: new-items (the default, given features) or rated-items.",
        callback=_either_spelling,
    ),
]
Folds = Annotated[int, Option(help="The number of folds.")]
Seed = Annotated[
    int, Option("--random-seed", "--seed", help="The same seed gives the same result.")
]
Jobs = Annotated[
    int | None,
    Option("--n-jobs", "--jobs", help="Processes; -1 is all cores. By default, to suit the data."),
]
Json = Annotated[bool, Option("--json", help="Give the result as JSON.")]
Probabilities = Annotated[bool, Option("--probabilities", help="Add every label's probability.")]
SavedFit = Annotated[Path, Argument(metavar="FIT", help="A file written by fit or sample.")]
FitFile = Annotated[Path, Option(metavar="FILE", help="The NetCDF file to write, such as fit.nc.")]
TableFile = Annotated[Path | None, Option(metavar="FILE", help="Write here, not to stdout.")]
ReportFile = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")]
Title = Annotated[str | None, Option(help="The report's title. By default, the file's name.")]
Folder = Annotated[
    Path | None, Option(metavar="FOLDER", help="Write every table (CSV) and figure (PNG) here.")
]


@dataclass(frozen=True, kw_only=True)
class _ItemFlags:
    """What `read_items` and `read_ratings` both take."""

    features: Annotated[Path | None, _file("A .npy or .npz matrix, with a row per item.")] = None
    item: Annotated[str | None, _column("The column of item ids.")] = None
    group: Annotated[str | None, _column("The column of groups, such as sites.")] = None
    text: Annotated[str | None, _column("The column of the items' text.")] = None
    feature_columns: Annotated[list[str] | None, _reading_list("The only features.")] = None
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", "NAME")] = None
    encoding: Annotated[str | None, _reading("Of text files, if not UTF-8.", "NAME")] = None

    def paths(self) -> list[Path]:
        """Every file that is read."""
        values = (v if isinstance(v, list | tuple) else [v] for v in vars(self).values())
        return [path for several in values for path in several if isinstance(path, Path)]


@dataclass(frozen=True, kw_only=True)
class ItemsSource(_ItemFlags):
    """A table of items, and how to read it."""

    items: Annotated[Path, Argument(metavar="ITEMS", help="A table shaped like the items table.")]

    def read(self) -> Any:
        """The items."""
        return br.read_items(**asdict(self))


@dataclass(frozen=True, kw_only=True)
class Source(_ItemFlags):
    """The tables of ratings, and how to read them: the arguments of `read_ratings`."""

    ratings: Annotated[
        Path,
        Argument(metavar="RATINGS", help="A table, long or wide, or a labelling tool's export."),
    ]
    items: Annotated[Path | None, _file("The items' features, text and groups.")] = None
    raters: Annotated[Path | None, _file("The raters' attributes.")] = None
    gold: Annotated[Path | None, _file("Known labels, for scoring only.")] = None
    related: Annotated[list[Path] | None, _file("For mrcl: another question's ratings.")] = None
    rater: Annotated[str | None, _column("The column of rater ids.")] = None
    label: Annotated[str | None, _column("The column of labels, or an export's question.")] = None
    seconds: Annotated[str | None, _column("The column of durations.")] = None
    timestamp: Annotated[str | None, _column("The column of dates and times.")] = None
    counts: Annotated[str | None, _column("How many items a wide row stands for.")] = None
    order: Annotated[list[str] | None, _reading_list("The labels, lowest first.")] = None
    missing: Annotated[list[str] | None, _reading_list("Labels that mean no rating.")] = None
    rater_columns: Annotated[list[str] | None, _reading_list("A wide table's raters.")] = None
    related_label: Annotated[
        list[str] | None, _reading_list("Other questions' columns, in --related or in RATINGS.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option(
            "--day-first/--month-first", help="How to read 01/02/2024.", rich_help_panel="Reading"
        ),
    ] = None

    def read(self) -> "Ratings":
        """The ratings, with any related questions attached."""
        options = asdict(self)
        others = zip_longest(options.pop("related") or (), options.pop("related_label") or ())
        data, questions = br.read_ratings(**options), dict[str, Any]()
        for path, label in others:
            own = {"label": label, "order": None, "gold": None}
            own |= {"ratings": path, "sheet": None} if path else {}
            name = label or path.stem
            name += f" ({len(questions) + 1})" * (name in questions)
            questions[name] = br.read_ratings(**options | own)
        return data.with_related(**questions) if questions else data


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of the command's ``source`` parameter in place of that parameter."""
    own = signature(command).parameters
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
