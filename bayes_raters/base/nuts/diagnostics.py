"""Whether a run of NUTS can be trusted, by the checks of Vehtari and others (2021).

These are ArviZ's rank-normalised split R-hat, and its bulk and tail effective sample sizes (ESS).
ArviZ takes one entry at a time, which for all of a fit's entries takes longer than sampling them.
"""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayes_raters.common.arrays import Floats

MAX_RHAT = 1.01
MIN_ESS = 400
_BLOCK = 200_000
"""Values checked at once: few enough to stay in the processor's cache."""


class ConvergenceWarning(UserWarning):
    """A solver or the sampler stopped before its answer could be trusted."""


@dataclass(frozen=True)
class Diagnostics:
    """The worst R-hat, bulk ESS and tail ESS of any entry, and the count of divergences."""

    rhat: float
    rhat_parameter: str
    ess: float
    ess_parameter: str
    tail_ess: float
    tail_ess_parameter: str
    divergences: int

    @property
    def mixed(self) -> bool:
        """Whether R-hat ≤ 1.01, and bulk and tail ESS ≥ 400."""
        return self.rhat <= MAX_RHAT and min(self.ess, self.tail_ess) >= MIN_ESS

    @property
    def converged(self) -> bool:
        """Whether the chains mixed and no transition diverged."""
        return self.mixed and self.divergences == 0

    def __str__(self) -> str:
        figures = (
            f"largest R-hat {self.rhat:.3f} ({self.rhat_parameter}), smallest bulk ESS "
            f"{self.ess:.0f} ({self.ess_parameter}), smallest tail ESS {self.tail_ess:.0f} "
            f"({self.tail_ess_parameter}), {self.divergences} divergences"
        )
        if self.converged:
            return f"Converged: {figures}."
        remedy = (
            "a higher target_accept, such as 0.97"
            if self.divergences
            else ("more draws and tune, on at least 2 chains")
        )
        return f"Not converged: {figures}. Sample again with {remedy}."


def diagnose(
    posterior: Mapping[str, np.ndarray], sample_stats: Mapping[str, np.ndarray]
) -> Diagnostics:
    """Check every entry of every parameter that is not constant."""
    found = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        for name, values in posterior.items():
            flat = values.reshape(*values.shape[:2], -1)
            moving = np.flatnonzero(np.ptp(flat, axis=(0, 1)) > 1e-10)
            if len(moving):
                blocks = np.array_split(moving, min(len(moving), 1 + flat.size // _BLOCK))
                rhat, bulk, tail = np.hstack(list(threads.map(partial(_check, flat), blocks)))
                rhat = np.nan_to_num(rhat, nan=np.inf, posinf=np.inf)
                found[name] = rhat.max() if len(flat) > 1 else np.inf, bulk.min(), tail.min()
    worst: list = []
    for place, pick in enumerate((max, min, min)):
        worst += pick(((float(v[place]), name) for name, v in found.items()), default=(np.nan, ""))
    return Diagnostics(*worst, int(sample_stats["diverging"].sum()))  # type: ignore[call-arg]


@np.errstate(all="ignore")  # Chains that never moved give NaN.
def _check(values: np.ndarray, entries: np.ndarray) -> Floats:
    """R-hat, bulk ESS and tail ESS, each for these entries of chain × draw × entry."""
    values, half = values.take(entries, axis=2), values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, -half:]]).transpose(2, 0, 1)
    shape, flat = halves.shape, np.subtract(halves, halves[:, :1, :1], order="C")
    flat = flat.reshape(len(flat), -1).astype(np.float32)
    (normal, ordered), last = _rank_normalise(flat), flat.shape[1] - 1
    median = (ordered[:, [last // 2]] + ordered[:, [last // 2 + 1]]) / 2
    folded = _rank_normalise(np.abs(flat - median))[0]
    tails = [flat <= ordered[:, [int(level * last)]] for level in (0.05, 0.95)]
    rhat = np.maximum(_rhat(normal.reshape(shape)), _rhat(folded.reshape(shape)))
    sizes = _ess(np.concatenate([normal, *tails], dtype=np.float32).reshape(-1, *shape[1:]))
    bulk, lower, upper = sizes.reshape(3, -1)
    return np.array([rhat, bulk, np.minimum(lower, upper)])


def _rank_normalise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of single-precision values as the normal scores of its ranks, and sorted."""
    from scipy.special import ndtri

    # Each value carries its place in the spare bits of a double, since sort beats argsort.
    keys, size = values.astype(float), values.shape[1]
    keys.view(np.int64)[:] |= np.arange(values.size).reshape(values.shape)
    keys.sort(axis=1)
    places, ordered = keys.view(np.int64) & (2**28 - 1), keys.astype(np.float32)
    normal = np.empty(values.size, np.float32)
    normal[places] = ndtri((np.arange(size) + 5 / 8) / (size + 1 / 4)).astype(np.float32)
    # A sampler that often stays put gives many ties, which share their mean rank.
    for row in np.flatnonzero(np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], 1) > size / 100):
        ends = (np.searchsorted(ordered[row], ordered[row], side) for side in ("left", "right"))
        normal[places[row]] = ndtri((sum(ends) / 2 + 1 / 8) / (size + 1 / 4))
    return normal.reshape(values.shape), ordered


def _rhat(values: np.ndarray) -> Floats:
    draws, means = values.shape[2], values.mean(axis=2)
    within = (np.vecdot(values, values) / draws - means**2).mean(axis=1).clip(0)
    return np.sqrt((means.var(axis=1, ddof=1) / within + 1) * (draws - 1) / draws)


def _ess(values: np.ndarray) -> Floats:
    """Of each series × chain × draw, by Geyer's initial monotone sequence."""
    _, chains, draws = values.shape
    means = values.mean(axis=2, keepdims=True)
    values = values - means
    within = np.vecdot(values, values).mean(axis=1) / draws
    total = within + means[..., 0].var(axis=1, ddof=1)
    rows, tau = np.flatnonzero(total > 0), np.where(total > 0, -1.0, 1.0)
    values, least = values[rows], np.full(len(rows), np.inf)

    def correlation(lag: int) -> Floats:
        covariance = np.vecdot(values[..., lag:], values[..., : draws - lag]).mean(axis=1) / draws
        return 1 - (within[rows] * draws / (draws - 1) - covariance) / total[rows]

    lag = 0
    while len(rows):
        even = correlation(lag) if lag else np.ones(len(rows))
        least = np.minimum(least, even + correlation(lag + 1))
        going = (least > 0) & (lag < draws - 4)
        tau[rows] += np.where(going, 2 * least, even.clip(0))
        if not going.all():
            rows, values, least = rows[going], values[going], least[going]
        lag += 2
    return chains * draws / tau.clip(1 / np.log10(chains * draws))
