"""The MRCL paper's study on simulated ratings. Writes tables and figures to mrcl-study/."""

from pathlib import Path

import bayes_raters as br

panel = br.simulate(items=96, raters=8, features=8, ratings_per_item=8, groups=4, random_seed=0)

# A smaller grid than the paper's, so that the example takes seconds.
mrcl = br.MRCL.paper(rho0=[0.01, 1, 100], rho1=[0.001, 0.1], min_ratings=1)
study = br.mrcl_study(br.thin(panel, 3), models=[mrcl, br.MRCL()])
sweep = br.sparse_labelling(
    panel, k=[1, 2, 4, 8], repeats=3, folds=2, models=[br.MRCL()], baselines=["logistic"]
)

for part, result in {"nested": study, "sparse": sweep}.items():
    print(result, end="\n\n")
    folder = Path("mrcl-study", part)
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in result.tables().items():
        table.to_csv(folder / f"{name}.csv")
    for name, figure in br.study_figures(result).items():
        figure.savefig(folder / f"{name}.png")
