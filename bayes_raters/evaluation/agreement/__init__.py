"""How far raters agree: kappas, Krippendorff's alpha, Gwet's and Brennan–Prediger's, and ICCs."""

from bayes_raters.evaluation.agreement.breakdown import COEFFICIENTS, agreement

__all__ = ["COEFFICIENTS", "agreement"]
