"""The kinds of response that MRCL serves, a file each. Defining a named family registers it."""

from importlib import import_module
from pkgutil import iter_modules

from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.families.family import FAMILIES, Categorical, Family

__all__ = ["FAMILIES", "Categorical", "Family", "choose_family"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def choose_family(name: str | None, data: Ratings) -> Family:
    """The family with this name or, without one, the one that suits the labels."""
    kind = FAMILIES[name or ("ordinal" if data.ordered else "softmax")]
    if len(data.labels) == 2 and kind.binary_case:
        kind = FAMILIES[kind.binary_case]
    return kind.of(data)
