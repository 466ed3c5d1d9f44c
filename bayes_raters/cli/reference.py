"""The commands that set judges beside reference raters: estimate and check-judges."""

from typing import Annotated, Any

from typer import Option

import bayes_raters as br
from bayes_raters.cli import flags, results
from bayes_raters.cli.sources import Source

Reference = Annotated[
    list[str], flags.listed("The raters whose view counts: their ids, ATTRIBUTE=VALUE, or gold.")
]
Judges = Annotated[
    list[str] | None, flags.listed("The judges: ids or ATTRIBUTE=VALUE. By default, all others.")
]


def estimate(
    source: Source,
    reference: Reference,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Each level apart: a column of the items, or group."),
    ] = None,
    statistic: Annotated[
        str | None,
        Option(metavar="NAME", help="share, at-least or mean. By default, to suit the labels."),
    ] = None,
    differences: Annotated[
        bool, Option("--differences", help="Each level of --by minus each later one.")
    ] = False,
    judges: Judges = None,
    target: Annotated[
        str, Option(help="Shares count the reference's majority, or all its ratings.")
    ] = "majority",
    prob: flags.Prob = 0.9,
    json: flags.Json = False,
    out: flags.TableFile = None,
) -> None:
    """Estimate shares, means and differences as the reference raters would give them."""
    results.check_outputs([out], source.paths())
    table = br.estimate(
        source.read(),
        reference,
        by=by,
        statistic=statistic,
        differences=differences,
        judges=judges,
        target=target,
        prob=prob,
    )
    _show(table, json, out)


def check_judges(
    source: Source,
    reference: Reference,
    judges: Judges = None,
    epsilon: Annotated[
        float, Option(help="A judge's head start: 0.1 against a crowd, 0.2 against experts.")
    ] = 0.1,
    prob: flags.Prob = 0.9,
    json: flags.Json = False,
    out: flags.TableFile = None,
) -> None:
    """Give each judge's agreement and bias, and test whether it can stand in for a person."""
    results.check_outputs([out], source.paths())
    table = br.check_judges(source.read(), reference, judges=judges, epsilon=epsilon, prob=prob)
    _show(table, json, out)


def _show(table: Any, as_json: bool, out: Any) -> None:
    if results.wants_json(as_json, out):
        results.show_json(table, out)
    elif out:
        results.write_csv(table, out)
    else:
        results.show(_for_reading(table))


def _for_reading(table: Any) -> str:
    """The table with each interval beside its estimate, which halves its width."""
    shown = table.map(lambda value: f"{value:z.3f}" if isinstance(value, float) else value)
    for name in [name for name in table if f"{name}_lower" in table]:
        lower, upper = shown.pop(f"{name}_lower"), shown.pop(f"{name}_upper")
        shown[name] += " (" + lower + " to " + upper + ")"
    shown = shown.astype(object).mask(table[shown.columns].isna(), "-")
    return shown.loc[:, (shown != "").any()].to_string()
