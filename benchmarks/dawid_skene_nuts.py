"""`DawidSkene.sample` beside the plain PyMC statement: least bulk ESS per second of the call.

Both run nutpie with 4 chains of 1,000 + 1,000 draws. The plain statement is non-centred and
collapses identical patterns too. Name sets, or "classic", as arguments to run only those.
"""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import bayes_raters as br
from bayes_raters.dawid_skene.pymc_model import state_priors
from benchmarks.common import DATA, real, show, timed

SETS = {
    "anesthesia": lambda: real("anesthesia"),
    "caries": lambda: br.Ratings.from_wide(pd.read_csv(DATA / "caries/patterns.csv"), counts="n"),
    "bird": lambda: real("truth/bird"),
}


def plain(model, data):
    study = model._study(data, None, None)
    patterns, classes = study.patterns, len(data.labels)
    with pm.Model():
        logits, weights, responses = state_priors(model._settings_for(study), study)
        log_shares = pt.special.log_softmax(logits, axis=1)
        if model.hierarchical:
            shares = patterns.count @ pt.exp(log_shares) / patterns.count.sum()
            pm.Deterministic("prevalence", shares, dims="category")
        answers = patterns.answers.tocoo()
        label, rater = np.divmod(answers.col, answers.shape[1] // classes)
        each = answers.data[:, None, None] * pt.log(responses).dimshuffle(1, 3, 0, 2)[rater, label]
        joint = pt.zeros((len(patterns.count), weights.shape[0], classes))[answers.row].inc(each)
        joint += pt.log(weights + 1e-300) + log_shares[:, None]
        pm.Potential("ratings", patterns.count @ pt.logsumexp(joint, axis=(1, 2)))
        return pm.sample(
            1000, tune=1000, chains=4, nuts_sampler="nutpie", random_seed=1, quiet=True
        )


def measure(tree, names, seconds):
    """The diagnostics over every entry of the variables that both samplers report."""
    posterior = tree["posterior"].to_dataset()[names]
    ess = min(float(values.min()) for values in az.ess(posterior).data_vars.values())
    skill = np.einsum("cdnkk->cd", posterior["confusion"]) / posterior.sizes["rater"] - 1
    return {
        "seconds": seconds,
        "R-hat": max(float(values.max()) for values in az.rhat(posterior).data_vars.values()),
        "divergences": int(tree["sample_stats"]["diverging"].sum()),
        "switched draws": int((skill < 0).sum()),
        "ESS": ess,
        "ESS/s": ess / seconds,
    }


def compare(model, name):
    data = SETS[name]()
    fit, seconds = timed(lambda: model.sample(data, random_seed=1))
    tree, plain_seconds = timed(lambda: plain(model, data))
    names = [name for name in fit.posterior if name in tree["posterior"]]
    tuned, baseline = measure(fit.idata, names, seconds), measure(tree, names, plain_seconds)
    return [
        {"set": name, "sampler": sampler, **row, "ratio": row["ESS/s"] / baseline["ESS/s"]}
        for sampler, row in (("sample", tuned), ("plain PyMC", baseline))
    ]


def main(arguments):
    model = br.DawidSkene(hierarchical="classic" not in arguments)
    # Kernels compile once per install, so that cost is shown apart.
    _, seconds = timed(lambda: model.sample(SETS["anesthesia"](), random_seed=1))
    print(f"First call of this process, on anesthesia: {seconds:.1f} s")
    for name in [name for name in SETS if name in arguments] or SETS:
        show(compare(model, name))


if __name__ == "__main__":
    main(sys.argv[1:])
