"""What each fold shows a model, and what it then asks about."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_raters.base.folds import copy_codes, fold_count, has_groups, item_units
from bayes_raters.base.model import (
    narrow_seed,
    require_choice,
    require_count,
    require_ratings,
)
from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Bools, Floats, Ints, ranks
from bayes_raters.common.errors import InputError, option, setting
from bayes_raters.data.encoding import with_declared_categories
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.inputs.witnesses import find_witnesses
from bayes_raters.evaluation.stages import stages
from bayes_raters.votes.times import durations

TASKS = ("new_items", "rated_items")
TARGETS = ("majority", "gold", "ratings")


@dataclass(frozen=True, eq=False)
class Split:
    """One fold.

    Attributes
    ----------
    visible
        For each rating, whether models may learn from it.
    items
        The positions of the items to predict.
    evidence
        For those items, the votes for each label among the held-out raters or gold. For continuous
        ratings, their mean or the gold score.
    rows
        The positions of those items' held-out ratings.
    new
        Whether the items are new, with none of their ratings visible.
    """

    visible: Bools
    items: Ints
    evidence: Floats
    rows: Ints
    new: bool = False


def prepared(data: Ratings, random_seed: int | None) -> Ratings:
    """The ratings, checked, with what must not depend on the fold settled.

    Holding ratings out would lengthen durations, and make a column of categories look like ids.
    """
    require_ratings(data)
    if random_seed is not None:
        require_count("random_seed", random_seed, 0)
    data = replace(data, item_table=with_declared_categories(data.item_table, data.rated))
    return data if data.timestamp is None else replace(data, seconds=durations(data))


def choose_task(data: Ratings, task: str | None, target: str) -> str:
    """The task asked for, or the one that suits the data, once it is known to be possible."""
    require_choice("task", task, (None, *TASKS))
    require_choice("target", target, TARGETS)
    if target == "gold" and not has_gold(data).any():
        raise InputError("The target is gold, but no item has a gold label. Give a gold table.")
    if not data.item_table.has_features and (task == "new_items" or target == "ratings"):
        raise InputError(
            "New items can only be predicted from features or text. Give an items table, or "
            "score the majority of rated items."
        )
    if task == "rated_items" and target == "ratings":
        raise InputError("Single ratings are scored on new items only. Use task='new_items'.")
    return task or TASKS[0 if data.item_table.has_features else 1]


def make_splits(
    data: Ratings, task: str, target: str, folds: int | None, random_seed: int | None
) -> list[Split]:
    """The folds of a task that `choose_task` has passed."""
    gold = target == "gold"
    if task == "new_items":
        return _new_item_splits(data, gold, folds, random_seed)
    if gold:
        items = data.rated[has_gold(data)[data.rated]]
        return [Split(np.ones(len(data), bool), items, gold_evidence(data, items), items[:0])]
    return _rated_item_splits(data, min(require_count("folds", folds, 2), len(data)), random_seed)


def scoring_folds(data: Ratings, folds: int | None, random_seed: int | None = 0) -> list[Ints]:
    """The rated items that each fold holds out, as scikit-learn's splitters choose them."""
    from sklearn.model_selection import GroupKFold, KFold

    unit = item_units(data)
    count, units = fold_count(unit, folds), np.arange(unit.max() + 1)
    if count == len(units):
        return [data.rated[unit == number] for number in units]
    if has_groups(data):
        return [data.rated[out] for _, out in GroupKFold(count).split(unit, groups=unit)]
    # Copies follow the first of them, so that a few leave the other items' folds as they were.
    first = np.unique(unit, return_index=True)[1][unit]
    parts = KFold(count, shuffle=True, random_state=narrow_seed(random_seed, np.uint32)).split(unit)
    held_out = (data.rated[np.isin(first, out)] for _, out in parts)
    return [items for items in held_out if len(items)]


def keeping(data: Ratings, rows: Bools) -> Ratings:
    """These ratings. A rater who is dropped from an item is dropped in related questions too."""

    def pairs(ratings: Ratings) -> Ints:
        return ratings.item * len(data.raters) + ratings.rater

    kept = data.take(rows)
    related = {
        name: other.take(~np.isin(pairs(other), pairs(data)[~rows]))
        for name, other in kept.related.items()
    }
    return replace(kept, related=related)


def held_out_ratings(data: Ratings, visible: Bools, judging: Bools) -> Split:
    """A fold that scores rated items against the `judging` ratings."""
    judges = data.take(judging)
    return Split(
        visible, judges.rated, panel_evidence(judges)[judges.rated], np.flatnonzero(judging)
    )


def shuffled_seats(data: Ratings, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each rating's place in a random order of its item's raters, and each item's rater count.

    A rater's repeats share a place, so that one never predicts another. The draw follows the
    ids, so that it does not depend on the order of the rows.
    """
    rank = _ranks(data.items)
    keys = rank[data.item] * len(data.raters) + _ranks(data.raters)[data.rater]
    pairs, pair = np.unique(keys, return_inverse=True)
    item = pairs // len(data.raters)
    panel = np.bincount(item, minlength=len(rank))
    seat = np.empty_like(item)
    shuffled = np.argsort(item + rng.random(len(item)) / 2)
    seat[shuffled] = np.arange(len(item)) - (np.cumsum(panel) - panel)[item]
    return seat[pair], panel[rank]


def as_rated(data: Ratings, items: Ints) -> Ratings:
    """Stand-in ratings of just these items, for asking about their folds and units."""
    blank = np.zeros_like(items)
    return Ratings(items, blank, blank, data.item_table, data.rater_table, data.labels)


def _rated_item_splits(data: Ratings, folds: int, random_seed: int | None) -> list[Split]:
    data = _copiers_as_one(data)
    seat, panel = shuffled_seats(data, np.random.default_rng(random_seed))
    if panel.max(initial=0) < 2:
        raise InputError(
            "No item has two raters, so no rating can be held out. Give item features, or give "
            f"gold and make it the {option('target')}."
        )
    stage = stages(data, seat)
    seat = pd.Series(stage * panel.max() + seat).groupby(data.item).rank("dense").to_numpy(int) - 1
    # An item's first rater is held out only if another of the same stage is left to predict from.
    alone = np.bincount(data.item, (stage == 0) & (seat > 0), len(panel)) == 0
    seat = seat - alone[data.item]
    # Each item's raters are dealt to the folds, starting where the last item's ended.
    dealt = np.clip(panel - alone, 0, folds)
    order = np.argsort(_ranks(data.items))
    start = np.empty_like(dealt)
    start[order] = np.cumsum(dealt[order]) - dealt[order]
    fold, splits = np.where(seat >= 0, (start[data.item] + seat) % folds, -1), []
    for number in np.unique(fold[fold >= 0]):
        out, last = fold == number, np.full(len(panel), stage.max())
        np.minimum.at(last, data.item[out], stage[out])
        reached = stage <= last[data.item]
        splits.append(held_out_ratings(data, reached & ~out, reached & out))
    return splits


def _copiers_as_one(data: Ratings) -> Ratings:
    """Raters who copy one another under one id, unless that leaves nobody to predict."""
    if data.continuous or not data.has_rater_ids:
        return data
    joined = replace(data, rater=find_witnesses(data, None)[data.rater])
    return joined if joined.rater_votes.sum(axis=1).max() > 1.5 else data


def _new_item_splits(
    data: Ratings, gold: bool, folds: int | None, random_seed: int | None
) -> list[Split]:
    known, panels = has_gold(data), panel_evidence(data)
    pool = np.union1d(data.rated, np.flatnonzero(known)) if gold else data.rated
    copy, splits = copy_codes(data.item_table), []
    for items in scoring_folds(as_rated(data, pool), folds, random_seed):
        # Copies in two groups would otherwise be learned from one and scored in the other.
        hidden = np.isin(copy, copy[items])
        items = items[known[items]] if gold else items
        evidence = gold_evidence(data, items) if gold else panels[items]
        if not len(items):
            continue
        if hidden[data.item].all():
            raise InputError(
                "A fold leaves nothing to learn from: every rated item is in the group of a "
                "held-out one, or is its copy. Use more folds, drop the group or text column, or "
                f"give {setting(task='rated_items')}."
            )
        rows = np.flatnonzero(np.isin(data.item, items))
        splits.append(Split(~hidden[data.item], items, evidence, rows, new=True))
    return splits


def has_gold(data: Ratings) -> Bools:
    """Which items have a gold label or score."""
    if data.gold_scores is not None:
        return ~np.isnan(data.gold_scores)
    return np.zeros(len(data.items), bool) if data.gold is None else data.gold >= 0


def gold_evidence(data: Ratings, items: Ints) -> Floats:
    """These items' gold scores, or item × label with a vote for each gold label that is known."""
    if data.gold is None:
        return np.asarray(data.gold_scores)[items]
    return (data.gold[items, None] == np.arange(len(data.labels))).astype(float)


def panel_evidence(data: Ratings) -> Floats:
    """Every item's votes, or its mean score. A rater's repeats count once."""
    if not data.continuous:
        return data.rater_votes
    sums = (np.bincount(data.item, data.weight * v, len(data.items)) for v in (data.values, 1))
    return ratio(next(sums), next(sums), np.nan)


def _ranks(ids: pd.Index) -> Ints:
    return ranks(ids.astype(str))
