"""The commands that describe ratings: compare and agreement."""

from typing import Annotated

from typer import BadParameter, Option

import bayes_raters as br
from bayes_raters.cli import flags, results
from bayes_raters.cli.messages import busy
from bayes_raters.cli.processes import working
from bayes_raters.cli.sources import Source


def compare(
    source: Source,
    report: flags.ReportFile = None,
    title: flags.Title = None,
    reference: Annotated[
        list[str] | None,
        flags.listed("For the report: the people against whom the other raters are judges."),
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="For the report: estimates for each level of this column."),
    ] = None,
    models: Annotated[
        list[str] | None,
        flags.listed(
            f"The models: any of {flags.MODELS}; median-vote for grades; mean, median or ridge for "
            "scores; or crowd-kit's, such as mace.",
            "--model",
            "--models",
            autocompletion=flags.model_names,
        ),
    ] = None,
    task: flags.Task = None,
    target: Annotated[str, Option(help="Score against majority, gold or ratings.")] = "majority",
    folds: flags.Folds = 5,
    random_seed: flags.Seed = 0,
    n_jobs: flags.Jobs = None,
    prob: flags.Prob = 0.9,
    json: flags.Json = False,
) -> None:
    """Compare models on held-out data, and say whether their differences are real."""
    results.check_outputs([report], [*source.paths(), *(models or ())])
    if not report and (reference or by):
        raise BadParameter(
            "they shape the report, so give --report.", param_hint="--reference/--by"
        )
    data = source.read()
    if report:
        from bayes_raters.report.page import check_report

        check_report(data, report, reference, by)
    with working(n_jobs, data) as work:
        result = br.compare(data, task, folds, random_seed, models, target, prob=prob, **work)
    try:
        if report:
            title = title or source.ratings.name
            results.write_report(data, report, title, comparison=result, reference=reference, by=by)
    finally:  # The comparison is shown even if the report cannot be written.
        if json:
            about = ("task", "target", "question", "method", "best", "verdict", "table")
            more = {
                "gold": results.of_each(result, lambda own: own.on_gold and own.on_gold.table),
                "left_out": results.of_each(result, lambda own: dict(own.left_out)),
            }
            results.show_json({name: getattr(result, name) for name in about} | more)
        else:
            results.show(result)


def agreement(
    source: Source,
    coefficients: Annotated[
        list[str] | None, flags.listed("Names or parts of names, such as alpha, kappa or icc.")
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Each subgroup apart: group, or any other column."),
    ] = None,
    pairs: Annotated[bool, Option("--pairs", help="Each pair of raters apart.")] = False,
    intervals: Annotated[bool, Option(help="Give confidence intervals.")] = True,
    prob: flags.Prob = 0.95,
    json: flags.Json = False,
) -> None:
    """Measure how far raters agree: kappas, alpha, AC1, AC2 and ICCs."""
    with busy("Measuring agreement"):
        table = br.agreement(
            source.read(),
            coefficients=coefficients,
            by=by,
            pairs=pairs,
            intervals=intervals,
            prob=prob,
        )
    if json:
        return results.show_json(table)
    notes = table.pop("note")
    lines = table.to_string(float_format="{:.3f}".format, na_rep="-").split("\n")
    notes = ["note", *[""] * (len(lines) - len(notes) - 1), *notes]
    results.show("\n".join(f"{a}  {b}".rstrip() for a, b in zip(lines, notes, strict=True)))
