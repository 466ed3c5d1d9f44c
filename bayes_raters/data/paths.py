"""The names of `common.paths`, for the layers above `data`."""

from bayes_raters.common.paths import user_path

__all__ = ["user_path"]
