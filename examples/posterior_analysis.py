"""A Bayesian workflow with MRCL, which draws the pictures of docs/workflow.md."""

import arviz as az
import matplotlib.pyplot as plt

import bayes_raters as br

data = br.simulate(120, raters=6, features=4, ratings_per_item=4, item_scale=1.2, random_seed=0)
model = br.MRCL(curves=False, priors={"rater_scale": "Exponential(3)"})

# What does the prior expect of a study? This is its share of the second label.
prior = model.prior_predictive(data)
share = az.plot_ppc_tstat(prior, group="prior_predictive", t_stat="mean", backend="matplotlib")
share.savefig("workflow-prior.png", dpi=70)

fit = model.sample(data, draws=1000, random_seed=1)
print(fit)
scales = ["rater_scale", "intercept_scale", "item_scale"]
learned = az.plot_prior_posterior(fit.idata, var_names=scales, backend="matplotlib")
learned.savefig("workflow-learned.png", dpi=70)
print(az.psense_summary(fit.idata_by_item, var_names=scales))

# Without item effects, the model expects less agreement than there is.
plain = br.MRCL(item_effect=False).sample(data, draws=1000, random_seed=1)
figure, axes = plt.subplots(1, 2, figsize=(9, 3), layout="constrained", sharex=True, sharey=True)
for each, title, ax in zip((plain, fit), ("No item effects", "Item effects"), axes, strict=True):
    each.plot("check_agreement", ax=ax).set_title(title, pad=24)
figure.savefig("workflow-agreement.png")
fit.plot("check_dependence", most=8).figure.savefig("workflow-dependence.png")
print(az.compare({"item effects": fit.idata_by_item, "none": plain.idata_by_item}).to_string())

figure, axes = plt.subplots(1, 2, figsize=(9, 2.6), layout="constrained")
fit.plot("coefficients", prob=0.95, ax=axes[0])
fit.plot("raters", prob=0.95, ax=axes[1])
figure.savefig("workflow-tables.png")
