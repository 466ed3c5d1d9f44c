"""The MRCL paper's test of whether one model's F1 scores are higher than another's."""

from typing import Any

import numpy as np

from bayes_raters.common.arrays import Floats


def anderson_darling(values: Floats) -> tuple[float, float]:
    """A², for a normal of unknown mean and variance, and its p value.

    SciPy has only a table of p values from 0.01 to 0.15; these are D'Agostino and Stephens's
    approximations. Fewer than 3 values, or identical ones, cannot be taken as normal: p is 0.
    """
    from scipy.special import log_ndtr

    n = len(values)
    if n < 3 or np.ptp(values) < 1e-12:
        return np.inf, 0.0
    z = np.sort((values - values.mean()) / values.std(ddof=1))
    statistic = -n - np.mean((2 * np.arange(n) + 1) * (log_ndtr(z) + log_ndtr(-z[::-1])))
    a = min(statistic * (1 + 0.75 / n + 2.25 / n**2), 100)
    if a < 0.2:
        p = 1 - np.exp(-13.436 + 101.14 * a - 223.73 * a**2)
    elif a < 0.34:
        p = 1 - np.exp(-8.318 + 42.796 * a - 59.938 * a**2)
    elif a < 0.6:
        p = np.exp(0.9177 - 4.279 * a - 1.38 * a**2)
    else:
        p = np.exp(1.2937 - 5.709 * a + 0.0186 * a**2)
    return float(statistic), float(p)


def paper_test(ours: Floats, theirs: Floats) -> dict[str, Any]:
    """One-sided paired t test if `ours` pass as normal at 5%, else Wilcoxon's signed-rank test."""
    from scipy import stats

    a2, normal_p = anderson_darling(ours)
    gaps = np.round(ours - theirs, 12)
    test = "t" if normal_p >= 0.05 and np.ptp(gaps) > 0 else "Wilcoxon"
    statistic, p = 0.0, 1.0
    if test == "t":
        statistic, p = stats.ttest_1samp(gaps, 0, alternative="greater")
    elif gaps.any():
        statistic, p = stats.wilcoxon(gaps, alternative="greater")
    return {
        "pairs": len(gaps),
        "wins": int((gaps > 0).sum()),
        "anderson_darling": a2,
        "normality_p": normal_p,
        "test": test,
        "statistic": float(statistic),
        "p": float(p),
    }
