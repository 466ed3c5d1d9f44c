"""Which way of aggregating ratings predicts held-out ratings, and gold, best?"""

import pandas as pd

import bayes_raters as br


class ExpertsOnly:
    """A model of our own: the vote of the experts, with the others only breaking ties."""

    def fit(self, data):
        expert = data.rater_table["expertise"].to_numpy()[data.rater] >= 4
        tally = (data.take(expert).votes + 0.01 * data.votes)[data.rated]
        shares = tally / tally.sum(axis=1, keepdims=True)
        return Shares(pd.DataFrame(shares, data.items[data.rated], data.labels))


class Shares:
    def __init__(self, table):
        self.table = table

    def consensus_proba(self):
        return self.table


data = br.simulate_weighted_vote(items=400, raters=20, random_seed=0)
models = {
    "Dawid-Skene": br.DawidSkene(),
    "weighted vote": br.WeightedVote(),
    "majority vote": br.MajorityVote(),
    "experts only": ExpertsOnly(),
}

result = br.compare(data, models=models)
print(result, end="\n\n")
print("Log loss on gold, minus that of the majority vote")
print(result.on_gold.differences("majority vote", "log_loss").round(3))
