"""The names of `common.arrays`, for the layers above `data`."""

from bayes_raters.common.arrays import Bools, Floats, Ints, first_rows, ranks

__all__ = ["Bools", "Floats", "Ints", "first_rows", "ranks"]
