"""Whether a run of NUTS can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

MAX_RHAT = 1.01
MIN_ESS = 400
SUSPECTS = 12
"""How many entries of each parameter get ArviZ's rank-based checks, which are slow."""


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
    def converged(self) -> bool:
        """Whether R-hat ≤ 1.01, bulk ESS ≥ 400 and no transition diverged."""
        return self.rhat <= MAX_RHAT and self.ess >= MIN_ESS and self.divergences == 0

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
            rhats[name] = array_stats.rhat(suspects, chain_axis=0, draw_axis=1).max()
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
    """The entries whose means differ most between half-chains, or between short batches."""
    chains, draws, _ = values.shape
    spread = np.mean([chain.var(axis=0, dtype=float) for chain in values], axis=0)
    moving = np.flatnonzero(spread > 1e-20)
    chosen: set[int] = set()
    for batches in (min(2, draws), min(20, draws)):
        whole = values[:, : draws - draws % batches].reshape(chains, batches, draws // batches, -1)
        drift = whole.mean(axis=2).var(axis=(0, 1))[moving] / spread[moving]
        chosen.update(moving[np.argsort(drift)[-SUSPECTS // 2 :]])
    return values[..., sorted(chosen)].astype(float)
