"""The commands that run the papers' studies."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bayes_raters as br
from bayes_raters.base.files import check_writable, replacing
from bayes_raters.cli import flags, results
from bayes_raters.cli.messages import say
from bayes_raters.cli.processes import working
from bayes_raters.cli.sources import Source
from bayes_raters.common.errors import InputError
from bayes_raters.common.paths import user_path


def mrcl_study(
    source: Source,
    out: flags.Folder = None,
    models: flags.Models = None,
    baselines: flags.Baselines = None,
    grid: Annotated[str, Option(help="The baselines' tuning: quick or paper.")] = "quick",
    folds: Annotated[int | None, Option(help="By default one for each group, or 5.")] = None,
    inner_folds: Annotated[int | None, Option(help="The folds for tuning.")] = None,
    min_ratings: Annotated[int, Option(help="Leave out raters with fewer ratings.")] = 10,
    random_seed: flags.Seed = 0,
    n_jobs: flags.Jobs = None,
    json: flags.Json = False,
) -> None:
    """Nested cross-validation of MRCL against the paper's six baselines."""
    _check_folder(out)
    settings = flags.given(models=models, baselines=baselines, folds=folds, inner_folds=inner_folds)
    data = source.read()
    with working(n_jobs, data, passes=100) as work:
        study = br.mrcl_study(
            data, grid=grid, min_ratings=min_ratings, random_seed=random_seed, **settings, **work
        )
    _show_study(study, "mrcl", json, out, source.paths())


def sparse_labelling(
    source: Source,
    out: flags.Folder = None,
    k: Annotated[list[str] | None, flags.listed("The numbers of raters an item to try.")] = None,
    repeats: Annotated[int, Option(help="Random panels of each size.")] = 10,
    models: flags.Models = None,
    baselines: flags.Baselines = None,
    task: flags.Task = None,
    target: Annotated[str, Option(help="Score against majority or gold.")] = "majority",
    folds: flags.Folds = 5,
    random_seed: flags.Seed = 0,
    n_jobs: flags.Jobs = None,
    json: flags.Json = False,
) -> None:
    """Thin the panel to k raters an item, to find how many an item needs."""
    _check_folder(out)
    settings = flags.given(
        k=flags.numbers(int, k, "--k"), models=models, baselines=baselines, task=task
    )
    settings |= {"repeats": repeats, "target": target, "folds": folds, "random_seed": random_seed}
    data = source.read()
    with working(n_jobs, data, passes=3 * repeats) as work:
        study = br.sparse_labelling(data, **settings, **work)
    _show_study(study, "sparse", json, out, source.paths())


def weighted_vote_study(
    source: Source,
    out: flags.Folder = None,
    model: Annotated[
        str, Option(metavar="SPEC", help="A weighted vote's .toml.")
    ] = "weighted-vote",
    thresholds: Annotated[list[str] | None, flags.listed("Shares from 0.5 to 1.")] = None,
    tune: Annotated[bool, Option(help="Choose the weights' settings on held-out loss.")] = True,
    folds: flags.Folds = 5,
    random_seed: flags.Seed = 0,
    n_jobs: Annotated[int, Option("--n-jobs", "--jobs", help="Processes; -1 is all cores.")] = 1,
    json: flags.Json = False,
) -> None:
    """Set the weighted vote beside the unweighted one, over thresholds."""
    _check_folder(out)
    settings = flags.given(thresholds=flags.numbers(float, thresholds, "--thresholds"))
    vote: Any = br.read_model(model)
    data = source.read()
    with working(n_jobs, data) as work:
        study = br.weighted_vote_study(
            data, vote, folds=folds, tune=tune, random_seed=random_seed, **settings, **work
        )
    _show_study(study, "weighted-vote", json, out, source.paths())


def _check_folder(folder: Path | None) -> None:
    """Refuse, before any work, a folder that can be neither written in nor made."""
    if folder is not None:
        folder = user_path(folder)
        if folder.exists() and not folder.is_dir():
            raise InputError(f"Cannot write in {folder}: it is a file. Give a folder's name.")
        check_writable(folder / "table.csv" if folder.exists() else folder)


def _show_study(
    study: Any, prefix: str, as_json: bool, folder: Path | None, inputs: list[Path]
) -> None:
    """Print a study, and write its tables and figures in `folder`.

    The `prefix` keeps a table named raters or gold from replacing the user's own.
    """
    try:
        if folder is not None:
            (folder := user_path(folder)).mkdir(exist_ok=True)
            tables = {folder / f"{prefix}-{n}.csv": t for n, t in study.tables().items()}
            figures: dict[Path, Any] = {}
            for number, (question, own) in enumerate(results.by_question(study).items(), 1):
                # The number keeps apart names that differ only in what a file's name cannot hold.
                name = re.sub(r"\W+", "_", str(question))[:40]
                stem = prefix if question is None else f"{prefix}-{number}-{name}"
                figures |= {folder / f"{stem}-{n}.png": f for n, f in br.study_figures(own).items()}
            results.check_outputs([*tables, *figures], inputs)
            for path, table in tables.items():
                results.write_csv(table, path)
            for path, figure in figures.items():
                with replacing(path) as scratch:
                    figure.savefig(scratch)
            say(f"Wrote {len(tables)} tables and their figures in {folder}")
    finally:  # Hours of work are shown even if the disk is full.
        if as_json:
            results.show_json(study.tables())
        else:
            results.show(study)
