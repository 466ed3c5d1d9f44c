"""Fit MRCL in a script, save it, and predict the consensus of new items."""

from pathlib import Path

import bayes_raters as br

folder = Path(__file__).parent / "data"
data = br.read_ratings(
    folder / "ratings.csv", items=folder / "items.csv", raters=folder / "raters.csv"
)
print(data)

fit = br.MRCL().fit(data)
print(fit)
print(fit.raters().round(2))
print(fit.importance().round(2))

fit.save("fit.nc")
items = br.read_items(folder / "items.csv")
print(br.load("fit.nc").predict_proba(items).head().round(2))
