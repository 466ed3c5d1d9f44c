"""What a term of the model is. equations.py lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

SCORE, BIAS, GAIN = "score", "bias", "gain"
"""Linear predictors. With a gain, the part of the score that it spares is the bias."""


class Scale(NamedTuple):
    """The standard deviation of a random effect, with a half-normal prior of this `width`.

    The width is divided by the root of the size of each dimension in `per`, which keeps the prior
    on the score the same however many features or attributes there are.
    """

    name: str
    width: float
    per: tuple[str, ...] = ()


ATTRIBUTE_INTERCEPT = Scale("attribute_intercept_scale", 0.5, per=("attribute",))


@dataclass(frozen=True, eq=False)
class Term:
    """Coefficients that add to a linear predictor.

    Attributes
    ----------
    dims
        The coefficients' dimensions. With ``"feature"``, they multiply the item's features too.
    level
        ``"shared"`` coefficients shift the raters' prior mean, and ``"rater"`` ones are each
        rater's deviation from that. The other two levels add to the predictor directly.
    prior
        Normal around 0 with a `Scale`, or the text of a distribution.
    design
        From `Inputs`, the term's columns, or None if these ratings have none. There is a row for
        each rater, item or rating, as the level says. The rater level needs no design.
    source
        What its share of the score's variance is reported as. By default, its name.
    predictor
        The score, or one of the family's own parameters.
    """

    name: str
    dims: tuple[str, ...]
    level: Literal["shared", "rater", "item", "rating"]
    prior: Scale | str
    design: Callable[[Any], Any] | None = None
    source: str = ""
    predictor: str = SCORE

    @property
    def scale(self) -> str | None:
        """The name of its scale, if it has one."""
        return self.prior.name if isinstance(self.prior, Scale) else None

    @property
    def in_score(self) -> bool:
        """Whether it adds to the score, be it before the gain or after."""
        return self.predictor in (SCORE, BIAS)

    @property
    def sloped(self) -> bool:
        """Whether there is a coefficient for each feature."""
        return "feature" in self.dims

    @property
    def by(self) -> tuple[str, ...]:
        """The dimensions along the columns of the design."""
        return tuple(dim for dim in self.dims if dim != "feature")

    @property
    def per_item(self) -> bool:
        """Whether each item has an effect of its own, which only its ratings inform."""
        return self.level == "item" and self.dims == ("item",)

    def parent_of(self, other: "Term") -> bool:
        """Whether this term shifts the prior mean of that one."""
        alike = (self.predictor, self.sloped) == (other.predictor, other.sloped)
        return alike and (self.level, other.level) == ("shared", "rater")
