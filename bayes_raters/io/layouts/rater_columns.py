"""Which columns of a wide table hold its ids and its ratings.

Sheets gather ids, notes, totals and features beside the ratings. What is plainly one of those
is set aside, and the content of the rest must bear out that they are raters.
"""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.common.labels import label_key
from bayes_raters.io.cells.numerals import MISSING
from bayes_raters.io.layouts.beside import as_numbers, is_prose
from bayes_raters.io.layouts.derived import derived
from bayes_raters.io.layouts.roles import as_long
from bayes_raters.io.layouts.sheet import Sheet
from bayes_raters.io.names import (
    is_answer,
    is_bookkeeping,
    is_summary,
    is_unnamed,
    mentions,
    named,
    numbered,
    words,
)
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def find_id_column(table: Table, role: str, columns: list[Hashable], options: Options) -> Hashable:
    """The one of these columns that names the rows, or None."""
    index = table.frame.index.name
    if table.has_own_index and (named([index], role) or not named(columns, role, 1)):
        return None
    leading = sorted(columns[:2], key=is_unnamed) if is_unnamed(table.columns[0]) else columns[:1]
    # The heading "no" may be a label, as in a count of votes or a file with no header.
    headed = [c for c in leading if str(c).lower() != "no" or table.text(c).is_unique]
    found = named(columns, role, 1) or named(headed, role) or named(headed, "rater", 2)
    likely = named(columns, role) or [c for c in columns[:3] if mentions(c, role, 2)]
    unique = [c for c in found or likely if table.text(c).is_unique and not is_prose(table.text(c))]
    if found or (unique and len(table.frame) > 10):
        return (unique or found)[0]
    # An unfamiliar first column holds ids if it names each row with something that is no label.
    for column in leading:
        cells = table.text(column)
        if cells.hasnans or not cells.is_unique or is_prose(cells):
            continue
        others = [c for c in columns if c != column and not is_unnamed(c)]
        shared, numbers = (
            Sheet.of(table, [column, *others], options).shared()[0],
            as_numbers(cells[:2000]),
        )
        counted = (np.diff(numbers) == 1).all() and table.from_file and shared < 1
        worded = np.isnan(numbers).all() and not shared and len(cells) > 2 - bool(options.layout)
        if is_unnamed(column) or counted or worded:
            return column
    return None


def by_name(columns: list[Hashable]) -> list[Hashable]:
    """The columns whose names do not mark them as something other than ratings."""
    # A word that heads most columns, as in "label_ann" and "label_bob", tells nothing.
    usage = Counter(word for column in columns for word in set(words(column)))
    # But half of them may be each rater's "time" or "comment".
    common = {w for w, n in usage.items() if n >= 2 and 2 * n >= len(columns) + is_bookkeeping(w)}
    previous = dict(zip(columns[1:], columns, strict=False))

    def is_aside(column: Hashable) -> bool:
        name = " ".join(word for word in words(column) if word not in common)
        if name in ("max", "min"):  # Max and Min are people, unless both are there
            return usage["max"] > 0 and usage["min"] > 0
        if name == "sd":  # and these are initials, unless they follow the mean
            return is_summary(previous.get(column, ""))
        marked = is_answer(name) or is_summary(name) or is_bookkeeping(name)
        role = named([name], "label") or named([name], "seconds")
        return is_unnamed(column) or bool(name and (marked or role))

    return [column for column in columns if not is_aside(column)]


def without_wordy(sheet: Sheet) -> list[Hashable]:
    """The columns but those of many sentences, or of texts that the others do not share."""
    lengths = np.array([len(value.split()) for value in sheet.values])
    count, length = (
        np.array([(len(u), lengths[list(u)].sum() / (len(u) or 1)) for u in sheet.uses()])
        .reshape(-1, 2)
        .T
    )
    own = ((count > 20) | ((count > 2) & (length >= 3))) & (sheet.shared() < 0.5)
    return sheet.where(sheet.numeric | ~(own | ((count > 20) & (length > 5))))


def find_tally(sheet: Sheet) -> Sheet:
    """The columns that would be counts of votes: numbers, but for their total and any answer."""
    numeric = [c for c in sheet.where(sheet.numeric | (sheet.filled == 0)) if not is_unnamed(c)]
    found = []
    for part in map(sheet.pick, (numeric, by_name(numeric))):
        counts = np.nan_to_num(part.numbers)
        total = (2 * counts == counts.sum(axis=1, keepdims=True)).all(axis=0)
        found.append(part.pick(part.where(~total)) if len(total) > 2 else part)
    return min(found, key=Sheet.variance_ratio)


def _has_no_header(sheet: Sheet, key: Hashable) -> bool:
    """Whether the headings are like the cells below them."""
    stems = pd.Series([label_key(re.sub(r" \(\d+\)$", "", str(c))) for c in sheet.columns])
    filled = ~stems.isin(MISSING).to_numpy() & ~np.array(list(map(is_unnamed, sheet.columns)), bool)
    numbers, known = as_numbers(stems)[filled], stems.isin(sheet.values)[filled]
    if named([key], "item") or is_unnamed(key) or np.isnan(numbers[sheet.numeric[filled]]).any():
        return False
    # Raters may be numbered upwards, but not 5, 4, 5.
    if (np.diff(numbers) > 0).all() and (numbers % 1 == 0).all():
        return len(known) > 0 and bool(known.all())
    if np.isnan(numbers).any() or 2 * sheet.numeric.sum() <= np.count_nonzero(sheet.filled):
        return bool(known.any())
    low, high = np.nanmin(sheet.numbers), np.nanmax(sheet.numbers)
    return bool((np.abs(numbers - (low + high) / 2) <= high - low + 1).all())


def _is_cross_table(table: Table, sheet: Sheet, key: Hashable) -> bool:
    """Whether the table has the same names down its side as along its top, or a heavy diagonal."""
    side = table.text(table.columns[0] if key is None else key)
    top = sheet.pick([c for c in sheet.where(sheet.numeric) if c != side.name])
    if named([key], "item") or len(side) > 200 or not side.is_unique or not top.columns:
        return False
    both = set(map(label_key, side)) & set(map(label_key, top.columns))
    counts = sheet.pick(sheet.where(sheet.numeric)).numbers
    square = counts.shape == (len(side),) * 2 and len(side) > 1 and (counts % 1 == 0).all()
    heavy = square and (counts.argmax(axis=1) == range(len(side))).all() and counts.max() > 10
    return bool(heavy or 2 * len(both) > max(len(side), len(top.columns), 2))


def verify_layout(
    table: Table, sheet: Sheet, panel: list[Hashable], key: Hashable, header: bool
) -> None:
    """Refuse a table that reads better in another layout than with a column per rater."""

    def ask(seems: str, **remedy: Any) -> InputError:
        return InputError(
            f"{table.source} {seems}. Give {setting(**remedy)} or, if each row is an item and "
            f"each column a rater, {setting(layout='wide')}."
        )

    ids = [] if key is None else table.text(key).iloc[:200].dropna().tolist()
    own = sheet.pick(panel)
    rows, columns = own.kappas()
    if table.nested and rows > columns:
        raise InputError(
            f"{table.source} has two levels of keys. Give {setting(layout='wide')} if "
            f"{listing(ids, 3)} are items, or {setting(layout='raters-in-rows')} if raters."
        )
    if table.nested or named([key], "rater", 2):
        raise ask(f"may have a row per rater, such as {listing(ids, 3)}", layout="raters-in-rows")
    if header and _is_cross_table(table, sheet, key):
        raise ask("seems to count each pair of two raters' labels", layout="cross-table")
    if table.untyped and header and _has_no_header(sheet, key):
        raise ask(f"seems to have no header, but begins {listing(table.columns)}", header=False)
    if (tally := find_tally(sheet)).is_tally():
        # Beside raters who agree, tallies are only a summary.
        summaries = derived(tally, set()) or tally.columns
        raters = sheet.pick([c for c in panel if c not in summaries])
        if len(raters.columns) < 2 or raters.kappas()[0] <= 0:
            if (tally.numbers % 1 > 0).any():
                raise InputError(
                    f"{table.source} seems to hold each label's share of the votes. Give counts "
                    f"or, if each column is a rater, {setting(layout='wide')}."
                )
            raise ask(
                f"seems to count the votes for {listing(tally.columns, 12)}", layout="vote-counts"
            )
    odd = own.unlike(2) if len(panel) > 1 else panel
    first = pd.Series(own.numbers[:, :1].ravel())
    ordered = len(first) > 5 and len(panel) == 3 and first.is_monotonic_increasing
    narrow = len(panel) < len(odd) + 2 or (len(panel) == 3 and key is None and (odd or ordered))
    if narrow and not named([key], "item", 2) and (long := as_long(table)):
        raise ask("seems to have a row per rating", **long)
    if named([key], "item", 1) or all(mentions(column, "rater") for column in panel):
        return
    odd = own.unlike(7)
    own = own.pick([c for c in panel if c not in odd])
    (rows, columns), panel = own.kappas(), own.columns
    if own.filled.sum() < 6 or len(panel) < 2:
        return
    margin = 0.1 if len(panel) > len(table.frame) else 0.3
    # People have names, and the many things that they rate have numbers.
    names = len(numbered(panel)) == len(panel) > len(ids) and not numbered(ids)
    hinted = ids and (names or all(mentions(name, "rater") for name in ids))
    hinted = hinted and not named([key], "item", 2)
    if len(panel) > max(len(table.frame), 9) and not named([key], "item", 2):
        margin = -0.2  # More raters than items is unusual, so their agreement must show it.
    elif hinted or named([key], "rater") or all(mentions(column, "item", 2) for column in panel):
        margin = -0.1
    elif own.filled.sum() < 12 or columns < max(3 * rows, margin):
        return
    if columns > rows + margin:
        raise ask("reads better with a row per rater", layout="raters-in-rows")


def verify_panel(table: Table, sheet: Sheet, key: Hashable, options: Options) -> None:
    """Refuse columns that are not the ratings of one question, and name those that are."""
    across = "item" if options.layout == "raters-in-rows" else "rater"
    sheet = sheet.pick(sheet.where(sheet.filled > 0))
    panel, keyword = sheet.columns, f"{across}_columns"
    scores = options.label_type == "continuous"
    odd = sheet.unlike(2 if across == "rater" else 7, scores) if panel else []
    if across == "rater" and (groups := _questions(sheet)):
        choices = " or ".join(setting(rater_columns=group) for group in groups[:12])
        raise InputError(f"{table.source} seems to hold several questions. Give {choices}.")
    kept, cause = [c for c in panel if c not in odd], "are unlike the others' labels"
    if across == "rater":
        slots = numbered(kept).values()
        family = {c for slot in slots for c in slot.values()} if len(slots) > 1 else kept
        apart = {c for c in kept if c not in family}
        apart |= set(panel[max(map(panel.index, odd)) :]) if odd and odd[-1] != panel[0] else set()
        if 0 < len(apart) < 10 and len(sheet.codes) > 20:
            # One that agrees no more than chance with numbered raters who do is not one of them.
            inner = [c for c in kept if c not in apart][:20]
            least = sheet.pick(inner).kappas()[0] - 0.1 if len(inner) > 1 else 0
            odd += [
                c
                for c in kept
                if c in apart and 3 * sheet.pick([c, *inner[:1]]).kappas()[0] < least > 0.2
            ]
            kept = [c for c in kept if c not in odd]
        if found := derived(sheet.pick(kept), apart):
            kept, odd = [c for c in kept if c not in found], odd + found
            cause = f"{cause} or " * (odd != found) + "are worked out from the others"
    if len(kept) < 2 and (odd or options.layout is None):
        raise InputError(
            f"{table.source} has no two columns that share their labels, among "
            f"{listing(panel or table.columns, 30)}. List the {across}s in {option(keyword)} or, "
            f"for a row per rating, give {option('item')}, {option('rater')} and {option('label')}."
        )
    if odd:
        ids = key is None and odd[0] == table.columns[0] and table.text(odd[0]).is_unique
        remedy = {keyword: kept} | ({"item": odd[0]} if ids and across == "rater" else {})
        given = setting(**remedy) if len(kept) < 200 else option(keyword)
        raise InputError(
            f"{table.source}: the values of {listing(odd, 12)} {cause}. Give {given}, adding any "
            f"other {across}."
        )


def _questions(sheet: Sheet) -> list[list[Hashable]]:
    """The columns of each question, if the headings cross two things, as in "ann_clarity"."""
    for cut in (1, -1, 2, -2):
        halves = [(words(c)[:cut], words(c)[cut:]) for c in sheet.columns]
        sides = [list(dict.fromkeys(side)) for side in zip(*halves, strict=True)]
        if not sides or min(map(len, sides)) < 2:
            continue
        if len(sides[0]) * len(sides[1]) == len(halves) == len(set(halves)):
            ways = [
                [sheet.where([half[n] == part for half in halves]) for part in side]
                for n, side in enumerate(sides)
            ]
            kappas = [np.mean([sheet.pick(g).kappas()[0] for g in way[:12]]) for way in ways]
            # Raters such as expert_1 and novice_1 agree across their groups as they do within.
            counted = any(all(len(p) == 1 and len(p[0]) < 3 for p in side) for side in sides)
            if not counted or np.ptp(kappas) > 0.2:
                return ways[int(np.argmax(kappas))]
    return []
