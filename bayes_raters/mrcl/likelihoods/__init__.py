"""The kinds of label that MRCL serves, a file each."""

from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.likelihoods.base import Likelihood, Link
from bayes_raters.mrcl.likelihoods.logistic import Logistic
from bayes_raters.mrcl.likelihoods.one_vs_all import OneVsAll
from bayes_raters.mrcl.likelihoods.ordinal import Ordinal
from bayes_raters.mrcl.likelihoods.softmax import Softmax

__all__ = ["LINKS", "Likelihood", "Link", "Logistic", "choose_link"]

LINKS: dict[str, type[Link]] = {link.name: link for link in (Softmax, Ordinal, OneVsAll)}
"""The choices for more than two labels. With two, all of them are the logistic model."""


def choose_link(name: str | None, data: Ratings) -> Link:
    """The link with this name or, without one, the link that suits the labels."""
    if len(data.labels) == 2:
        return Logistic(2)
    return LINKS[name or ("ordinal" if data.ordered else "softmax")](len(data.labels))
