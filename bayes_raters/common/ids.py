"""The same id or label, written two ways."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints


def recode(codes: Ints, positions: Ints) -> Ints:
    """Look each code up in `positions`, keeping -1 as it is."""
    return np.append(positions, -1).take(codes)


def spelling(value: Any) -> str:
    """A value without its letter case, a full stop, or the zeros around a whole number."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    text = text.replace("−", "-").replace("’", "'")
    if re.fullmatch(r"-?\d(\.\d+)?e[+-]\d\d", text):
        text = repr(float(text))
    if number := re.fullmatch(r"\+?(-?)0*(\d+)(?:[.,]0*)?", text):
        return number[1] + number[2]
    return re.sub(r"(?<=\w)\.$", "", text)


def match(ids: pd.Index, known: pd.Index) -> Ints:
    """The position of each of `ids` in `known`, or -1.

    One table may hold 7 where another holds "7" or "007". Such ids match when neither
    table has a second id that could be meant.
    """
    if ids.dtype == known.dtype:
        found = known.get_indexer(ids)
    else:
        texts = known.map(str)
        found = texts.get_indexer(ids.map(str)) if texts.is_unique else np.full(len(ids), -1)
    if (found < 0).any():
        ours, theirs = (pd.Index([spelling(v) for v in side.tolist()]) for side in (ids, known))
        alone = np.flatnonzero(~theirs.duplicated(keep=False))
        loose = recode(theirs[alone].get_indexer(ours), alone)
        found = np.where((found < 0) & ~ours.duplicated(keep=False), loose, found)
    return found


def unite(known: pd.Index, ids: pd.Index) -> tuple[pd.Index, Ints]:
    """`known` followed by those of `ids` that it lacks, and the position of each of `ids`."""
    places = match(ids, known)
    new = places < 0
    places[new] = len(known) + np.arange(np.count_nonzero(new))
    return (known.append(ids[new]).rename(known.name) if new.any() else known), places
