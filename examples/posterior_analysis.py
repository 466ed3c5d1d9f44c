"""Sample MRCL by NUTS, and study the posterior in ArviZ."""

import arviz as az

import bayes_raters as br

data = br.simulate(
    items=120, raters=8, features=4, ratings_per_item=4, item_scale=1.2, random_seed=0
)
fit = br.MRCL(curves=False).sample(data, draws=1000, random_seed=1)
print(fit)
print(az.summary(fit.idata, var_names=["mean_weights", "rater_scale", "item_scale"]))

# Which raters lean towards the label 1?
forest = az.plot_forest(fit.idata, var_names=["intercepts"], combined=True, backend="matplotlib")
forest.savefig("intercepts.png")

# Do raters agree as much in simulated panels as in the real ones? The dot marks the real ones.
checks = fit.posterior_predictive()
for group in ("observed_data", "posterior_predictive"):
    labels = checks[group]["ratings"].groupby(checks.constant_data["rating_item"])
    checks[group] = labels.std().to_dataset(name="spread within an item")
az.plot_ppc_tstat(checks, t_stat="mean", backend="matplotlib").savefig("agreement.png")

# Do the item effects help to predict an item that was left out?
plain = br.MRCL(item_effect=False).sample(data, draws=1000, random_seed=1)
print(az.compare({"item effects": fit.idata, "none": plain.idata}).to_string())
