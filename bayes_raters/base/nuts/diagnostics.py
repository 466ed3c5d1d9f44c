"""Whether a run of NUTS can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

MAX_RHAT = 1.01
MIN_ESS = 400
SUSPECTS = 4
"""How many entries of a parameter, by each sign of trouble, get ArviZ's slow checks."""


class ConvergenceWarning(UserWarning):
    """A solver or the sampler stopped before its answer could be trusted."""


@dataclass(frozen=True)
class Diagnostics:
    """The worst R-hat and bulk effective sample size found, and the count of divergences."""

    rhat: float
    rhat_parameter: str
    ess: float
    ess_parameter: str
    divergences: int

    @property
    def mixed(self) -> bool:
        """Whether R-hat ≤ 1.01 and bulk ESS ≥ 400."""
        return self.rhat <= MAX_RHAT and self.ess >= MIN_ESS

    @property
    def converged(self) -> bool:
        """Whether the chains mixed and no transition diverged."""
        return self.mixed and self.divergences == 0

    def __str__(self) -> str:
        figures = (
            f"largest R-hat {self.rhat:.3f} ({self.rhat_parameter}), smallest bulk ESS "
            f"{self.ess:.0f} ({self.ess_parameter}), {self.divergences} divergences"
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
    """Screen every entry of every parameter cheaply, then give the worst to ArviZ."""
    from arviz_stats.base import array_stats

    rhats, sizes = {}, {}
    for name, values in posterior.items():
        suspects = _suspects(values.reshape(*values.shape[:2], -1))
        if suspects.size:
            with np.errstate(all="ignore"):  # One chain, or chains that never moved, give NaN.
                rhat = array_stats.rhat(suspects, chain_axis=0, draw_axis=1)
            rhats[name] = np.nan_to_num(rhat, nan=np.inf, posinf=np.inf).max()
            sizes[name] = array_stats.ess(suspects, chain_axis=0, draw_axis=1).min()
    worst = max(rhats, key=rhats.__getitem__, default="")
    slowest = min(sizes, key=sizes.__getitem__, default="")
    return Diagnostics(
        float(rhats.get(worst, np.nan)),
        worst,
        float(sizes.get(slowest, np.nan)),
        slowest,
        int(sample_stats["diverging"].sum()),
    )


def _suspects(values: np.ndarray) -> np.ndarray:
    """The entries whose mean or spread differs most between half-chains, or that drift most."""
    chains, draws, _ = values.shape

    def in_batches(count: int) -> np.ndarray:
        return values[:, : draws - draws % count].reshape(chains, count, draws // count, -1)

    halves = in_batches(2)
    within = np.array([chain.var(axis=1) for chain in halves], float)
    between = halves.mean(axis=2).var(axis=(0, 1))
    total = within.mean(axis=(0, 1)) + between
    moving = np.flatnonzero(total > 1e-20)
    drift = in_batches(min(20, draws)).mean(axis=2).var(axis=(0, 1))
    signs = (sign[moving] / total[moving] for sign in (between, within.std(axis=(0, 1)), drift))
    chosen = [moving[np.argsort(sign)[-SUSPECTS:]] for sign in signs]
    return values[..., np.unique(np.concatenate(chosen))].astype(float)
