"""Every set of ratings whose true labels are known, real or simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks.aggregation import QUIZZES, SETS
from benchmarks.common import real
from benchmarks.designs import every_design

WITH_FEATURES = "gastro", "gastro_binary", "labelme", "music_genre"


def simulated(design, seed=0):
    """One study of a design, with its true classes as gold."""
    table, truth = design(np.random.default_rng(seed))
    data = br.Ratings.from_long(table.reset_index(drop=True))
    return replace(data, gold=data.labels.get_indexer(truth[data.items.to_numpy(int)]))


def without_features(data):
    return replace(data, item_table=br.Items(pd.DataFrame(index=data.items)))


def gold_sets(seeds=1):
    """The kind, name and ratings of each. A design comes once for each seed."""
    for name in SETS:
        yield "crowd", name, real(f"truth/{name}")
    for name in QUIZZES:
        yield "quiz", name, real(f"quiz/{name}")
    for name in WITH_FEATURES:
        yield "features", name, real(name)
    for name, design in every_design().items():
        for seed in range(seeds):
            yield "design", name, simulated(design, seed)
