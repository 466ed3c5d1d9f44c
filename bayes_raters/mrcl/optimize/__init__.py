"""The mode, the scales by empirical Bayes, and the Laplace approximation."""
