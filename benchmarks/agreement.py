"""Agreement: the coverage of its intervals, and its speed beside peers.

python -m benchmarks.agreement coverage [REPEATS]
python -m benchmarks.agreement beyond-classes [REPEATS]
python -m benchmarks.agreement speed
"""

import sys
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks.common import show, timed

# items, raters, raters per item, the labels' shares, the correlation of two raters' latent scores
STUDIES = {
    "pair, 30 items": (30, 2, 2, [0.5, 0.5], 0.7),
    "pair, high agreement": (40, 2, 2, [0.5, 0.5], 0.97),
    "pair, 10% label": (60, 2, 2, [0.9, 0.1], 0.7),
    "pair, 5 grades": (50, 2, 2, [0.1, 0.2, 0.4, 0.2, 0.1], 0.8),
    "panel, 15 items": (15, 4, 4, [0.3, 0.4, 0.3], 0.6),
    "panel, 3% label": (200, 5, 5, [0.97, 0.03], 0.7),
    "panel, near chance": (50, 6, 6, [0.25] * 4, 0.1),
    "panel, skewed grades": (60, 10, 10, [0.6, 0.2, 0.1, 0.06, 0.04], 0.8),
    "panel, 40 scores": (30, 3, 3, [1 / 40] * 40, 0.8),
    "crowd, 3 an item": (100, 20, 3, [0.5, 0.3, 0.2], 0.6),
    "crowd, 1,000 items": (1000, 50, 4, [0.7, 0.2, 0.1], 0.5),
}
OFFSET = 0.2  # the spread of the raters' offsets, beside latent scores of spread 1
RANDOM_RATERS = ["icc_2_1", "icc_2_k"]


def draw(rng, items, offsets, each, shares, correlation):
    """Ratings that cut each rater's noisy view of a normal score into labels 1, 2, ..."""
    from scipy.special import ndtri

    item = np.repeat(np.arange(items), each)
    rater = np.argpartition(rng.random((items, len(offsets))), each - 1)[:, :each].ravel()
    score = np.sqrt(correlation) * rng.standard_normal(items)[item] + offsets[rater]
    score += np.sqrt(1 - correlation) * rng.standard_normal(len(item))
    label = np.searchsorted(ndtri(np.cumsum(shares)[:-1]), score)
    return br.Ratings(
        item, rater, label, br.Items(pd.DataFrame(index=range(items))),
        pd.DataFrame(index=range(len(offsets))), pd.Index(np.arange(len(shares)) + 1),
    )  # fmt: skip


def covered(study, repeats, seed=0, large=100_000):
    """The share of repeats in which each interval holds the value for `large` items.

    ICC(2) speaks of raters in general, so its raters are drawn anew each time.
    """
    from scipy.special import ndtri

    items, raters, *design = study
    rng = np.random.default_rng(seed)

    def evenly(count):
        return OFFSET * ndtri((np.arange(count) + 0.5) / count)

    def hits(population, offsets, names):
        known = br.agreement(draw(rng, large, population, *design), coefficients=names)["estimate"]
        tables = (
            br.agreement(draw(rng, items, offsets(), *design), coefficients=names)
            for _ in range(repeats)
        )
        return sum((t["lower"] <= known) & (known <= t["upper"]) for t in tables) / repeats

    fixed = hits(evenly(raters), partial(evenly, raters), None)
    fixed[RANDOM_RATERS] = hits(evenly(100), partial(rng.normal, 0, OFFSET, raters), RANDOM_RATERS)
    return fixed


def coverage(repeats="1000"):
    table = pd.DataFrame({name: covered(study, int(repeats)) for name, study in STUDIES.items()})
    print(*(f"{n:>2}  {name}" for n, name in enumerate(STUDIES, 1)), sep="\n")
    table = table.set_axis(range(1, len(STUDIES) + 1), axis=1)
    print((100 * table.assign(mean=table.mean(axis=1))).round(1).to_string())


def scores(rng, items, raters, skewed=False):
    """Positive scores whose latent values have a reliability of 0.7."""
    latent = rng.normal(0, 0.7**0.5, (items, 1)) + rng.normal(0, 0.3**0.5, (items, raters))
    wide = np.exp(latent / 2) if skewed else 50 + 8 * latent
    return br.Ratings.from_wide(wide, label_type="continuous", rater_columns=range(raters))


def sets(rng, items, raters, noise=0.1):
    """Five tags of unequal frequency, each of which a rater gets wrong with this probability."""
    present = rng.random((items, 5)) < [0.5, 0.4, 0.2, 0.1, 0.1]
    item, rater = np.divmod(np.arange(items * raters), raters)
    ticked = present[item] ^ (rng.random((len(item), 5)) < noise)
    table = pd.DataFrame(ticked, columns=list("abcde")).assign(item=item, rater=rater)
    return br.Ratings.from_long(table, label_type="set", label_columns=list("abcde"))


# how ratings are drawn, items, raters
BEYOND_CLASSES = {
    "scores, 30 items": (scores, 30, 3),
    "scores, a pair": (scores, 50, 2),
    "skewed scores": (partial(scores, skewed=True), 100, 4),
    "sets, 50 items": (sets, 50, 3),
    "sets, a close pair": (partial(sets, noise=0.01), 40, 2),
}


def covered_beyond_classes(study, repeats, seed=0, large=100_000):
    """As `covered`, for continuous scores and for sets."""
    rng, (ratings, items, raters) = np.random.default_rng(seed), BEYOND_CLASSES[study]
    measure = partial(br.agreement, coefficients="masi" if "sets" in study else None)
    known = measure(ratings(rng, large, raters))["estimate"]
    tables = (measure(ratings(rng, items, raters)) for _ in range(repeats))
    hits = sum((t["lower"] <= known) & (known <= t["upper"]) for t in tables)
    return hits[known.notna()] / repeats


def beyond_classes(repeats="1000"):
    for study in BEYOND_CLASSES:
        print(study, (100 * covered_beyond_classes(study, int(repeats))).to_string(), sep="\n")


def speed():
    import krippendorff
    import pingouin
    from statsmodels.stats import inter_rater

    def fleiss(wide):
        return inter_rater.fleiss_kappa(inter_rater.aggregate_raters(wide)[0])

    def cohen(wide):
        return inter_rater.cohens_kappa(inter_rater.to_table(wide)[0], return_results=False)

    def icc(long):
        return pingouin.intraclass_corr(long, "item", "rater", "label")["ICC"].iloc[0]

    def ours(data, name):
        return br.agreement(data, coefficients=name, intervals=False)["estimate"].iloc[0]

    def from_array(wide, name):
        return ours(br.Ratings.from_wide(wide), name)

    rows, rng = [], np.random.default_rng(0)
    for ratings in (100_000, 1_000_000):
        for name, raters in {
            "alpha_nominal": 5,
            "alpha_ordinal": 5,
            "fleiss": 5,
            "cohen": 2,
            "icc": 5,
        }.items():
            data = draw(rng, ratings // raters, np.zeros(raters), raters, [0.2] * 5, 0.6)
            long = data.to_frame()
            wide = long.pivot(index="item", columns="rater", values="label").to_numpy()
            alpha = partial(krippendorff.alpha, wide.T, level_of_measurement=name[6:])
            peer = {
                "fleiss": partial(fleiss, wide),
                "cohen": partial(cohen, wide),
                "icc": partial(icc, long),
            }.get(name, alpha)
            theirs, peer_time = timed(peer, 1 if name == "icc" else 5)
            value, time = timed(partial(ours, br.Ratings.from_wide(wide), name), 5)
            _, whole = timed(partial(from_array, wide, name), 5)
            rows.append(
                {"coefficient": name, "ratings": ratings, "peer": peer_time, "ours": time,
                 "times faster": peer_time / time, "with from_wide": peer_time / whole,
                 "difference": abs(value - theirs)}
            )  # fmt: skip
    show(rows, 4)

    crowd = br.simulate_dawid_skene(200_000, 10_000, 5, 5, random_seed=0)
    for names in ("alpha", None):
        _, time = timed(partial(br.agreement, crowd, coefficients=names))
        tracemalloc.start()
        br.agreement(crowd, coefficients=names)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"10,000 raters, 1e6 ratings, {names or 'all'}: {time:.2f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parts = {"coverage": coverage, "beyond-classes": beyond_classes, "speed": speed}
    parts[sys.argv[1]](*sys.argv[2:])
