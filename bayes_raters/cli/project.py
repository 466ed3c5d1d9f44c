"""The commands for a project that is still collecting ratings."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bayes_raters as br
from bayes_raters.cli import fitting, flags, results
from bayes_raters.cli.messages import say
from bayes_raters.cli.sources import Source
from bayes_raters.common.errors import InputError

Model = Annotated[
    str, Option(help="ensemble, dawid-skene, or a .toml spec.", autocompletion=flags.model_names)
]
Rows = Annotated[int, Option("--count", "-n", min=0, help="The most rows to give.")]


def raters(
    source: Source,
    periods: Annotated[
        str | None,
        Option(help="Over time: a number of periods; D, W or M; or one of --rating-columns."),
    ] = None,
    anchors: flags.Anchors = None,
    model: Model = "ensemble",
    prob: flags.Prob = 0.9,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Give each rater's accuracy, on anchors and over time, as CSV."""

    def table(fit: Any) -> Any:
        if periods is not None:
            record = fit.track_record(int(periods) if periods.isdecimal() else periods, prob)
        else:
            record = fit.track_record(prob=prob)
            record = record.join(fit.raters().filter(["skill", "bias", "favours", "flag"]))
        return record if anchors else record.loc[:, ~record.columns.str.startswith("anchor")]

    _answer(table, source, model, anchors, out, json)


def mistakes(
    source: Source,
    count: Rows = 20,
    anchors: flags.Anchors = None,
    model: Model = "ensemble",
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """List the single ratings that look mistaken, as CSV."""
    _answer(lambda fit: fit.mistakes(count).set_index("item"), source, model, anchors, out, json)


def doubtful(
    source: Source,
    count: Rows = 20,
    anchors: flags.Anchors = None,
    model: Model = "ensemble",
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """List the items whose labels are most in doubt, as CSV."""
    _answer(lambda fit: fit.doubtful(count).rename_axis("item"), source, model, anchors, out, json)


def settled(
    source: Source,
    error: Annotated[float, Option(help="The greatest chance that a label is wrong.")] = 0.01,
    anchors: flags.Anchors = None,
    model: Model = "ensemble",
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Give each rated item's label and whether it is settled, as CSV."""
    table = _answer(
        lambda fit: fit.settled(error).rename_axis("item"), source, model, anchors, out, json
    )
    if not source.quiet:
        say(f"Settled at {100 * error:g}%: {table['settled'].sum():,} of {len(table):,} labels.")


def next_ratings(
    source: Source,
    count: Rows = 20,
    per_rater: Annotated[int | None, Option(min=1, help="The most to ask of one rater.")] = None,
    among: Annotated[
        Path | None, Option(metavar="FILE", help="The pairs (item, rater) that can be asked for.")
    ] = None,
    anchors: flags.Anchors = None,
    model: Model = "ensemble",
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Say who should rate which item next, as CSV."""
    from bayes_raters.io.formats.by_suffix import read_table

    results.check_outputs([out], [among])
    pairs = among and read_table(among, "among", None, source.encoding)

    def table(fit: Any) -> Any:
        return fit.next_ratings(count, among=pairs, per_rater=per_rater).set_index("item")

    _answer(table, source, model, anchors, out, json)


def _answer(
    ask: Callable[[Any], Any],
    source: Source,
    model: str,
    anchors: Path | None,
    out: Path | None,
    json: bool,
) -> Any:
    """Fit the model, and write the table that `ask` makes of each question's fit."""
    from bayes_raters.dawid_skene import Labelling

    def checked(fit: Any) -> Any:
        fit.data.require_classes("This command")
        table = ask(fit)
        # As objects, whole numbers stay whole beside another question's labels.
        labels = table.columns.intersection(["label", "expected", "runner_up"])
        return table.astype(dict.fromkeys(labels, object))

    results.check_outputs([out], [*source.paths(), model, anchors])
    if not issubclass((chosen := br.read_model(model)).fit_type(), Labelling):
        raise InputError(
            f"{chosen.name} does not say how each rater errs. Use --model ensemble or dawid-skene."
        )
    fit = fitting.learn(model, "fit", source, anchors)[1]
    return results.answer(fit, checked, out, json)


COMMANDS: list[Callable[..., None]] = [raters, mistakes, doubtful, settled, next_ratings]
