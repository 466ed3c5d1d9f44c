"""How the class shares differ between items: by subgroup, and with covariates."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_raters.base.fit import summarise
from bayes_raters.base.panels import indicators
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.encoding import MAX_LEVELS, Encoder
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.results.parameters import Parameters


def subgroups(data: Ratings, by: Hashable) -> tuple[Ints, pd.Index]:
    """The number of each rated item's subgroup, or -1 if it is unknown, and their names."""
    codes, levels = data.item_table.column(by).iloc[data.rated].factorize(sort=True)
    if not 0 < len(levels) <= min(MAX_LEVELS, len(codes) / 2):
        raise InputError(
            f"The column {by!r} has {len(levels):,} different values among {len(codes):,} items, "
            "so it does not form subgroups. Cut it into bands, or make it a covariate."
        )
    return codes, pd.Index(levels, name=by)


def with_subgroups(study: Study, by: Hashable, codes: Ints) -> Study:
    """The study in which each subgroup has its own class shares: this one, if they do already."""
    data, predictors = study.data, study.predictors
    encoder, table = predictors.covariates, data.item_table.table
    numeric, levels = (encoder.numeric, list(encoder.levels)) if encoder else ([], [])
    grouped = by not in table and predictors.groups is not None
    if grouped or by in levels or codes.max() < 1 + (by in numeric):
        return study
    everywhere = np.full(len(table), -1)
    everywhere[data.rated] = codes
    table = table[[name for name in (*numeric, *levels) if name != by]]
    table[by] = pd.Categorical.from_codes(everywhere, pd.RangeIndex(codes.max() + 1))
    encoder = Encoder.learn(Items(table.iloc[data.rated]))
    data = replace(data, item_table=replace(data.item_table, table=table))
    return replace(
        study, data=data, predictors=replace(predictors, covariates=encoder), own_shares=False
    )


def subgroup_table(
    study: Study, draws: Iterable[Parameters], codes: Ints, levels: pd.Index, prob: float
) -> pd.DataFrame:
    """The table of `DawidSkeneFit.prevalence` by subgroup."""
    patterns, sizes = study.patterns, np.bincount(codes[codes >= 0])
    mean = indicators(codes, len(levels)).T / sizes[:, None]
    of_patterns = (mean @ indicators(patterns.of_item, len(patterns.count))).tocsr()
    shares = np.array([(of_patterns @ np.exp(one.log_shares(patterns)).T).ravel() for one in draws])
    table = summarise("prevalence", shares, prob)
    table["vote_share"] = (mean @ (study.votes / study.votes.sum(axis=1, keepdims=True))).ravel()
    index = pd.MultiIndex.from_product([levels, study.data.labels])
    return pd.DataFrame(table, index).assign(items=sizes.repeat(len(study.data.labels)))


def effect_table(encoder: Encoder, effects: Floats, labels: pd.Index, prob: float) -> pd.DataFrame:
    """The table of `DawidSkeneFit.covariate_effects`, from draw × column × class effects."""
    steps, start = np.eye(len(encoder.dense_names)), len(encoder.numeric)
    rows = {
        name: ("one unit less", step / sd)
        for name, step, sd in zip(encoder.numeric, steps, encoder.sd, strict=False)
    }
    for seen in encoder.levels.values():
        first, *others = encoder.dense_names[start : start + len(seen)]
        for place, name in enumerate(others, start + 1):
            rows[name] = first, encoder.level_size * (steps[place] - steps[start])
        start += len(seen)
    weights = np.reshape([step for _, step in rows.values()], (len(rows), len(steps)))
    log_odds = weights @ (effects[..., 1:] - effects[..., :1])
    index = pd.MultiIndex.from_product([pd.Index(list(rows), name="covariate"), labels[1:]])
    table = pd.DataFrame(summarise("effect", log_odds.reshape(len(effects), -1), prob), index)
    table["versus"] = [versus for versus, _ in rows.values() for _ in labels[1:]]
    return table if len(labels) > 2 else table.droplevel(1).assign(positive=labels[1])
