"""The names of `common.ids`, for the layers above `data`."""

from bayes_raters.common.ids import match, recode, spelling, unite

__all__ = ["match", "recode", "spelling", "unite"]
