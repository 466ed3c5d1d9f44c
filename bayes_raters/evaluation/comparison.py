"""The result of comparing models."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.folds import has_groups, item_units
from bayes_raters.base.model import require_choice, require_count
from bayes_raters.base.scores import majority
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.jackknife import (
    GRADED_SCORES,
    LEAST_PROBABILITY,
    RATER_LOSS,
    Difference,
    Jackknife,
    jackknife,
    shared_training,
)
from bayes_raters.evaluation.predictions import Answer
from bayes_raters.evaluation.rater_loss import STACKING_FOLDS, HeldOutRatings
from bayes_raters.evaluation.rivals.baselines import COMMONEST, frequencies
from bayes_raters.evaluation.splits import as_rated
from bayes_raters.evaluation.verdict import (
    ALPHA,
    PANEL,
    TRUTH,
    challengers,
    default_among,
    recommendation,
    standings,
    the,
)
from bayes_raters.evaluation.wording import for_notebook, in_words, paragraph

FEW_GROUPS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Every model's held-out predictions on the same cases, and what they show.

    Attributes
    ----------
    left_out
        The models that could not run, each with its reason.
    on_gold
        The same models scored against gold, if there is any and it was not the target.
    ratings
        On rated items, what each model expected the held-out raters to say.
    median
        Whether a panel's verdict was taken to be its median, not its majority.
    prob
        The probability inside every interval.
    """

    loss: ClassVar[str] = "consensus_loss"
    """The table's first score."""
    floor: ClassVar[str] = COMMONEST
    """The model that ignores the item, and so is the one to beat."""

    data: Ratings
    task: str
    target: str
    cases: Cases
    answers: Mapping[str, Any]
    models: Mapping[str, Any] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    on_gold: Comparison | None = None
    ratings: HeldOutRatings | None = None
    median: bool = False
    prob: float = INTERVAL

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per model, best first: its scores, their intervals, and its paired
        ``difference`` from the best in the first score, and in any ``mae`` and ``rps``."""
        rows = {}
        for name in self._order:
            scores = self._scores[name]
            row = {score: value.estimate for score, value in scores.items()}
            paired = {f"{score}_difference": score for score in GRADED_SCORES if score in scores}
            for column, score in ({"difference": self.loss} | paired).items():
                gap = scores[score].minus(self._scores[self.best][score], self.prob)
                row[column], row[f"{column}_lower"], row[f"{column}_upper"] = gap[:3]
            for score, value in scores.items():
                row[f"{score}_lower"], row[f"{score}_upper"] = value.interval(self.prob)
            rows[name] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    @property
    def best(self) -> str:
        """The model to use.

        It is the `leader`, except where held-out ratings judge rated items. Those say little about
        the truth, so there the default aggregator is kept unless gold or a clear lead unseats it.
        """
        return self._choice[0]

    @property
    def leader(self) -> str:
        """The model with the least `criterion`, and among equals the least log loss."""
        return next(iter(self._scores))

    @property
    def criterion(self) -> str:
        """The score that answers the `question`."""
        return RATER_LOSS if self.ratings else self.loss

    @property
    def question(self) -> str:
        """What the table answers: ``"predicting the panel"`` or ``"finding the truth"``."""
        return TRUTH if self.target == "gold" else PANEL

    @property
    def beats_commonest(self) -> bool:
        """Whether some model is ahead of the `floor` by more than chance would put it."""
        gaps = self.differences(self.floor, self.criterion)
        return bool(((gaps["difference"] < 0) & (gaps["p"] < ALPHA)).any())

    def differences(self, reference: str | None = None, score: str | None = None) -> pd.DataFrame:
        """Each other model's score minus that of `reference`, by default the best.

        The columns are the difference, its interval, standard error and two-sided p value. The
        `score` is by default the table's first.
        """
        reference, score = self._known(reference), score or self.loss
        require_choice("score", score, list(self._scores[reference]))
        return _gaps({name: own[score] for name, own in self._scores.items()}, reference, self.prob)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row per model and case: the target, the prediction and any probability of it."""
        data, cases = self.data, self.cases
        about = {"fold": cases.fold, "item": data.items[cases.item]}
        if cases.rater is not None:
            about["rater"] = data.raters[cases.rater]
        frames = (
            pd.DataFrame({"model": name, **about, **self._outcomes(answer)})
            for name, answer in self.answers.items()
        )
        return pd.concat(frames, ignore_index=True)

    def _outcomes(self, answer: Any) -> dict[str, Any]:
        truth, said = self.cases.truth, majority(answer.choice)
        rows = np.arange(len(truth))
        return {
            "target": self.data.labels[truth],
            "predicted": self.data.labels[said],
            "probability": answer.proba[rows, said],
            "correct": answer.choice[rows, truth],
        }

    def proba(self, model: str | None = None) -> pd.DataFrame:
        """One model's held-out probabilities, case × label, in the order of `predictions`."""
        self.data.require_classes("A probability for each label")
        answer = self.answers[self._known(model)]
        return pd.DataFrame(answer.proba, self.data.items[self.cases.item], self.data.labels)

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """For each model and band of stated probability: its mean, the share right, the cases."""
        self.data.require_classes("Calibration")
        rows, bins = self.predictions, require_count("bins", bins)
        band = np.minimum(rows["probability"] * bins + 1e-9, bins - 1).astype(int).rename("band")
        table = rows.groupby(["model", band]).agg(
            probability=("probability", "mean"),
            correct=("correct", "mean"),
            cases=("correct", "size"),
        )
        return table.loc[self._order].reset_index()

    @property
    def verdict(self) -> str:
        """In plain words: which model leads on which question, how surely, and which to use."""
        return " ".join(self._paragraphs)

    @cached_property
    def findings(self) -> list[str]:
        """For each question that was scored, who leads and whether that could be chance."""
        score = self._in_words(self._scores[self.leader][self.criterion].estimate)
        gaps = self.differences(self.leader, self.criterion)
        lines = [standings(self.leader, gaps, score, self.question)]
        if self.median and self.ratings:
            rps = self.table["rps"]
            lines.append(
                f"On the median itself, {the(str(rps.idxmin()))} has the lowest ranked "
                f"probability score, {rps.min():.3f}."
            )
        if len(self.answers) > 1 and not self.beats_commonest:
            lines.append(f"No model is shown to beat always giving the {self.floor}.")
        if self._grouped and self._unit.max() < FEW_GROUPS:
            lines.append(
                "So few groups say little about new groups: to ask about more items from the "
                "same ones, leave out the group column."
            )
        return [" ".join(lines), *(self.on_gold.findings if self.on_gold else [])]

    def _in_words(self, value: float) -> str:
        if self.ratings:
            return f"rater log loss, {value:.3f}"
        if self.target == "gold":
            items = len(np.unique(self.cases.item))
            return f"loss on the {items:,} gold labels, with {value:.1%} wrong"
        return f"consensus loss, with {value:.1%} of predictions wrong"

    @property
    def against(self) -> str:
        """What the predictions were scored against."""
        if self.target == "gold" or self.cases.rater is not None:
            return "gold" if self.target == "gold" else "each rating"
        verdict = "mean" if self.data.continuous else "median" if self.median else "majority"
        return f"the {verdict} of held-out ratings"

    @cached_property
    def advice(self) -> str:
        """What the findings do not show and, for labelling rated items, which model to use."""
        if not self.ratings or self.best == COMMONEST:
            return self._limit
        choice = recommendation(*self._choice, self._default, self.models[self.best])
        return f"{self._limit} {choice}"

    @property
    def _limit(self) -> str:
        if self.target == "gold":
            return "Predicting the panel is another question: the default target answers both."
        if self.on_gold:
            return "Predicting the panel is not the same as finding the truth."
        known = "scores" if self.data.continuous else "labels"
        return f"Finding the truth is another question, which only gold {known} can settle."

    @cached_property
    def method(self) -> str:
        """What was held out, what it was scored against, and what the intervals rest on."""
        cases, folds = self.cases, self._folds
        items, tied = len(np.unique(cases.item)), int(np.sum(~cases.scored))
        carrier = "A ridge logistic predicts from the labels"
        if self.data.continuous:
            carrier, tied = "A ridge regression predicts from the scores", 0
        carried = [name for name, answer in self.answers.items() if answer.carried]
        kind = "groups" if self._grouped else "distinct items"
        units = f"{self._unit.max() + 1:,} {kind}"
        return (
            f"{items:,} {self.task.replace('_', ' ')}, scored against {self.against}"
            + (f" in {folds} folds" if folds > 1 else "")
            + (f" ({tied:,} ties left out)" if tied else "")
            + f". {100 * self.prob:g}% intervals resample the {units}."
            + (
                " Rater log loss scores each rating by what a model expects that rater to say."
                * bool(self.ratings)
            )
            + (f" {carrier} of {in_words(map(the, carried))}." if carried else "")
        )

    def summary(self) -> pd.DataFrame:
        """`table` as text for reading: rounded, with the main intervals in brackets."""
        table, bracketed = self.table, self._bracketed
        columns: dict[str, Any] = {"consensus loss": bracketed("consensus_loss", ".3f")}
        if self.ratings:
            columns["rater log loss"] = table[RATER_LOSS].map("{:.3f}".format)
        else:
            columns["behind the best"] = ["", *bracketed("difference", "+.3f")[1:]]
        if self.on_gold:
            columns["on gold"] = self.on_gold.table["consensus_loss"].map("{:.3f}".format)
        others = {"macro F1": "macro_f1", "log loss": "log_loss", "Brier": "brier"}
        if "mae" in table:
            others = {"MAE": "mae", "RPS": "rps", "log loss": "log_loss"}
        for heading, score in others.items():
            columns[heading] = table[score].map("{:.3f}".format)
        return pd.DataFrame(columns, table.index).rename_axis(None)

    def _bracketed(self, name: str, form: str) -> list[str]:
        rows = self.table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        return [f"{v:{form}} [{low:{form}}, {high:{form}}]" for v, low, high in rows]

    def __repr__(self) -> str:
        parts = paragraph(self.method), self.summary().to_string()
        return "\n\n".join([*parts, *map(paragraph, self._paragraphs)])

    def _repr_html_(self) -> str:
        method, *verdict = (f"<p>{escape(text)}</p>" for text in [self.method, *self._paragraphs])
        return for_notebook("".join([method, self.summary().to_html(border=0), *verdict]))

    @property
    def _paragraphs(self) -> list[str]:
        missing = [f"{name} was left out. {reason}" for name, reason in self.left_out.items()]
        return [*self.findings, self.advice, *missing]

    @cached_property
    def _choice(self) -> tuple[str, str | None]:
        """The best model, and the question on which it earned that, if on any."""
        real = [name for name in self._scores if name != COMMONEST]
        if not (self.ratings and real):
            return self.leader, self.question
        best, ground = self._default or real[0], None
        gaps = self.differences(best, RATER_LOSS), self.differences(best)
        own = _gaps(self._rater_losses(self.ratings, self.ratings.plug_in), best)
        if len(ahead := challengers(gaps[0], own, gaps[1])):
            best, ground = ahead[0], PANEL
        return self._unless_gold_objects(best, ground)

    def _unless_gold_objects(self, best: str, ground: str | None) -> tuple[str, str | None]:
        if self.on_gold:
            first = next(name for name in self.on_gold._scores if name != self.floor)
            p = self.on_gold.differences(first)["p"].drop(self.floor, errors="ignore")
            rivals = p.drop(best, errors="ignore") if first == best else p[[best]]
            if len(rivals) and (rivals < ALPHA).all():
                best, ground = first, TRUTH
        return best, ground

    @property
    def _default(self) -> str | None:
        return default_among(self.models, self.left_out)

    @property
    def _order(self) -> list[str]:
        return sorted(self._scores, key=lambda name: name != self.best)

    @cached_property
    def _folds(self) -> int:
        return len(np.unique(self.cases.fold))

    @cached_property
    def _grouped(self) -> bool:
        return has_groups(as_rated(self.data, self.cases.item))

    @cached_property
    def _unit(self) -> Ints:
        return self._units(self.cases.item)

    def _units(self, item: Ints) -> Ints:
        """The unit of each case, given its item."""
        scored = as_rated(self.data, item)
        position, units = np.searchsorted(scored.rated, item), item_units(scored)
        return units[position] if units.any() else position

    @cached_property
    def _scores(self) -> dict[str, dict[str, Jackknife]]:
        """Each model's scores, the leader first."""
        scores = {name: self._jackknife(name) for name in self.answers}
        if self.ratings:
            for name, own in self._rater_losses(self.ratings, self.ratings.stacked).items():
                first, *rest = scores[name].items()
                scores[name] = dict([first, (RATER_LOSS, own), *rest])

        def rank(name: str) -> list[float]:
            then = "log_loss" if "log_loss" in scores[name] else "mae"
            return [round(scores[name][s].estimate, 9) for s in (self.criterion, then)]

        return {name: scores[name] for name in sorted(scores, key=rank)}

    def _rater_losses(
        self, ratings: HeldOutRatings, said: Mapping[str, Floats]
    ) -> dict[str, Jackknife]:
        unit = self._units(ratings.item)
        losses = {name: -np.log(said[name].clip(LEAST_PROBABILITY, 1)) for name in self.answers}
        means = {name: Jackknife.of_mean(v, unit, ratings.weight) for name, v in losses.items()}
        # Each item helps to estimate the confusion matrices that score the others.
        widening = shared_training(STACKING_FOLDS)
        return {name: replace(m, score=RATER_LOSS, widening=widening) for name, m in means.items()}

    @property
    def _widening(self) -> float:
        return shared_training(self._folds) if self.task == "new_items" else 1.0

    def _jackknife(self, model: str) -> dict[str, Jackknife]:
        truth, graded = self.cases.truth, self.data.graded
        scores = jackknife(self.answers[model], truth, self._unit, self._widening, graded)
        if model != COMMONEST:
            return scores
        shares = frequencies(np.bincount(truth, minlength=len(self.data.labels)))
        known = Answer.of(np.tile(shares, (len(truth), 1))).without_ties()
        hindsight = jackknife(known, truth, self._unit, self._widening, graded)
        return {name: replace(scores[name], hindsight=hindsight[name]) for name in scores}

    def _known(self, model: str | None) -> str:
        if model is not None and model not in self.answers:
            raise InputError(f"No model {model!r} was compared. Use {listing(self.answers, 12)}.")
        return self.best if model is None else model


def _gaps(scores: Mapping[str, Jackknife], reference: str, prob: float = INTERVAL) -> pd.DataFrame:
    rows = {n: s.minus(scores[reference], prob) for n, s in scores.items() if n != reference}
    return pd.DataFrame.from_dict(rows, "index", float, Difference._fields).rename_axis("model")
