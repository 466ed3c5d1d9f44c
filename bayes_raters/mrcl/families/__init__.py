"""The kinds of response that MRCL serves, a file each. Defining a named family registers it."""

from importlib import import_module
from pkgutil import iter_modules

from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.families.discrimination import Discriminating
from bayes_raters.mrcl.families.family import FAMILIES, Categorical, Family

__all__ = ["FAMILIES", "Categorical", "Family", "choose_family"]

DEFAULTS = {"nominal": "softmax", "ordinal": "ordinal", "continuous": "robust"}

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def choose_family(name: str | None, data: Ratings, gain: bool = False) -> Family:
    """The family with this name or, without one, the one that suits the ratings."""
    kind = FAMILIES[name or DEFAULTS[data.label_type]]
    if len(data.labels) == 2 and kind.binary_case:
        kind = FAMILIES[kind.binary_case]
    return Discriminating(kind.of(data)) if gain or kind.gain else kind.of(data)
