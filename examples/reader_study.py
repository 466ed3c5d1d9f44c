"""A reader study on simulated lesions: accuracy, prevalence, risk factors and the next study."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayes_raters as br

folder = Path(__file__).parent / "data"
lesions, readers = pd.read_csv(folder / "items.csv"), pd.read_csv(folder / "raters.csv")
lesions["size"] = np.where(lesions["diameter_mm"] > 6, "large", "small")
readers["grade"] = np.where(readers["expertise"] >= 4, "expert", "novice")
data = br.read_ratings(folder / "ratings.csv", items=lesions, raters=readers, positive="suspicious")
fit = br.DawidSkene(covariates=["asymmetry"]).fit(data)

answers = {
    "How good is each reader?": fit.sensitivity_specificity().xs("suspicious", level="label"),
    "Are experts better?": fit.contrast("grade"),
    "Are they harsher?": br.MRCL().fit(data).contrast("grade", "severity"),
    "Do the readers fall into schools?": fit.schools(),
    "How common are suspicious lesions?": fit.prevalence(by="size"),
    "How do their log odds rise with asymmetry?": fit.covariate_effects(),
    "What would a larger study show?": br.plan(fit, items=[400], raters_per_item=[3, 5]),
}
for question, table in answers.items():
    print(f"\n{question}\n{table.round(2).to_string()}")

# An analysis of your own is run once on each imputation of the true classes.
suspicious = fit.draw_labels(100) == "suspicious"
age = lesions.set_index("item")["patient_age"]
means = suspicious.apply(lambda drawn: age[drawn].mean())
print(f"\nMean age at a suspicious lesion: {means.mean():.1f}, ± {means.std():.1f} from the labels")
