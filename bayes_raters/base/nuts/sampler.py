"""NUTS through nutpie, on a density that was compiled once.

A density is a plain function with nutpie's C signature::

    def density(size, position, gradient, value, address):
        x, by_x = numba.carray(position, size), numba.carray(gradient, size)
        ...  # load the data from the address, and fill by_x
        value[0] = log_density
        return status(log_density, by_x)

Chains call it from their own threads, so it must not write to the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from bayes_raters.base.model import is_number, narrow_seed, require_count
from bayes_raters.base.nuts.compiled import callback, kernel
from bayes_raters.base.nuts.structs import Record
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.common.memory import require_memory

_VECTOR = types.CPointer(types.double)
_DENSITY = types.int64(types.uint64, _VECTOR, _VECTOR, _VECTOR, types.voidptr)
_KEEP = types.int64(types.uint64, types.uint64, _VECTOR, _VECTOR, types.voidptr)
_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


class Density(NamedTuple):
    """A function with that signature, the record that it reads, and whether it is made of loops."""

    function: Callable[..., int]
    record: Record
    loops: bool

    @property
    def compiled(self) -> Any:
        """The C callback."""
        return callback(self.function, _DENSITY, self.loops)


@dataclass(frozen=True)
class Nuts:
    """How long to sample, and how carefully."""

    draws: int
    tune: int
    chains: int
    target_accept: float
    random_seed: int | None
    progress: bool
    thin: int = 1
    """Transitions for each draw that is kept. A divergence in any of them is reported."""

    def __post_init__(self) -> None:
        for name, least in (("draws", 4), ("tune", 1), ("chains", 1)):
            require_count(name, getattr(self, name), least)
        if not is_number(self.target_accept, 0, 1) or self.target_accept in (0, 1):
            raise InputError(
                f"target_accept is {self.target_accept!r}: give a value between 0 and 1."
            )
        if self.random_seed is not None:
            require_count("random_seed", self.random_seed, 0)

    def require_memory(self, sampled: int, kept: int) -> None:
        """Refuse a run whose draws of this many sampled and reported values cannot be held."""
        values = (self.tune + (self.thin + 1) * self.draws) * sampled + self.draws * kept
        require_memory(
            8 * self.chains * values,
            f"Sampling {self.chains} chains of {self.draws:,} draws of {kept:,} values",
            "Use fewer draws, chains or features, or the model's fit instead of its sample.",
        )

    def run(
        self,
        density: Density,
        start: Floats,
        jitter: float = 1.0,
        **settings: Any,
    ) -> tuple[Floats, dict[str, np.ndarray]]:
        """Positions, chain × draw × size, and the sampler's statistics under ArviZ's names.

        Each chain begins within `jitter` of `start`. `settings` go to ``nutpie.sample``.
        """
        import nutpie

        sampler = nutpie.sample(
            _compiled_model(density, start, jitter),
            draws=int(self.draws * self.thin),
            tune=int(self.tune),
            chains=int(self.chains),
            seed=narrow_seed(self.random_seed, np.uint64),
            target_accept=self.target_accept,
            progress_bar=self.progress,
            return_raw_trace=True,
            blocking=False,  # A blocking run would return half a trace after Ctrl-C.
            **settings,
        )
        try:
            draws, stats = sampler.wait().get_arrow_trace()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
        positions = np.stack([self._column(chain, "position")[:, -1] for chain in draws])
        kept = {}
        for name, ours in _STATS.items():
            values = np.stack([self._column(chain, name)[..., 0] for chain in stats])
            kept[ours] = values.any(axis=2) if name == "diverging" else values[..., -1]
        return positions, kept

    def _column(self, chain: Any, name: str) -> np.ndarray:
        """Draw × transition × entry, after tuning."""
        import pyarrow as pa

        column = pa.array(chain.column(name)).slice(self.tune)
        flat = column.flatten() if pa.types.is_nested(column.type) else column
        return flat.to_numpy(zero_copy_only=False).reshape(self.draws, self.thin, -1)


def evaluate(density: Density, position: Floats) -> tuple[float, Floats]:
    """The log density and its gradient at one position, exactly as the sampler sees them."""
    gradient, value = np.empty(len(position)), np.empty(1)
    function = density.compiled.ctypes
    vectors = [np.ctypeslib.as_ctypes(v) for v in (np.array(position, float), gradient, value)]
    function(len(position), *vectors, density.record.address)
    return value[0], gradient


@kernel
def status(log_density: float, gradient: Floats) -> int:
    """What a density returns: 0, or a code that makes nutpie count a divergence."""
    total = log_density
    for index in range(len(gradient)):
        total += gradient[index]
    return 0 if np.isfinite(total) else 3


def _keep_position(size: int, _: int, position: Any, kept: Any, address: Any) -> int:
    source, target = numba.carray(position, size), numba.carray(kept, size)
    for index in range(len(source)):
        target[index] = source[index]
    return 0


def _compiled_model(density: Density, start: Floats, jitter: float) -> Any:
    """nutpie's record of a compiled model. Its public route holds the GIL at every step."""
    from nutpie.compile_pymc import CompiledPyMCModel

    size = len(start)
    return CompiledPyMCModel(
        compiled_logp_func=density.compiled,
        compiled_expand_func=callback(_keep_position, _KEEP),
        initial_point_func=lambda seed: (
            start + np.random.default_rng(seed).uniform(-jitter, jitter, size)
        ),
        user_data=density.record.table,
        n_expanded=size,
        shape_info=(["position"], [slice(0, size)], [(size,)]),
        _n_dim=size,
        _shapes={"position": (size,)},
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )
