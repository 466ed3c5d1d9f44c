"""Coordinates for NUTS, from the normal approximation at the mode. density.py has the map."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bayes_raters.base.nuts.sampler import Density, evaluate
from bayes_raters.base.nuts.structs import Record
from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.nuts.density import Target, couplings, density_for, unfold
from bayes_raters.mrcl.nuts.gain import gain_of, joined
from bayes_raters.mrcl.nuts.layout import Layout
from bayes_raters.mrcl.nuts.ridges import find_ridges
from bayes_raters.mrcl.optimize.marginal_likelihood import marginal_of
from bayes_raters.mrcl.optimize.newton import Problem
from bayes_raters.mrcl.terms import SCORE


class Coordinates:
    """The `density`, the position of the mode, and the way from positions to coefficients."""

    def __init__(self, design: Design) -> None:
        pilot = marginal_of(Problem(design)).best()
        mode, priors, rows = pilot.mode, design.priors, design.family.rows
        point = joined(mode.coefficients)
        self.design = point.design
        information = mode.information[mode.problem.slots.of_rating]
        # Averaged over the posterior, the likelihood is flatter than at the mode: the more so,
        # the larger the predictors' mean posterior variance, which is this ratio.
        information /= 1 + pilot.freedom.sum() / np.trace(information.sum(axis=0))
        information += 1e-9
        curvature = np.diagonal(information, axis1=1, axis2=2)
        bias = np.arange(design.family.predictors)
        bias[rows[SCORE]] = bias[design.family.bias]
        self.layouts = {
            n: Layout(self.design, n, curvature[:, at].mean(axis=1)) for n, at in rows.items()
        }
        self.of_row = [self.layouts[name] for name, at in rows.items() for _ in np.r_[at]]

        self._records, centre = [], self._flatten(point)
        for row, (layout, theta) in enumerate(zip(self.of_row, centre, strict=True)):
            weights = information[:, [row, row, bias[row]], [row, bias[row], bias[row]]]
            predictor, noise = layout.predictor(weights, mode.scales)
            self._records.append(record := Record(predictor))
            moved = couplings(record.address, theta.copy())  # With these t, z = 0 is the mode.
            predictor.seen[:] = theta * (1 + noise / mode.scales[layout.scale] ** 2) - moved

        self.offsets = np.cumsum([len(priors.learned), *map(len, centre)])
        scales = mode.scales[priors.learned]
        unit = 1.5 * scales * np.sqrt(np.diag(np.linalg.inv(pilot.information)))
        self.start = np.zeros(self.offsets[-1])
        self.start[: len(unit)] = scales / unit + np.log(-np.expm1(-scales / unit))
        self.gain = gain_of(self.design, self.layouts, self.offsets, noise)
        own, own_scale, kernels = self._own_priors()
        kind: Any = type(getattr(design.family, "inner", design.family))
        target = Target(
            design.y[:, self.of_row[0].order], np.array([r.address for r in self._records]),
            self.offsets, priors.values, priors.learned, unit, own, own_scale,
            np.vstack([priors.kernels.T, *kernels]), self.gain, np.empty(0),
        )  # fmt: skip
        plain = Density(density_for(kind), Record(target), loops=True)
        ridges = find_ridges(lambda x: evaluate(plain, x)[1], self.start, len(unit))
        self.density = plain._replace(record=Record(target._replace(ridges=ridges.ravel())))

    def _flatten(self, point: Coefficients) -> list[Floats]:
        return [
            self.layouts[name].flatten(point.grids[name], point.columns, row)
            for name, at in self.design.family.rows.items()
            for row in range(at.stop - at.start)
        ]

    def _own_priors(self) -> tuple[csr_array, Floats, list[Floats]]:
        """`Target.own`, which is the transpose of `_flatten`, with its scales and kernels."""
        priors, point = self.design.priors, Coefficients.zeros(self.design, 1)
        rows, scales, kernels = [np.empty((0, len(self.start)))], [], []
        for term in self.design.own_priors:
            kernel = priors.kernel(term.name)
            for entry in range(size := point[term].size):
                point[term].flat[entry] = 1
                rows.append(np.concatenate([0 * priors.learned, *self._flatten(point)]))
                point[term].flat[entry] = 0
            scales += [point.scale_of(term)[0]] * size
            kernels.append(np.broadcast_to(kernel.T, (size, len(kernel))))
        return csr_array(np.vstack(rows)), np.array(scales), kernels

    def coefficients(self, positions: Floats, rng: np.random.Generator | None) -> Coefficients:
        """The draws at these positions. `rng` fills the directions that no rating informs."""
        scales, theta = unfold(self.density.record.address, positions)
        by_row, grids = np.split(theta, self.offsets, axis=1)[1:-1], {}
        columns: dict[str, Floats] = {}
        for name, at in self.design.family.rows.items():
            grids[name], own = self.layouts[name].unflatten(np.stack(by_row[at], -1), scales, rng)
            columns |= own
        return Coefficients(self.design, scales, grids, columns).balanced()
