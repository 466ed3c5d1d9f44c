"""How far raters agree: kappas, Krippendorff's alpha, Gwet's AC1 and intraclass correlations."""

from bayes_raters.evaluation.agreement.breakdown import COEFFICIENTS, agreement

__all__ = ["COEFFICIENTS", "agreement"]
