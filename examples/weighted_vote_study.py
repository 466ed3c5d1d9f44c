"""The weighted-vote paper's study on simulated ratings. Writes to weighted-vote-study/."""

from pathlib import Path

import bayes_raters as br

data = br.simulate_weighted_vote(items=300, raters=20, ratings_per_item=7, random_seed=0)
study = br.weighted_vote_study(data)

print(study, end="\n\n")
print("What the weights did to the items' majorities")
print(study.changes["change"].value_counts().to_string(header=False), end="\n\n")
print("Tuned:", study.tuned.call())

folder = Path("weighted-vote-study")
folder.mkdir(exist_ok=True)
for name, table in study.tables().items():
    table.to_csv(folder / f"{name}.csv")
for name, figure in br.study_figures(study).items():
    figure.savefig(folder / f"{name}.png")
