"""The MRCL paper's sparse-labelling experiment: how many raters does an item need?"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.model import is_number, require_choice, require_count
from bayes_raters.base.panels import one_sided
from bayes_raters.base.per_question import per_question
from bayes_raters.base.scores import macro, macro_f1
from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.compare import default_models
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.loop import cross_validate
from bayes_raters.evaluation.predictions import both_answers, item_answer
from bayes_raters.evaluation.rivals.baselines import COMMONEST
from bayes_raters.evaluation.rivals.entrants import Models
from bayes_raters.evaluation.splits import (
    Split,
    choose_task,
    held_out_ratings,
    keeping,
    make_splits,
    prepared,
    shuffled_seats,
)
from bayes_raters.evaluation.studies.mrcl_study import paper_baselines, study_models
from bayes_raters.evaluation.studies.significance import paper_test
from bayes_raters.evaluation.studies.study_result import Study, require_labels, scores_by

PANELS = (1, 2, 3, 4, 5, 7, 10, 15, 20)
DRAWS = 30


@per_question
def thin(data: Ratings, k: int, random_seed: int | None = 0) -> Ratings:
    """Keep k random raters of each item, and the labels' proportions as nearly as chance allows.

    Examples
    --------
    >>> import bayes_raters as br
    >>> len(br.thin(br.simulate(items=50, raters=9, ratings_per_item=9, random_seed=0), 4))
    200
    """
    data = prepared(data, random_seed)
    seat = _seats(data, _sizes([k]), np.random.default_rng(random_seed))
    return keeping(data, seat < k)


@per_question
def sparse_labelling(
    data: Ratings,
    k: int | Iterable[int] | None = None,
    *,
    repeats: int = 10,
    task: str | None = None,
    target: str = "majority",
    folds: int | None = 5,
    models: Models | None = None,
    baselines: Sequence[str] = (),
    random_seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> SparseLabelling:
    """Score models that see only k raters of each item, for several k and random panels.

    Every k has the same target: gold, the full panel's majority on new items, or on rated items
    the majority of the raters beyond the largest k; for ordered labels, their median. `baselines`
    is as in `mrcl_study`, and the other arguments are those of `compare`.

    Examples
    --------
    >>> import bayes_raters as br
    >>> data = br.simulate_dawid_skene(raters=9, ratings_per_item=9, random_seed=0)
    >>> result = br.sparse_labelling(data, [1, 5], repeats=2, models=["majority-vote"])
    >>> int(result.raters_needed()["majority-vote"])
    5
    """
    data = prepared(data, random_seed)
    require_labels(data)
    require_choice("target", target, ("majority", "gold"))
    task, repeats = choose_task(data, task, target), require_count("repeats", repeats)
    new, rng = task == "new_items", np.random.default_rng(random_seed)
    needs_judges = not new and target == "majority"
    panel = shuffled_seats(data, rng)[1][data.rated]
    usual = int(np.median(panel)) // (2 if needs_judges else 1)
    sizes = _sizes([n for n in PANELS if n <= max(usual, 1)] if k is None else k)
    if sizes[-1] > (most := panel.max() - needs_judges):
        spare = ", and one must be left to score against" if needs_judges else ""
        raise InputError(
            f"k is {sizes[-1]}, but no item has more than {panel.max()} raters{spare}. "
            + (f"Give at most {most}." if most else "Give item features or gold.")
        )
    median = data.graded
    if models is None:  # The ensemble stands in only where Dawid-Skene cannot run.
        spare = "dawid-skene" if not data.has_rater_ids or len(one_sided(data)) else "ensemble"
        # The many fits of a study are worth MRCL's time only where it has features or grades.
        unused = {spare, *["mrcl"] * (not data.item_table.has_features and not median)}
        models = [name for name in default_models(data, task, target)[0] if name not in unused]
    named = study_models(models, paper_baselines(data, baselines, "quick", None), median)

    whole = [] if needs_judges else make_splits(data, task, target, folds, random_seed)
    seats = [_seats(data, sizes, rng) for _ in range(repeats)]
    comparisons, scores = {}, {}
    for size in sizes:
        if needs_judges:
            splits = [held_out_ratings(data, seat < size, seat >= sizes[-1]) for seat in seats]
        else:
            splits = [
                replace(s, visible=s.visible & (seat < size)) for seat in seats for s in whole
            ]
        ask: Any = both_answers if new else item_answer
        results = cross_validate(data, named, splits, ask, n_jobs, progress)
        cases = Cases.of_items(splits, median=median)
        answers = {n: cases.join([a[0] for a in r] if new else r) for n, r in results.items()}
        comparisons[size] = Comparison(data, task, target, cases, answers, median=median)
        repeat = cases.fold // (len(splits) // repeats)
        each = scores_by(comparisons[size], repeat, pd.RangeIndex(repeats, name="repeat"))
        scores[size] = pd.DataFrame({"consensus_loss": 1 - each["accuracy"], "gpe_f1": each["f1"]})
        if new:
            ipe = [_ipe(data, whole, [a[1] for a in folded]) for folded in results.values()]
            scores[size]["ipe_f1"] = np.concatenate(ipe)
    return SparseLabelling(comparisons, pd.concat(scores, names=["k"]))


@dataclass(frozen=True, eq=False, repr=False)
class SparseLabelling(Study):
    """The result of `sparse_labelling`.

    Attributes
    ----------
    comparisons
        For each k, the comparison over all repeats.
    repeats
        The scores of each k, model and repeat.
    """

    comparisons: Mapping[int, Comparison]
    repeats: pd.DataFrame

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each k and model: consensus loss with its 90% interval, and the mean F1 scores."""
        intervals = pd.concat({k: c.table for k, c in self.comparisons.items()}, names=["k"])
        means = self.repeats.groupby(["k", "model"], sort=False).mean()
        columns = ["consensus_loss", "consensus_loss_lower", "consensus_loss_upper", "log_loss"]
        return intervals[columns].reindex(means.index).join(means.drop(columns="consensus_loss"))

    @cached_property
    def significance(self) -> pd.DataFrame:
        """The paper's test, over repeats, of the first model's F1 against each other's.

        Repeats share their items, so it allows for the draw of raters only.
        """
        rows, first = {}, self.table.index[0][1]
        each = dict(iter(self.repeats.groupby(["k", "model"], sort=False)))
        for (k, name), theirs in each.items():
            for column in theirs.columns[1:] if name != first else []:
                pair = each[k, first][column].to_numpy(), theirs[column].to_numpy()
                lead = {"lead": np.mean(pair[0] - pair[1])}
                rows[k, column.removesuffix("_f1"), name] = lead | paper_test(*pair)
        index = pd.MultiIndex.from_tuples(list(rows), names=["k", "measure", "model"])
        return pd.DataFrame(list(rows.values()), index)

    def raters_needed(self, tolerance: float = 0.01) -> pd.Series:
        """For each model, the least k whose consensus loss is this close to its best."""
        if not is_number(tolerance, 0):
            raise InputError(f"tolerance is {tolerance!r}: give a loss of 0 or more, such as 0.01.")
        losses = self._losses().drop(columns=COMMONEST)
        return (losses <= losses.min() + tolerance).idxmax().rename("k")

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that docs/studies.md describes, by name."""
        return {
            "sweep": self.table,
            "raters_needed": self.raters_needed().to_frame(),
            "repeats": self.repeats,
            "significance": self.significance,
        }

    def _losses(self) -> pd.DataFrame:
        return self.table["consensus_loss"].unstack("model")[self.table.index.unique("model")]

    def _sections(self) -> list[tuple[str, pd.DataFrame]]:
        needed = "The fewest raters that bring a model within 0.01 of its best"
        return [
            ("Consensus loss with k raters an item", self._losses()),
            (needed, self.raters_needed().to_frame()),
        ]


def _sizes(k: Any) -> list[int]:
    sizes = list(k) if isinstance(k, Iterable) else []
    return sorted({require_count("k", size) for size in sizes or [k]})


def _seats(data: Ratings, sizes: Sequence[int], rng: np.random.Generator) -> Ints:
    """Of several random orders of each item's raters, the one that best keeps the proportions.

    Forcing them within each item would hand a small panel the answer of the full one.
    """
    classes = len(data.labels)

    def drift(draw: tuple[Ints, Ints]) -> float:
        seat, panel = draw
        total = 0.0
        for size in sizes:
            surplus: np.ndarray = (seat < size) - np.minimum(size / panel[data.item], 1)
            total += np.abs(np.bincount(data.label, surplus, classes)).sum() / size
        return round(total, 6)

    return min((shuffled_seats(data, rng) for _ in range(DRAWS)), key=drift)[0]


def _ipe(data: Ratings, folds: list[Split], answers: list[Any]) -> list[float]:
    """For each repeat, the mean over raters of the F1 of their held-out ratings."""
    cases = Cases.of_ratings(data, folds)
    repeats = (answers[start : start + len(folds)] for start in range(0, len(answers), len(folds)))
    return [float(macro(macro_f1(cases.confusion(cases.join(r), cases.rater)))) for r in repeats]
