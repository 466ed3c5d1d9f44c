"""Compare two systems with three LLM judges and a few human ratings. Everything is simulated.

The old system's answers are better, but the new one's are longer, and every judge likes that.
Their agreement cannot show a bias that they share, and no model of their ratings alone can remove
it. Three people who rate a random fifth of the prompts can.
"""

import numpy as np
import pandas as pd

import bayes_raters as br

rng = np.random.default_rng(0)
prompts = 800
answers = pd.DataFrame({"group": np.arange(prompts).repeat(2), "system": ["old", "new"] * prompts})
new = (answers["system"] == "new").to_numpy()
quality = 0.5 - 0.4 * new + rng.normal(size=len(answers))
checked = answers["group"].isin(rng.choice(prompts, prompts // 5, replace=False))


def verdicts(bias: float, noise: float) -> pd.Series:
    """One rater's verdict on every answer."""
    seen = quality + bias * new + rng.normal(0, noise, len(answers))
    return pd.Series(np.where(seen > 0, "pass", "fail"))


people = {name: verdicts(0, 0.4).where(checked) for name in ["ann", "bob", "cy"]}
judges = {"large": verdicts(0.5, 0.2), "medium": verdicts(0.9, 0.4), "small": verdicts(1.2, 1.2)}
data = br.Ratings.from_wide(pd.DataFrame(people | judges), items=answers.rename_axis("item"))

print("The share of answers that the people would pass, and that the judges do:")
print(br.estimate(data, list(people), by="system").xs("pass", level="label").round(2).to_string())

print("\nThe difference, paired by prompt:")
gaps = br.estimate(data, list(people), by="system", differences=True)
print(gaps.xs("pass", level="label").round(2).to_string())

print("\nEach judge beside the people:")
checks = br.check_judges(data, list(people))
print(checks[["agreement", "reference_agreement", "bias", "winning_rate", "passes"]].round(2))
