"""Results as text: numbers and names in sentences, for a terminal or a notebook."""

from collections.abc import Iterable
from textwrap import fill

import numpy as np


def paragraph(text: str) -> str:
    """Text wrapped for a terminal, with models' names kept whole."""
    return fill(text, 100, break_on_hyphens=False)


def for_notebook(html: str) -> str:
    """HTML in which a notebook does not typeset the text between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def counted(number: int, noun: str) -> str:
    """Such as "1 rater" or "1,200 items"."""
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def decimals(scores: np.ndarray, usual: int) -> int:
    """The decimal places that suit these scores: the `usual` number if they span from 1 to 10."""
    return max(usual - int(np.ceil(np.log10(np.ptp(scores) or 10))) + 1, 0)


def in_words(names: Iterable[object], most: int | None = None) -> str:
    """Names as a sentence lists them, with any beyond the `most` only counted."""
    shown = [str(name) for name in names]
    if most is not None and len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
