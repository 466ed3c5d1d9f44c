"""The names of `common.errors`, for the layers above `data`."""

from bayes_raters.common.errors import InputError, counted, listing, option, setting

__all__ = ["InputError", "counted", "listing", "option", "setting"]
