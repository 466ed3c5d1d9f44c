"""The result of comparing models."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.folds import has_groups, item_units
from bayes_raters.base.model import require_choice, require_count
from bayes_raters.base.scores import majority
from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.jackknife import (
    SCORES,
    Difference,
    Jackknife,
    jackknife,
    shared_training,
)
from bayes_raters.evaluation.predictions import Answer
from bayes_raters.evaluation.rivals.baselines import frequencies
from bayes_raters.evaluation.splits import as_rated
from bayes_raters.evaluation.wording import for_notebook, in_words, paragraph

COMMONEST = "commonest label"
ALPHA = 0.05
FEW_GROUPS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Every model's held-out predictions on the same cases, and what they show."""

    data: Ratings
    task: str
    target: str
    cases: Cases
    answers: Mapping[str, Answer]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per model, best first: its scores, their 90% intervals, and its paired
        ``difference`` in consensus loss from the best."""
        rows = {}
        for name, scores in self._scores.items():
            row = {score: scores[score].estimate for score in SCORES}
            gap = scores["consensus_loss"].minus(self._scores[self.best]["consensus_loss"])
            row["difference"], row["difference_lower"], row["difference_upper"] = gap[:3]
            for score in SCORES:
                row[f"{score}_lower"], row[f"{score}_upper"] = scores[score].interval()
            rows[name] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    @property
    def best(self) -> str:
        """The model with the least consensus loss, and among equals the least log loss."""
        return next(iter(self._scores))

    @property
    def beats_commonest(self) -> bool:
        """Whether some model is ahead of the commonest label by more than chance would put it."""
        gaps = self.differences(COMMONEST)
        return bool(((gaps["difference"] < 0) & (gaps["p"] < ALPHA)).any())

    def differences(
        self, reference: str | None = None, score: str = "consensus_loss"
    ) -> pd.DataFrame:
        """Each other model's score minus that of `reference`, by default the best.

        The columns are the difference, its 90% interval, standard error and two-sided p value.
        """
        reference = self._known(reference)
        require_choice("score", score, SCORES)
        base = self._scores[reference][score]
        rows = {n: s[score].minus(base) for n, s in self._scores.items() if n != reference}
        table = pd.DataFrame.from_dict(rows, "index", columns=Difference._fields)
        return table.rename_axis("model")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row per model and case: the target, the label predicted and its probability."""
        data, cases, frames = self.data, self.cases, []
        about = {"fold": cases.fold, "item": data.items[cases.item]}
        if cases.rater is not None:
            about["rater"] = data.raters[cases.rater]
        for name, answer in self.answers.items():
            said, rows = majority(answer.choice), np.arange(len(cases.item))
            outcome = {
                "target": data.labels[cases.truth],
                "predicted": data.labels[said],
                "probability": answer.proba[rows, said],
                "correct": answer.choice[rows, cases.truth],
            }
            frames.append(pd.DataFrame({"model": name, **about, **outcome}))
        return pd.concat(frames, ignore_index=True)

    def proba(self, model: str | None = None) -> pd.DataFrame:
        """One model's held-out probabilities, case × label, in the order of `predictions`."""
        answer = self.answers[self._known(model)]
        return pd.DataFrame(answer.proba, self.data.items[self.cases.item], self.data.labels)

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """For each model and band of stated probability: its mean, the share right, the cases."""
        rows, bins = self.predictions, require_count("bins", bins)
        band = np.minimum(rows["probability"] * bins + 1e-9, bins - 1).astype(int).rename("band")
        table = rows.groupby(["model", band]).agg(
            probability=("probability", "mean"),
            correct=("correct", "mean"),
            cases=("correct", "size"),
        )
        return table.loc[list(self._scores)].reset_index()

    @cached_property
    def verdict(self) -> str:
        """In plain words, which model is best and whether its lead could be chance."""
        best, gaps = self.best, self.differences()
        p = gaps["p"]
        # The leader was picked after looking, so a clear lead allows for every pair of models.
        clear = p * len(self.answers) * (len(self.answers) - 1) / 2 < ALPHA
        loss = self._scores[best]["consensus_loss"].estimate
        level = [best, *gaps.index[gaps["difference"] < 1e-12]]
        lead = f"{best} has" if len(level) == 1 else f"{in_words(level)} share"
        lines = [f"{lead} the lowest consensus loss, with {loss:.1%} of predictions wrong."]
        for chosen, finding in [
            (clear, "clearly better than {}: chance is an unlikely cause"),
            (~clear & (p < ALPHA), "probably better than {}, but only more data can confirm it"),
            (p >= ALPHA, "not reliably better than {}: the difference could be chance"),
        ]:
            if names := [name for name in gaps.index[chosen] if name not in level]:
                names = [f"the {name}" if name == COMMONEST else name for name in names]
                subject = "That" if len(lines) == 1 else "It"
                lines.append(f"{subject} is {finding.format(in_words(names))}.")
        if len(self.answers) > 1 and not self.beats_commonest:
            lines.append("No model is shown to beat always giving the commonest label.")
        if self._grouped and self._unit.max() < FEW_GROUPS:
            lines.append(
                "So few groups say little about new groups: to ask about more items from the "
                "same ones, leave out the group column."
            )
        return " ".join(lines)

    @cached_property
    def method(self) -> str:
        """What was held out, what it was scored against, and what the intervals rest on."""
        cases, folds = self.cases, self._folds
        items, tied = len(np.unique(cases.item)), np.count_nonzero(~cases.scored)
        against = {
            "majority": "the majority of held-out ratings",
            "gold": "gold",
            "ratings": "each rating",
        }
        carried = [name for name, answer in self.answers.items() if answer.carried]
        units = f"{self._unit.max() + 1:,} {'groups' if self._grouped else 'distinct items'}"
        return (
            f"{items:,} {self.task.replace('_', ' ')}, scored against {against[self.target]}"
            + (f" in {folds} folds" if folds > 1 else "")
            + (f" ({tied:,} ties left out)" if tied else "")
            + f". {INTERVAL:.0%} intervals resample the {units}."
            + (
                f" A ridge logistic predicts from the labels of {in_words(carried)}."
                if carried
                else ""
            )
        )

    def summary(self) -> pd.DataFrame:
        """`table` as text for reading: rounded, with the main intervals in brackets."""
        table = self.table

        def bracketed(name: str, form: str) -> list[str]:
            rows = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
            return [f"{v:{form}} [{low:{form}}, {high:{form}}]" for v, low, high in rows]

        columns = {
            "consensus loss": bracketed("consensus_loss", ".3f"),
            "behind the best": ["", *bracketed("difference", "+.3f")[1:]],
            "macro F1": table["macro_f1"].map("{:.3f}".format),
            "log loss": table["log_loss"].map("{:.3f}".format),
            "Brier": table["brier"].map("{:.3f}".format),
        }
        return pd.DataFrame(columns, table.index).rename_axis(None)

    def __repr__(self) -> str:
        parts = paragraph(self.method), self.summary().to_string(), paragraph(self.verdict)
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        table = self.summary().to_html(border=0)
        return for_notebook(f"<p>{escape(self.method)}</p>{table}<p>{escape(self.verdict)}</p>")

    @cached_property
    def _folds(self) -> int:
        return len(np.unique(self.cases.fold))

    @cached_property
    def _grouped(self) -> bool:
        return has_groups(as_rated(self.data, self.cases.item))

    @cached_property
    def _unit(self) -> Ints:
        scored = as_rated(self.data, self.cases.item)
        position, units = np.searchsorted(scored.rated, self.cases.item), item_units(scored)
        return units[position] if units.any() else position

    @cached_property
    def _scores(self) -> dict[str, dict[str, Jackknife]]:
        scores = {name: self._jackknife(name) for name in self.answers}

        def rank(name: str) -> list[float]:
            return [round(scores[name][s].estimate, 9) for s in ("consensus_loss", "log_loss")]

        return {name: scores[name] for name in sorted(scores, key=rank)}

    def _jackknife(self, model: str) -> dict[str, Jackknife]:
        truth, widening = self.cases.truth, 1.0
        if self.task == "new_items":
            widening = shared_training(self._folds)
        scores = jackknife(self.answers[model], truth, self._unit, widening)
        if model != COMMONEST:
            return scores
        shares = frequencies(np.bincount(truth, minlength=len(self.data.labels)))
        known = Answer.of(np.tile(shares, (len(truth), 1))).without_ties()
        hindsight = jackknife(known, truth, self._unit, widening)
        return {name: replace(scores[name], hindsight=hindsight[name]) for name in SCORES}

    def _known(self, model: str | None) -> str:
        if model is not None and model not in self.answers:
            raise InputError(f"No model {model!r} was compared. Use {listing(self.answers, 12)}.")
        return self.best if model is None else model
