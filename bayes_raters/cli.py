"""The ``bayes-raters`` command. docs/command-line.md is its manual.

Models and pandas are reached through ``br``, on first use, so that ``--help`` loads neither.
"""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import bayes_raters as br
from bayes_raters import cli_options as flag
from bayes_raters import cli_output as output
from bayes_raters.cli_options import ItemsSource, Source
from bayes_raters.data.errors import InputError

app = typer.Typer(
    help="Learn from raters who disagree. Start with: compare RATINGS --report report.html",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is one line on stderr."""
    if arguments is None:
        arguments = sys.argv[1:]
        output.own_the_process()
    try:
        with output.plain_warnings():
            return app(arguments or ["--help"], "bayes-raters", standalone_mode=False) or 0
    except KeyboardInterrupt:
        return 130
    except typer.TyperException as error:
        output.say(f"Error: {error.format_message()} See --help.")
        return error.exit_code
    except InputError as error:
        output.say(f"Error: {error}")
    except BrokenExecutor:
        output.say("Error: A worker was stopped, most likely for want of memory. Try --n-jobs 1.")
    except MemoryError:
        output.say("Error: Out of memory. Use fewer ratings, features, draws or --n-jobs.")
    except OSError as error:
        output.say(f"Error: {error}")
        try:
            sys.stdout.flush()
        except OSError:  # Or Python would try again as it exits, and print a traceback.
            with suppress(OSError):
                sys.stdout.close()
    return 1


def _command(panel: str) -> Callable[[Callable[..., None]], Any]:
    return lambda function: app.command(rich_help_panel=panel)(flag.with_flags(function))


def _show_version(wanted: bool) -> None:
    if wanted:
        output.show(f"bayes-raters {br.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


@_command("Analyse")
def compare(
    source: Source,
    report: flag.ReportFile = None,
    title: flag.Title = None,
    models: flag.Models = None,
    task: flag.Task = None,
    target: Annotated[str, Option(help="Score against majority, gold or ratings.")] = "majority",
    folds: flag.Folds = 5,
    random_seed: flag.Seed = 0,
    n_jobs: flag.Jobs = None,
    json: flag.Json = False,
) -> None:
    """Compare models on held-out data, and say whether their differences are real."""
    output.check_outputs([report], [*source.paths(), *(models or ())])
    data = source.read()
    with output.working(_jobs(n_jobs, data)) as work:
        result = br.compare(data, task, folds, random_seed, models, target, **work)
    try:
        if report:
            _report(data, report, title or source.ratings.name, comparison=result)
    finally:  # The comparison is shown even if the report cannot be written.
        if json:
            about = ("task", "target", "method", "best", "verdict", "table")
            output.show_json({name: getattr(result, name) for name in about})
        else:
            output.show(result)


@_command("Analyse")
def consensus(
    source: Source,
    model: Annotated[
        str, Option(help=f"One of {flag.MODELS}.", autocompletion=flag.model_names)
    ] = "dawid-skene",
    anchors: flag.Anchors = None,
    probabilities: flag.Probabilities = False,
    out: flag.TableFile = None,
    json: flag.Json = False,
) -> None:
    """Give each rated item's label and its probability, as CSV."""
    output.check_outputs([out], [*source.paths(), model, anchors])
    _, result = _learn(model, "fit", source, anchors)
    output.show_labels(result.consensus_proba(), probabilities, json, out)


@_command("Analyse")
def agreement(
    source: Source,
    coefficients: Annotated[
        list[str] | None, flag.listed("Names or parts of names, such as alpha, kappa or icc.")
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Each subgroup apart: group, or an item or rater column."),
    ] = None,
    pairs: Annotated[bool, Option("--pairs", help="Each pair of raters apart.")] = False,
    intervals: Annotated[bool, Option(help="Give 95% confidence intervals.")] = True,
    json: flag.Json = False,
) -> None:
    """Measure how far raters agree: kappas, alpha, AC1 and ICCs."""
    with output.busy("Measuring agreement"):
        table = br.agreement(
            source.read(), coefficients=coefficients, by=by, pairs=pairs, intervals=intervals
        )
    if json:
        return output.show_json(table)
    notes = table.pop("note")
    lines = table.to_string(float_format="{:.3f}".format, na_rep="-").split("\n")
    notes = ["note", *[""] * (len(lines) - len(notes) - 1), *notes]
    output.show("\n".join(f"{a}  {b}".rstrip() for a, b in zip(lines, notes, strict=True)))


@_command("Fit and reuse a model")
def fit(
    model: flag.ModelName,
    source: Source,
    out: flag.FitFile,
    anchors: flag.Anchors = None,
    json: flag.Json = False,
) -> None:
    """Fit a model by its mode, which is quick, and save it."""
    output.check_outputs([out], [*source.paths(), model, anchors])
    _save(_learn(model, "fit", source, anchors)[1], out, json)


@_command("Fit and reuse a model")
def sample(
    model: flag.ModelName,
    source: Source,
    out: flag.FitFile,
    report: flag.ReportFile = None,
    title: flag.Title = None,
    anchors: flag.Anchors = None,
    draws: Annotated[int | None, Option(help="Draws to keep from each chain.")] = None,
    tune: Annotated[int | None, Option(help="Warm-up draws of each chain.")] = None,
    chains: Annotated[int | None, Option(help="The number of chains.")] = None,
    target_accept: Annotated[float | None, Option(help="Raise it to cure divergences.")] = None,
    random_seed: flag.Seed = 0,
    json: flag.Json = False,
) -> None:
    """Draw from the posterior of mrcl or dawid-skene by NUTS, and save the draws."""
    output.check_outputs([out, report], [*source.paths(), model, anchors])
    nuts = _given(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    data, result = _learn(model, "sample", source, anchors, random_seed=random_seed, **nuts)
    _save(result, out, json)
    if report:
        with output.working(_jobs(None, data)) as work:
            _report(data, report, title or source.ratings.name, fit=result, n_jobs=work["n_jobs"])


@_command("Fit and reuse a model")
def predict(
    saved: flag.SavedFit,
    source: ItemsSource,
    probabilities: flag.Probabilities = False,
    out: flag.TableFile = None,
    json: flag.Json = False,
) -> None:
    """Predict the consensus of new items from their features, with a saved mrcl fit."""
    output.check_outputs([out], [*source.paths(), saved])
    ask = _saved_method(saved, "predict_proba", "predict from features. Fit mrcl with --items")
    output.show_labels(ask(source.read()), probabilities, json, out)


@_command("Fit and reuse a model")
def score(
    saved: flag.SavedFit,
    source: Source,
    probabilities: flag.Probabilities = False,
    out: flag.TableFile = None,
    json: flag.Json = False,
) -> None:
    """Label items from new ratings, with a saved dawid-skene fit."""
    output.check_outputs([out], [*source.paths(), saved])
    ask = _saved_method(saved, "score", "score new ratings. Fit dawid-skene")
    output.show_labels(ask(source.read()), probabilities, json, out)


@_command("Run a study")
def mrcl_study(
    source: Source,
    out: flag.Folder = None,
    models: flag.Models = None,
    baselines: flag.Baselines = None,
    grid: Annotated[str, Option(help="The baselines' tuning: quick or paper.")] = "quick",
    folds: Annotated[int | None, Option(help="By default one for each group, or 5.")] = None,
    inner_folds: Annotated[int | None, Option(help="The folds for tuning.")] = None,
    min_ratings: Annotated[int, Option(help="Leave out raters with fewer ratings.")] = 10,
    random_seed: flag.Seed = 0,
    n_jobs: flag.Jobs = None,
    json: flag.Json = False,
) -> None:
    """Nested cross-validation of MRCL against the paper's six baselines."""
    output.check_folder(out)
    settings = _given(models=models, baselines=baselines, folds=folds, inner_folds=inner_folds)
    data = source.read()
    with output.working(_jobs(n_jobs, data, passes=100)) as work:
        study = br.mrcl_study(
            data, grid=grid, min_ratings=min_ratings, random_seed=random_seed, **settings, **work
        )
    output.show_study(study, "mrcl", json, out, source.paths())


@_command("Run a study")
def sparse_labelling(
    source: Source,
    out: flag.Folder = None,
    k: Annotated[list[str] | None, flag.listed("The numbers of raters an item to try.")] = None,
    repeats: Annotated[int, Option(help="Random panels of each size.")] = 10,
    models: flag.Models = None,
    baselines: flag.Baselines = None,
    task: flag.Task = None,
    target: Annotated[str, Option(help="Score against majority or gold.")] = "majority",
    folds: flag.Folds = 5,
    random_seed: flag.Seed = 0,
    n_jobs: flag.Jobs = None,
    json: flag.Json = False,
) -> None:
    """Thin the panel to k raters an item, to find how many an item needs."""
    output.check_folder(out)
    settings = _given(k=flag.numbers(int, k, "--k"), models=models, baselines=baselines, task=task)
    settings |= {"repeats": repeats, "target": target, "folds": folds, "random_seed": random_seed}
    data = source.read()
    with output.working(_jobs(n_jobs, data, passes=3 * repeats)) as work:
        study = br.sparse_labelling(data, **settings, **work)
    output.show_study(study, "sparse", json, out, source.paths())


@_command("Run a study")
def weighted_vote_study(
    source: Source,
    out: flag.Folder = None,
    model: Annotated[
        str, Option(metavar="SPEC", help="A weighted vote's .toml.")
    ] = "weighted-vote",
    thresholds: Annotated[list[str] | None, flag.listed("Shares from 0.5 to 1.")] = None,
    tune: Annotated[bool, Option(help="Choose the weights' settings on held-out loss.")] = True,
    folds: flag.Folds = 5,
    random_seed: flag.Seed = 0,
    n_jobs: Annotated[int, Option("--n-jobs", "--jobs", help="Processes; -1 is all cores.")] = 1,
    json: flag.Json = False,
) -> None:
    """Set the weighted vote beside the unweighted one, over thresholds."""
    output.check_folder(out)
    settings = _given(thresholds=flag.numbers(float, thresholds, "--thresholds"))
    vote: Any = br.read_model(model)
    with output.working(n_jobs) as work:
        study = br.weighted_vote_study(
            source.read(), vote, folds=folds, tune=tune, random_seed=random_seed, **settings, **work
        )
    output.show_study(study, "weighted-vote", json, out, source.paths())


def _given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave. The others keep the library's defaults."""
    return {name: value for name, value in settings.items() if value is not None}


def _jobs(asked: int | None, data: Any, passes: int = 1) -> int:
    """The processes for so many comparisons: one, unless others would repay their start-up.

    Each holds its own copy of a fit, so a large machine is not filled unasked.
    """
    from joblib import cpu_count

    if asked is not None:
        return asked
    # A million is about the two or three seconds of fitting that starting workers costs.
    work = passes * len(data) * (len(data.labels) - 1)
    work *= 250 if data.item_table.has_features else 1
    return min(cpu_count(), 5) if work >= 1_000_000 else 1


def _learn(
    name: str, how: str, source: Source, anchors: Path | None, **settings: Any
) -> tuple[Any, Any]:
    """The ratings, and what the model's ``fit`` or ``sample`` makes of them."""
    from bayes_raters.data.files import read_table

    model = br.read_model(name)
    if (method := getattr(model, how, None)) is None:
        raise InputError(f"{model.name} cannot be sampled. Use fit, or sample mrcl or dawid-skene.")
    takes = signature(method).parameters
    if anchors is not None:
        if "anchors" not in takes:
            raise InputError(f"{model.name} takes no --anchors. Use dawid-skene, or drop them.")
        gold = str(anchors) == "gold"
        settings["anchors"] = "gold" if gold else read_table(anchors, "gold", None, source.encoding)
    with output.busy("Reading"):
        data = source.read()
    if "progress" not in takes:
        with output.busy("Fitting"):
            return data, method(data, **settings)
    if watched := sys.stderr.isatty():  # The model may draw a bar, which a spinner would overwrite.
        output.say(f"Learning {model.name} from {len(data):,} ratings…")
    return data, method(data, progress=watched, **settings)


def _save(result: Any, path: Path, json: bool) -> None:
    with output.busy("Saving"):
        result.save(path)
    output.say(f"Wrote {path}")
    if not json:
        return output.show(result)
    checks = result.diagnostics
    output.show_json(
        {
            "model": result.model.name,
            "settings": result.model.settings(),
            "summary": result.summary(),
            "diagnostics": checks and asdict(checks) | {"converged": checks.converged},
            "raters": result.raters(),
        }
    )


def _saved_method(path: Path, method: str, remedy: str) -> Any:
    result = br.load(path)
    if not hasattr(result, method):
        raise InputError(f"{path} holds a {result.model.name} fit, which cannot {remedy}.")
    return getattr(result, method)


def _report(data: Any, path: Path, title: str, **results: Any) -> None:
    with output.busy("Writing the report"):
        br.write_report(data, path, title=title, **results)
    output.say(f"Wrote {path}")
