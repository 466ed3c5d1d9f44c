"""Grade answers with several LLM judges. The judges and their verdicts are simulated.

Three judges are swayed by length. A vote inherits their bias, as does MRCL, which predicts the
panel. Dawid-Skene sees through it, and MRCL shows who has it.
"""

import numpy as np
import pandas as pd

import bayes_raters as br

rng = np.random.default_rng(0)
count = 400
correct = rng.random(count) < 0.6
answers = pd.DataFrame(
    {
        "item": [f"answer-{n}" for n in range(count)],
        "length": rng.normal(200, 50, count).round(),
        "cites_source": rng.random(count) < np.where(correct, 0.6, 0.3),
    }
)
longer = (answers["length"] - 200) / 50

# For each judge: how sharply it tells right from wrong, and how much it favours long answers.
judges = {
    "large-a": (2.5, 0),
    "large-b": (2, 0),
    "small-a": (1, 1),
    "small-b": (1, 1.2),
    "tiny": (0.3, 1),
}
verdicts = pd.DataFrame(
    {
        name: np.where(
            rng.logistic(size=count) < skill * (2 * correct - 1) + sway * longer, "pass", "fail"
        )
        for name, (skill, sway) in judges.items()
    }
).set_index(answers["item"])
gold = pd.DataFrame({"item": answers["item"], "label": np.where(correct, "pass", "fail")})
data = br.Ratings.from_wide(verdicts, items=answers, gold=gold)

print(br.agreement(data, coefficients=["alpha"]).head(1))
print(br.compare(data, task="rated_items", target="gold"))

print("\nHow much each judge favours a longer answer, in log odds per standard deviation:")
print(br.MRCL().fit(data).coefficients(by_rater=True).xs("length", level="feature").round(2))

print("\nThe answers most worth a human look:")
print(br.DawidSkene().fit(data).doubtful(5))
