"""Does `compare` recommend the aggregator that gold would, and are its claims safe?

    python -m benchmarks.verdicts picks [SEEDS]   # the accuracy that each rule for picking loses
    python -m benchmarks.verdicts defaults [SEEDS] # the same among the default models
    python -m benchmarks.verdicts copies [SEEDS]  # copied items whose features are noise

The rules see no gold. Gold only scores what they pick.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import bayes_raters as br
from bayes_raters.evaluation.rivals.baselines import COMMONEST
from bayes_raters.evaluation.verdict import default_among, is_clear
from benchmarks.common import show
from benchmarks.gold_sets import gold_sets, without_features

THREE = {"vote": br.MajorityVote(), "classic": br.DawidSkene.classic(), "default": br.DawidSkene()}


def picks(result):
    """What each rule picks, from a comparison without gold."""
    plugged = replace(result, ratings=replace(result.ratings, stacked=result.ratings.plug_in))
    criteria = {score: (result, score) for score in ("consensus_loss", "log_loss", "brier")}
    criteria |= {"stacked": (result, "rater_log_loss"), "plug-in": (plugged, "rater_log_loss")}
    default = default_among(result.models, result.left_out) or result.best
    found = {"compare": result.best, "always the default": default}
    for name, (source, score) in criteria.items():
        least = found[f"least {name}"] = source.table[score].drop(COMMONEST).idxmin()
        clear = least != default and is_clear(source.differences(default, score))[least]
        found[f"least {name}, if clear"] = least if clear else default
    return found


def clearly(result, better):
    """The pairs in which the model is clearly better, or clearly worse, than another on gold."""
    pairs = set()
    for name in result.answers:
        gaps = result.differences(name)
        pairs |= {
            (name, n) for n in gaps.index[is_clear(gaps) & ((gaps["difference"] > 0) == better)]
        }
    return pairs


def truth_claims(data, models):
    """Claims of "clearly better" from half of the gold, and those that the other half reverses."""
    half = np.random.default_rng(1000).random(len(data.gold)) < 0.5
    first, second = (
        br.compare(replace(data, gold=np.where(part, data.gold, -1)), models=models, target="gold")
        for part in (half, ~half)
    )
    claims = clearly(first, True)
    return {"claims": len(claims), "reversed": len(claims & clearly(second, False))}


def score_rules(models, seeds):
    regrets, claims = [], []
    for kind, name, data in gold_sets(seeds):
        data = without_features(data)
        if len(data) < len(data.rated) + 10 or (kind, name) == ("features", "labelme"):
            continue  # Next to nothing can be held out, or the set is among the crowd's already.
        both = br.compare(data, models=models)
        blind, loss = replace(both, on_gold=None), both.on_gold.table["consensus_loss"]
        loss, chosen = loss.drop(COMMONEST), picks(blind) | {"compare, with gold": both.best}
        key = {"kind": kind if kind in ("crowd", "design") else "other", "set": name}
        regrets.append(key | {rule: loss[pick] - loss.min() for rule, pick in chosen.items()})
        left = chosen["compare"], chosen["always the default"]
        without_gold = {
            "claims without gold": "at finding the truth" in blind.verdict,
            "left the default": left[0] != left[1],
            "and was clearly worse": left in clearly(both.on_gold, False),
        }
        claims.append(key | without_gold | truth_claims(data, models))
    regrets = pd.DataFrame(regrets).groupby(["kind", "set"]).mean()
    print(regrets.groupby("kind").agg(["mean", "max"]).T.unstack().round(4).to_string())
    print(regrets["compare"].nlargest(8).round(3).to_string())
    show(pd.DataFrame(claims).drop(columns="set").groupby("kind").sum().reset_index())

    real = regrets.drop(index="design", columns="compare, with gold")
    chosen = (real.sum() - real).idxmin(axis=1)
    lost = pd.Series({key: real.loc[key, rule] for key, rule in chosen.items()})
    print("Each real set scored by the rule that is best on the others", chosen.value_counts())
    print(lost.groupby(level=0).agg(["mean", "max"]).round(4))


def copied_noise(seed, features, copies):
    """Items whose features say nothing, each under several ids."""
    rng, original = np.random.default_rng(seed), np.arange(60 * copies) % 60
    items = pd.DataFrame(rng.normal(size=(60, features))[original]).add_prefix("x")
    truth = rng.integers(2, size=60)[original, None]
    ratings = pd.DataFrame(truth ^ (rng.random((len(truth), 3)) < 0.1), columns=list("abc"))
    return br.Ratings.from_wide(ratings, items=items.rename_axis("item").reset_index())


def copies(seeds):
    rows = []
    for features, times in [(1, 1), (1, 3), (5, 2), (50, 2), (50, 5)]:
        results = [br.compare(copied_noise(seed, features, times)) for seed in range(seeds)]
        rows.append(
            {
                "features": features,
                "copies": times,
                "MRCL's loss": np.mean([r.table.loc["mrcl", "consensus_loss"] for r in results]),
                "beats the commonest": np.mean([r.beats_commonest for r in results]),
                "clearly": np.mean(
                    [any(b == COMMONEST for _, b in clearly(r, True)) for r in results]
                ),
            }
        )
    show(rows)


if __name__ == "__main__":
    job, *given = sys.argv[1:] or ["picks"]
    if job == "copies":
        copies(int(given[0]) if given else 20)
    else:
        score_rules(THREE if job == "picks" else None, int(given[0]) if given else 3)
