"""Finding labels by name."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints
from bayes_raters.common.ids import spelling


def locate(values: pd.Index, labels: pd.Index) -> Ints:
    """The position of each value among `labels` however it is spelled, or -1."""
    exact = {str(label): n for n, label in enumerate(labels.tolist())}
    loose = {label_key(label): n for n, label in enumerate(labels.tolist())}
    if labels.dtype.kind in "biu" and set(labels.tolist()) <= {0, 1}:
        for n, label in enumerate(labels.tolist()):
            loose |= {str(int(label)): n, str(bool(label)).lower(): n}
    found = [exact.get(str(value), loose.get(label_key(value), -1)) for value in values.tolist()]
    return np.array(found, np.intp)


def label_key(value: Any) -> str:
    """What all spellings of a label share. Unlike ids, the labels 1.5 and 1,50 are one."""
    text = spelling(value)
    return text.replace(",", ".").rstrip("0") if re.fullmatch(r"-?\d+[.,]\d+", text) else text
