"""Multi-rater consensus learning: a regression per rater, drawn around a shared mean."""

from bayes_raters.mrcl.model import MRCL
from bayes_raters.mrcl.results.fit import MRCLFit

__all__ = ["MRCL", "MRCLFit"]
