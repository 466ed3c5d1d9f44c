"""The Bayesian workflow: priors, ArviZ, and predictive checks."""
