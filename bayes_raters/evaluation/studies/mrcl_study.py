"""The study design of the MRCL paper, on any ratings with features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.folds import has_groups
from bayes_raters.base.model import require_choice, require_count
from bayes_raters.base.per_question import per_question
from bayes_raters.base.scores import class_scores, macro
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.jackknife import Jackknife
from bayes_raters.evaluation.loop import cross_validate
from bayes_raters.evaluation.predictions import Answer, both_answers
from bayes_raters.evaluation.rivals.baselines import LEARNERS, Baseline
from bayes_raters.evaluation.rivals.entrants import Models, named_models
from bayes_raters.evaluation.splits import Split, choose_task, make_splits, prepared
from bayes_raters.evaluation.studies.significance import paper_test
from bayes_raters.evaluation.studies.study_result import Study, metrics, require_labels, scores_by
from bayes_raters.evaluation.studies.tuned import Tuned
from bayes_raters.mrcl.paper import PaperMRCL

PAPER_GRIDS: dict[str, dict[str, list[Any]]] = {
    "logistic": {"rho": [float(f"{k}e{n}") for n in range(-8, 1) for k in (1, 5)]},
    "forest": {"n_estimators": [10, 20, 50, 100, 200], "max_features": [20, 30, 40, 60, None]},
    "boosting": {
        "learning_rate": [1e-3, 1e-2, 0.1, 0.5, 1.0],
        "n_estimators": [20, 50, 100, 200, 300],
        "max_features": [None],
    },
}
# Tuned on log loss, a logistic with few ratings often predicts one label. That would flatter MRCL,
# which is tuned on F1, so even the quick logistic is tuned on F1 too.
GRIDS = {"paper": PAPER_GRIDS, "quick": {"logistic": {"rho": [1e-3, 0.03, 1.0]}}}
MOST_FEATURES = 1_000


@per_question
def mrcl_study(
    data: Ratings,
    *,
    folds: int | None = None,
    inner_folds: int | None = None,
    grid: str = "quick",
    models: Models | None = None,
    baselines: Sequence[str] = LEARNERS,
    min_ratings: int = 10,
    random_seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> MRCLStudy:
    """Run nested cross-validation of MRCL against the paper's six baselines.

    As in the paper, a tied vote goes to the earliest label, in targets and predictions alike.

    Parameters
    ----------
    folds, inner_folds
        For scoring and for tuning. None leaves one group out, or without groups is 5.
    grid
        ``"paper"`` tunes the baselines over the paper's grids, which can take hours.
        ``"quick"`` tries three penalties for the logistic, by default in three inner folds, and
        uses the trees of `Baseline` as they are.
    models
        In place of the paper's MRCL and the default one. The first is tested against all others.
    baselines
        The learners that are each fitted to the majority label, and per rater with a vote.
    min_ratings
        Raters with fewer ratings are left out of the whole study.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate(items=60, raters=5, features=3, groups=3, random_seed=0)
    >>> study = br.mrcl_study(data, models=[br.MRCL.paper(0.1, 0.01)], baselines=["logistic"])
    >>> list(study.tables()["gpe"])
    ['accuracy', 'f1', 'recall', 'precision']
    """
    data = prepared(data, random_seed)
    require_labels(data)
    data.require_rater_ids("The study")
    data = _with_regular_raters(data, min_ratings)
    task = choose_task(data, "new_items", "majority")
    if not has_groups(data):
        folds = 5 if folds is None else folds
    if inner_folds is not None:
        require_count("inner_folds", inner_folds, 2)
    if models is None:
        models = [PaperMRCL(min_ratings=1, folds=inner_folds), "mrcl"]
    named = study_models(models, paper_baselines(data, baselines, grid, inner_folds))
    splits = make_splits(data, task, "majority", folds, random_seed)
    items, ratings = Cases.of_items(splits, keep_ties=True), Cases.of_ratings(data, splits)
    results = cross_validate(data, named, splits, _ask, n_jobs, progress)

    def comparison(target: str, cases: Cases, part: int) -> Comparison:
        joined = {name: cases.join([a[part] for a in each]) for name, each in results.items()}
        return Comparison(
            data, task, target, cases, {n: a.without_ties() for n, a in joined.items()}
        )

    importance = {
        name: _mean_importance([answer[2] for answer in answers])
        for name, answers in results.items()
        if answers[0][2] is not None
    }
    return MRCLStudy(
        comparison("majority", items, 0), comparison("ratings", ratings, 1), importance
    )


def study_models(
    models: Models, baselines: Mapping[str, Any], median: bool = False
) -> dict[str, Any]:
    """`named_models`, of which a study needs one besides the commonest label."""
    named = named_models(models, baselines, median=median)
    if len(named) < 2:
        raise InputError("There is no model to study. Name at least one model or baseline.")
    return named


def paper_baselines(
    data: Ratings, learners: Sequence[str], grid: str, inner_folds: int | None
) -> dict[str, Any]:
    """Each learner per rater and on the majority label, tuned on the F1 of the consensus."""
    require_choice("grid", grid, list(GRIDS))
    items, models = data.item_table, dict[str, Any]()
    width = items.table.shape[1] if items.text is None and items.matrix is None else np.inf
    learners = [learners] if isinstance(learners, str) else learners
    folds = inner_folds or (3 if grid == "quick" else None if has_groups(data) else 5)
    for labels, learner in product(("per-rater", "majority"), learners):
        require_choice("A baseline", learner, LEARNERS)
        plain = Baseline(learner, labels, "earliest", median=False)
        axes = GRIDS[grid].get(learner, {})
        settings = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        candidates = [
            replace(plain, settings=setting)
            for setting in settings
            if not setting.get("max_features") or setting["max_features"] < width
        ]
        models[plain.name] = Tuned(candidates, "new_items", folds, as_paper=True)
    return models


@dataclass(frozen=True, eq=False, repr=False)
class MRCLStudy(Study):
    """The result of `mrcl_study`.

    Attributes
    ----------
    consensus, individual
        The comparisons on items' majorities (GPE) and on single ratings (IPE).
    importance
        For each model that has weights, their mean size over folds, rater × feature.
    """

    consensus: Comparison
    individual: Comparison
    importance: Mapping[str, pd.DataFrame]

    @property
    def reference(self) -> str:
        """The model that is tested against the others."""
        return next(iter(self.consensus.answers))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that docs/studies.md describes, by name."""
        tables = {
            "gpe": self.gpe,
            "ipe": self.ipe,
            "significance": self.significance,
            "intervals": self.consensus.table,
            "per_class": self.per_class,
            "per_rater": self.per_rater,
            "per_fold": self.per_fold,
        }
        if self.importance:
            tables["importance"] = next(iter(self.importance.values()))
        return tables

    @cached_property
    def gpe(self) -> pd.DataFrame:
        """Global performance, from the confusion counts summed over folds."""
        cases, answers = self.consensus.cases, self.consensus.answers
        confusion = np.array([cases.confusion(answer) for answer in answers.values()])
        return pd.DataFrame(metrics(confusion), pd.Index(list(answers), name="model"))

    @cached_property
    def ipe(self) -> pd.DataFrame:
        """Individual performance, averaged over raters, and the log loss over all ratings."""
        table = self.per_rater.drop(columns="cases").groupby("model", sort=False).mean()
        return table.assign(log_loss=self.individual.table["log_loss"])

    @cached_property
    def per_rater(self) -> pd.DataFrame:
        """How well each rater's own labels are predicted."""
        return scores_by(self.individual, self.individual.cases.rater, self.consensus.data.raters)

    @cached_property
    def per_fold(self) -> pd.DataFrame:
        """Global performance within each fold."""
        fold = self.consensus.cases.fold
        return scores_by(self.consensus, fold, pd.RangeIndex(fold.max() + 1, name="fold"))

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """Each label against the rest: globally, and its F1 averaged over raters."""
        items, ratings, frames = self.consensus, self.individual, {}
        for name, answer in items.answers.items():
            confusion = items.cases.confusion(answer)
            each = ratings.cases.confusion(ratings.answers[name], ratings.cases.rater)
            columns = {"cases": confusion.sum(axis=1).astype(int), **class_scores(confusion)}
            columns["ipe_f1"] = macro(class_scores(each)["f1"].T)
            frames[name] = pd.DataFrame(columns, items.data.labels.rename("label"))
        return pd.concat(frames, names=["model"])

    @cached_property
    def significance(self) -> pd.DataFrame:
        """The paper's tests of F1, over folds for GPE and raters for IPE, beside 90% intervals.

        ``lead`` is the reference's F1 minus the other model's.
        """
        rows, gaps = {}, self.consensus.differences(self.reference, "macro_f1")
        for measure, table in (("gpe", self.per_fold), ("ipe", self.per_rater)):
            ours = table.loc[self.reference, "f1"].to_numpy()
            for name in self.gpe.index[1:]:
                theirs = table.loc[name, "f1"].to_numpy()
                gap = theirs[0] - ours[0], -1.0, 1.0
                if measure == "gpe":
                    gap = tuple(gaps.loc[name, ["difference", "lower", "upper"]])
                elif len(ours) > 1:
                    gap = Jackknife.of_mean(theirs).minus(Jackknife.of_mean(ours))[:3]
                lead = {"lead": -gap[0], "lower": -gap[2], "upper": -gap[1]}
                rows[measure, name] = lead | paper_test(ours, theirs)
        return pd.DataFrame.from_dict(rows, "index").rename_axis(["measure", "model"])

    def _sections(self) -> list[tuple[str, pd.DataFrame]]:
        tests = self.significance[["lead", "lower", "upper", "test", "p"]]
        gpe = "Global performance (GPE), ties going to the earliest label."
        return [
            (f"{gpe} {self.consensus.method}", self.gpe),
            ("Individual performance (IPE), averaged over raters", self.ipe),
            (f"The lead of {self.reference} in F1, with the paper's one-sided test", tests),
        ]


def _with_regular_raters(data: Ratings, least: int) -> Ratings:
    if data.rater_counts.max() < require_count("min_ratings", least):
        raise InputError(f"No rater has {least} ratings. Lower min_ratings.")
    return data.take(data.rater_counts[data.rater] >= least)


def _ask(model: Any, fit: Any, data: Ratings, split: Split) -> tuple[Answer, Answer, Any]:
    sizes = None
    if hasattr(fit, "importance"):
        sizes = fit.importance(by_rater=True)
        sizes = sizes[data.rater_counts[data.raters.get_indexer(sizes.index)] > 0]
        if sizes.shape[1] > MOST_FEATURES:  # A vocabulary per rater and fold would fill memory.
            sizes = sizes.iloc[:, np.argsort(-sizes.mean().to_numpy())[:MOST_FEATURES]]
    return *both_answers(model, fit, data, split), sizes


def _mean_importance(folds: list[pd.DataFrame]) -> pd.DataFrame:
    """A feature that a fold did not use has no weight there."""
    unique = [fold.loc[:, ~fold.columns.duplicated()] for fold in folds]
    return pd.concat(unique).fillna(0).copy().groupby(level=0, sort=False).mean()
