"""What all exports share: questions to choose among, and the inputs that raters were shown."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd

from bayes_raters.data.beside import is_prose, joined_text
from bayes_raters.data.errors import InputError, listing, option
from bayes_raters.data.ids import spelling
from bayes_raters.data.names import is_answer, is_bookkeeping, is_summary, named, plain, words
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table, log


def prefixed(table: Table, prefix: str) -> pd.DataFrame:
    """The columns whose names start with `prefix` in any letter case, named without it."""
    found = [c for c in table.columns if str(c).lower().startswith(prefix.lower())]
    return table.frame[found].rename(columns=lambda name: name[len(prefix) :])


def without_rejected(table: Table, column: str) -> Table:
    """The rows whose status, if there is one, does not say that the work was refused or undone."""
    if (found := table.lookup(column)) is None:
        return table
    status = table.frame[found].astype("str").map(spelling)
    refused = status.isin(("rejected", "expired", "skipped", "active")).to_numpy()
    if refused.all():
        raise InputError(f"{table.source} has no work that was submitted and not rejected.")
    if refused.any():
        reasons = listing(status[refused].unique())
        log.warning("%s: %d rows are left out as %s.", table.source, refused.sum(), reasons)
    return table.rows(~refused)


def meant(names: Sequence[str], wanted: Hashable) -> list[str]:
    """The names that a user may mean: in any letter case, with or without a tool's prefix."""
    exact = [name for name in names if plain(name) == plain(wanted)]
    tail = words(wanted)
    return exact or [name for name in names if tail and words(name)[-len(tail) :] == tail]


def choose_question(questions: Sequence[str], wanted: Hashable, source: str) -> str:
    """The question named by `label`, else the only one that is not a comment box."""
    if not questions:
        raise InputError(
            f"{source} has no answers that are a choice among labels. Export submitted answers "
            "to a question with choices or a rating."
        )
    if wanted is None:
        found = [name for name in questions if not is_bookkeeping(name)] or list(questions)
    else:
        found = meant(questions, wanted)
    if len(found) != 1:
        problem = "several questions" if found else f"no question {str(wanted)!r}"
        raise InputError(
            f"{source} has {problem}. "
            f"Give {option('label')} one of: {listing(found or questions, 30)}."
        )
    return found[0]


def to_long(
    export: Table, answers: pd.DataFrame, inputs: pd.DataFrame, options: Options
) -> tuple[Table, Options]:
    """The answers beside the inputs of each, and the options that read them.

    An input that is an id replaces the tool's own, so that the user's tables match. Inputs that
    are prose become the text. Others are features only on request, for one may be the answer.
    """
    inputs = inputs.loc[:, ~inputs.columns.duplicated()].set_axis(answers.index)
    names = list(inputs.columns)

    def resolve(wanted: Hashable) -> Hashable:
        # The input's own name is kept, so that it matches a table of new items.
        found = [
            name for name in names if meant([str(wanted)], name) or plain(name) == plain(wanted)
        ]
        return max(found, key=len) if wanted is not None and found else wanted

    ids = named(names, "item", 1) or [name for name in names if plain(name) == "id"]
    item = resolve(options.item)
    if item is None and len(ids) == 1 and _tells_apart(inputs[ids[0]], answers["item"]):
        item = ids[0]
    if item in names:
        answers = answers.assign(item=inputs[item])
    elif item is not None:
        answers = answers.assign(item=export.frame[export.column(item, "item")][answers.index])
    if options.rater is not None:
        column = export.column(options.rater, "rater")
        answers = answers.assign(rater=export.frame[column][answers.index])

    prose = named(names, "text") or [
        name
        for name in names
        if is_prose(inputs[name]) and not is_answer(name) and not is_summary(name)
    ]
    if options.text is None and prose:
        text = joined_text(inputs[prose])
        answers = answers.assign(text=text.groupby(answers["item"].to_numpy()).transform("first"))
    features = [resolve(name) for name in options.feature_columns or ()]
    text, group = resolve(options.text), resolve(options.group)
    wanted = [*features, text, group, *named(names, "group"), *named(names, "gold")]
    kept = [name for name in names if name in wanted and name not in answers]
    frame = answers.assign(**{name: inputs[name] for name in kept})
    chosen = replace(
        options, item="item", rater="rater", label="label", text=text, group=group,
        feature_columns=None if options.feature_columns is None else features,
    )  # fmt: skip
    return replace(export, frame=frame), chosen


def _tells_apart(ids: pd.Series, tasks: pd.Series) -> bool:
    """Whether an input is filled in and differs between most tasks, as an id does."""
    return not ids.hasnans and 2 * ids.astype("str").nunique() > tasks.nunique()
