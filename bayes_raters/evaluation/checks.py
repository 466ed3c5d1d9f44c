"""The checks that every comparison and study makes of its arguments."""

from dataclasses import replace
from numbers import Integral

from bayes_raters.base.model import is_number, require_ratings
from bayes_raters.data.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.votes.times import durations


def prepared(data: Ratings, random_seed: int | None) -> Ratings:
    """The ratings, checked, with durations fixed before holding some out would lengthen them."""
    require_ratings(data)
    if random_seed is not None and not (
        isinstance(random_seed, Integral) and is_number(random_seed, 0, 2**32 - 1)
    ):
        raise InputError(f"random_seed is {random_seed!r}: give a whole number from 0 to 2³² − 1.")
    return data if data.timestamp is None else replace(data, seconds=durations(data))
