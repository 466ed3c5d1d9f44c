"""The arguments and flags that several commands share."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

MODELS = "ensemble, mrcl, mrcl-paper, dawid-skene, weighted-vote, majority-vote, or a .toml spec"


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


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave. The others keep the library's defaults."""
    return {name: value for name, value in settings.items() if value is not None}


def model_names(incomplete: str) -> list[str]:
    """The models that a shell offers to complete a word with."""
    from bayes_raters.catalogue import MODELS

    specs = map(str, Path().glob(f"{incomplete}*.toml") if incomplete[:1] != "/" else ())
    return [name for name in [*MODELS, *specs] if name.startswith(incomplete)]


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
    Option(metavar="FILE", help="Known labels (item, label), or the word gold."),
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
Prob = Annotated[float, Option(help="The probability inside each interval.")]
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
