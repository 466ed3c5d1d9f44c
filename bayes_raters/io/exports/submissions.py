"""What all exports share: questions to choose among, and the inputs that raters were shown."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.ids import spelling
from bayes_raters.io.cells.id_column import codes_of
from bayes_raters.io.cells.time_columns import read_timestamps
from bayes_raters.io.layouts.beside import is_prose, joined_text, share_varying
from bayes_raters.io.names import is_answer, is_bookkeeping, is_summary, named, plain, words
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

type Export = tuple[Table, Options]
"""A plain table, and the options that read it."""


def columns_of(table: Table, **names: Hashable) -> pd.DataFrame:
    """The columns with these names, by their roles. An optional one is left out if it is empty."""
    found = {role: table.lookup(name) for role, name in names.items()}
    frame = pd.DataFrame({role: table.frame[c] for role, c in found.items() if c is not None})
    return frame[[role for role in frame if role in ("item", "label") or frame[role].count()]]


def page_times(
    table: Table, answers: pd.DataFrame, started: str, ended: str, options: Options
) -> pd.DataFrame:
    """The answers with their times. Those are a page's, whose tasks share its duration equally."""
    columns = [table.lookup(name) for name in (started, ended) if table.has(name)]
    times = [read_timestamps(table, column, options.day_first) for column in columns]
    if times:
        answers = answers.assign(timestamp=times[-1])
    if len(times) == 2:
        pages = answers.groupby(["rater", "timestamp"], dropna=False)["rater"].transform("size")
        answers["seconds"] = (times[1] - times[0]) / pages
    return answers


def prefixed(table: Table, prefix: str) -> pd.DataFrame:
    """The columns whose names start with `prefix` in any letter case, named without it."""
    found = [c for c in table.columns if str(c).lower().startswith(prefix.lower())]
    return table.frame[found].rename(columns=lambda name: name[len(prefix) :])


def without_rejected(table: Table, column: str) -> Table:
    """The rows whose status, if any, does not say that the work was refused or undone."""
    if (found := table.lookup(column)) is None:
        return table
    status = table.text(found).map(spelling)
    refused = status.isin(("rejected", "expired", "skipped", "active", "discarded", "draft"))
    if refused.all():
        raise InputError(f"{table.source} has no work that was submitted and not rejected.")
    return table.without(refused, f"marked {listing(status[refused].unique())}")


def meant(names: Sequence[str], wanted: Hashable) -> list[str]:
    """The names that a user may mean: in any letter case, with or without what a tool adds."""
    exact = [name for name in names if plain(name) == plain(wanted)]
    tail = words(wanted)
    ends = [name for name in names if tail and words(name)[-len(tail) :] == tail]
    return exact or ends or [name for name in names if name.startswith(f"{wanted} ")]


def choose_question(table: Table, questions: Sequence[str], wanted: Hashable) -> str:
    """The question named by `label`, else the only one that is not a comment box."""
    if not questions:
        raise InputError(
            f"{table.source} has no answers that are a choice among labels. Export submitted "
            "answers to a question with choices or a rating."
        )
    if wanted is None:
        found = [name for name in questions if not is_bookkeeping(name)] or list(questions)
    else:
        found = meant(questions, wanted)
    if len(found) != 1:
        problem = "several questions" if found else f"no question {str(wanted)!r}"
        raise InputError(
            f"{table.source} has {problem}. "
            f"Give {option('label')} one of: {listing(found or questions, 30)}."
        )
    if others := [name for name in questions if name != found[0]]:
        table.set_aside(f"the answers to {listing(others, 12)}", logging.INFO)
    return found[0]


def choose_answers(table: Table, questions: dict[str, pd.Series], options: Options) -> str:
    """The question to read, of those whose answers are given. Typed text is none unless named."""
    typed = [n for n, cells in questions.items() if is_typed(cells) and options.label is None]
    table.leave(typed, "of typed text")
    return choose_question(table, [name for name in questions if name not in typed], options.label)


def choose_column(table: Table, columns: list[str], tasks: pd.Series, options: Options) -> str:
    """The question among columns that may also be inputs, which are the same within a task."""
    if options.label is None:
        task = pd.factorize(tasks, use_na_sentinel=False)[0]
        columns = [c for c in columns if table.frame[c].count() and not is_typed(table.frame[c])]
        varying = [c for c in columns if share_varying(codes_of(table, c), task) > 0]
        columns = varying or [c for c in columns if not is_shown(table, c)]
    return choose_question(table, meant(columns, options.label) or columns, options.label)


def is_typed(answers: pd.Series) -> bool:
    """Whether answers are sentences that hardly any two people share."""
    return is_prose(answers) and answers.astype("str").nunique() > 0.9 * answers.count()


def is_shown(table: Table, column: Hashable) -> bool:
    """Whether a column is plainly what raters were shown: a text, a file or an id."""
    address = table.text(column).dropna().str.contains(r"://|^/|\.[A-Za-z]\w{1,3}$").all()
    familiar = named([column], "item") or named([column], "text")
    return bool(familiar or address or is_prose(table.frame[column]))


def to_long(export: Table, answers: pd.DataFrame, inputs: pd.DataFrame, options: Options) -> Export:
    """The answers beside the inputs of each, and the options that read them.

    An input that is an id replaces the tool's own, so that the user's tables match. Inputs that
    are prose become the text. Others are features only on request, for one may be the answer.
    """
    if answers.empty:
        raise InputError(f"{export.source} has no answers that were submitted. Export it again.")
    inputs = inputs.loc[:, ~inputs.columns.duplicated()].set_axis(answers.index)
    names, tasks = list(inputs.columns), codes_of(export.having(answers), "item")

    def resolve(wanted: Hashable) -> Hashable:
        # The input's own name is kept, so that it matches a table of new items.
        found = [n for n in names if meant([str(wanted)], n) or plain(n) == plain(wanted)]
        return max(found, key=len) if wanted is not None and found else wanted

    def cells(name: Hashable, role: str) -> pd.Series:
        if resolve(name) in names:
            return inputs[resolve(name)]
        return export.frame[export.column(name, role)][answers.index]

    prose = named(names, "text") or [
        n for n in names if is_prose(inputs[n]) and not is_answer(n) and not is_summary(n)
    ]
    ids = named(names, "item", 1) or [name for name in names if plain(name) == "id"]
    item = options.item_names or (ids if _names_tasks(inputs, ids, pd.Series(tasks)) else [])
    if "text" not in answers and options.text is None and prose:
        text = joined_text(inputs[prose]).groupby(tasks)
        answers = answers.assign(text=text.transform("first"))
    parts = {f"item {n}": cells(name, "item") for n, name in enumerate(item, 1)}
    answers = answers.drop(columns=["item"] * bool(parts)).assign(**parts)
    if options.rater is not None:
        answers = answers.assign(rater=cells(options.rater, "rater"))
    covariates = {str(resolve(n)): cells(n, "rating_columns") for n in options.rating_columns or ()}
    answers = answers.assign(**{n: c for n, c in covariates.items() if n not in answers})
    features = [resolve(name) for name in options.feature_columns or ()]
    text, group = resolve(options.text), resolve(options.group)
    wanted = [*features, text, group, *named(names, "group"), *named(names, "gold")]
    kept = [name for name in names if name in wanted and name not in answers]
    used = {*kept, *covariates, *map(resolve, item), *(prose if options.text is None else ())}
    export.leave([name for name in names if name not in used], "of the tasks")
    export.set_aside("the tool's own bookkeeping", logging.INFO)
    chosen = replace(
        options, item=list(parts) or "item", rater="rater" if "rater" in answers else None,
        label="label", text=text, group=group, layout=options.layout or "repeats",
        feature_columns=None if options.feature_columns is None else features,
        rating_columns=list(covariates) or None,
    )  # fmt: skip
    return export.having(answers.assign(**{name: inputs[name] for name in kept})), chosen


def _names_tasks(inputs: pd.DataFrame, ids: list[Hashable], tasks: pd.Series) -> bool:
    """Whether there is one input of ids, and tasks that share an id have all the same inputs."""
    if len(ids) != 1 or inputs[ids[0]].hasnans:
        return False
    shown = inputs.astype("str")[~tasks.duplicated().to_numpy()].drop_duplicates()
    return shown[ids[0]].is_unique and len(shown) * (1 + (shown.shape[1] > 1)) >= tasks.nunique()
