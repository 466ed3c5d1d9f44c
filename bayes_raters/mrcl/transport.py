"""Coordinates for NUTS, from the normal approximation at the mode. density.py has the map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayes_raters.base.compiled import Packed
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.mrcl import density
from bayes_raters.mrcl.design import Coefficients, Design, embed
from bayes_raters.mrcl.evidence import Evidence
from bayes_raters.mrcl.prior import Prior, Scale

_DENSE_GROUPS = 64
_NO_INFORMATION = 1e-7


@dataclass(frozen=True, eq=False)
class Axes:
    """Orthonormal axes for each block of coefficients, along which the data inform them apart.

    Priors are the same in every direction within a block, so the model does not change.
    """

    slopes: Floats
    covariates: Floats
    dense: dict[Scale, Floats]
    raters: list[Floats]

    @classmethod
    def principal(cls, design: Design, order: Ints, starts: Ints, weight: Floats) -> Axes:
        """The principal axes, given each rating's `weight`. Ratings by rater are in `order`."""
        x, by_item = design.span[0], np.bincount(design.item, weight, len(design.x))
        item_weight = by_item / (1 + by_item)
        dense = {
            scale: _principal(_as_dense(columns.matrix), item_weight)
            for scale, columns in design.columns.items()
            if columns.dense or (scale is Scale.GROUP and columns.count <= _DENSE_GROUPS)
        }
        covariates = np.eye(design.covariates.shape[1])
        block = slice(1, 1 + design.attributes)
        by_rater = np.bincount(design.rater, weight, len(design.covariates))
        covariates[block, block] = _principal(design.covariates[:, block], by_rater)
        raters = []
        for own in np.split(order, starts[1:-1]):
            weighted = np.sqrt(weight[own, None]) * x[design.item[own]]
            raters.append(np.linalg.svd(weighted, full_matrices=False).Vh.T)
        return cls(_principal(x, item_weight), covariates, dense, raters)


class Transport:
    """The arrays that the density reads, and the way back from positions to coefficients."""

    def __init__(self, design: Design, prior: Prior, pilot: Evidence) -> None:
        self.design, self.prior, mode = design, prior, pilot.mode
        self.learned, self.scales = np.flatnonzero(prior.learned), mode.scales
        self.order = np.argsort(design.rater, kind="stable")
        counts = np.bincount(design.rater, minlength=len(design.covariates))
        self.starts = np.concatenate([[0], np.cumsum(counts)])
        curvature = np.diagonal(mode.information, axis1=1, axis2=2)[mode.problem.slots.of_rating]
        # Averaged over the posterior, the likelihood is flatter than at the mode: the more so,
        # the larger the predictors' mean posterior variance, which is this ratio.
        curvature = curvature / (1 + pilot.freedom / curvature.sum()) + 1e-9
        scores = design.likelihood.scores
        self.axes = Axes.principal(
            design, self.order, self.starts, curvature[:, :scores].mean(axis=1)
        )
        scored, plain = _Layout(self, scored=True), _Layout(self, scored=False)
        self.layouts = [scored] * scores + [plain] * (design.likelihood.channels - scores)
        sizes = [len(self.learned), *(layout.size for layout in self.layouts)]
        self.offsets = np.cumsum(sizes)

        spread = np.sqrt(np.diag(pilot.covariance))
        unit = self.scales[self.learned] * spread * 1.5
        self.start = np.zeros(self.offsets[-1])
        ratio = self.scales[self.learned] / unit
        self.start[: len(unit)] = ratio + np.log(-np.expm1(-ratio))
        label, ratings = design.label[self.order], np.arange(len(self.order))
        self.arrays = [
            self.learned, prior.value, unit,
            (label == np.arange(design.likelihood.classes)[:, None]).astype(float),
            label * len(ratings) + ratings, self.offsets, design.item[self.order], self.starts,
        ]  # fmt: skip
        centre = mode.coefficients
        for channel, layout in enumerate(self.layouts):
            self._add_channel(channel, layout, curvature[:, channel], centre)
        self.packed = Packed(self.arrays)

    def _add_channel(
        self, channel: int, layout: _Layout, weight: Floats, centre: Coefficients
    ) -> None:
        """Append a channel's arrays, with each t such that z = 0 is the mode at its scales."""
        own, noise = layout.arrays(channel, weight)
        self.arrays += own
        packed = Packed(self.arrays)
        theta = layout.flatten(centre, channel)
        moved = density.couplings(packed.address, channel, theta.copy())
        own[density.SEEN][:] = theta * (1 + noise / self.scales[own[density.SCALE]] ** 2) - moved

    def coefficients(self, positions: Floats, rng: np.random.Generator | None) -> Coefficients:
        """The draws at these positions. `rng` fills the directions that no rating informs."""
        scales, theta = density.unfold(self.packed.address, positions)
        scores, channels = (
            self.design.likelihood.scores,
            np.split(theta, self.offsets, axis=1)[1:-1],
        )
        slopes = self.layouts[0].split(np.stack(channels[:scores], axis=-1))
        parts = [slopes]
        if channels[scores:]:
            parts.append(self.layouts[-1].split(np.stack(channels[scores:], axis=-1)))
        shared, own, columns = slopes
        rater_scale = scales[:, Scale.RATER, None, None]
        return Coefficients(
            scales,
            self.axes.slopes @ shared[:, :, 1:],
            np.concatenate([part[0][:, :, 0] for part in parts], axis=-1),
            np.stack(
                [
                    embed(values[:, 1:], axes, rater_scale, rng).astype(np.float32)
                    for values, axes in zip(own, self.axes.raters, strict=True)
                ],
                axis=1,
            ),
            np.concatenate(
                [np.stack([v[:, 0] for v in part[1]], axis=1) for part in parts], axis=-1
            ),
            columns,
        )


class _Layout:
    """The columns of a channel, in the order of `density.descend`. Only scores have features."""

    def __init__(self, transport: Transport, scored: bool) -> None:
        self.transport, design, axes = transport, transport.design, transport.axes
        self.scored, self.item = scored, design.item[transport.order]
        x = design.span[0][:, : None if scored else 0]
        columns = design.columns if scored else {}
        self.blocks = {scale: basis for scale, basis in axes.dense.items() if scored}
        self.sparse = {
            s: c for s, c in columns.items() if s not in self.blocks and s is not Scale.ITEM
        }
        self.effects = len(x) if Scale.ITEM in columns else 0
        self.shared = 1 + x.shape[1]
        self.dense = np.ascontiguousarray(
            np.vstack(
                [np.ones(len(x)), axes.slopes[: x.shape[1], : x.shape[1]].T @ x.T]
                + [(columns[scale].matrix @ basis).T for scale, basis in self.blocks.items()]
            )
        )
        self.covariates = design.covariates @ axes.covariates
        self.rater_axes = axes.raters if scored else [np.empty((0, 0))] * len(axes.raters)
        self.rater_blocks = [
            np.vstack([np.ones(len(items)), (x[items] @ basis).T])
            for items, basis in zip(
                np.split(self.item, transport.starts[1:-1]), self.rater_axes, strict=True
            )
        ]
        self.flat_blocks = np.concatenate([b.ravel() for b in self.rater_blocks], dtype=np.float32)
        self.flat_dense, self.topics = self.dense.astype(np.float32), self._topics()
        self.rank = np.array([len(block) for block in self.rater_blocks])
        empty = sparse.csc_array((len(x), 0))
        self.matrix = sparse.hstack(
            [empty, *(c.matrix for c in self.sparse.values())], format="csc"
        )
        self.counts = [
            self.shared,
            *(basis.shape[1] for basis in self.blocks.values()),
            self.shared * (self.covariates.shape[1] - 1),
            *(part.count for part in self.sparse.values()),
            self.rank.sum(),
            self.effects,
        ]
        self.size = sum(self.counts)

    def _join(self, shared: Any, columns: Any, raters: list[Any]) -> np.ndarray:
        """One vector from covariate × (intercept, slopes), the columns by scale, and each rater."""
        return np.concatenate(
            [
                shared[0],
                *(columns[scale] for scale in self.blocks),
                shared[1:].ravel(),
                *(columns[scale] for scale in self.sparse),
                *raters,
                *([columns[Scale.ITEM]] if self.effects else []),
            ]
        )

    def split(self, theta: Floats) -> tuple[Floats, list[Floats], dict[Scale, Floats]]:
        """The inverse of `_join` along the second axis, with covariates and columns turned back."""
        parts = iter(np.split(theta, np.cumsum(self.counts)[:-1], axis=1))
        mean = next(parts)
        columns = {scale: basis @ next(parts) for scale, basis in self.blocks.items()}
        shared = np.concatenate([mean, next(parts)], axis=1)
        shared = self.transport.axes.covariates @ shared.reshape(len(theta), -1, mean[0].size)
        columns |= {scale: next(parts) for scale in self.sparse}
        raters = np.split(next(parts), np.cumsum(self.rank)[:-1], axis=1)
        if self.effects:
            columns[Scale.ITEM] = next(parts)
        return shared.reshape(len(theta), -1, *mean.shape[1:]), raters, columns

    def flatten(self, point: Coefficients, channel: int) -> Floats:
        """One channel of a point, as the density orders it."""
        axes, shared = self.transport.axes, point.shared_intercepts[0, :, channel, None]
        raters, columns = list(point.rater_intercepts[0, :, channel, None]), {}
        if self.scored:
            shared = np.hstack([shared, point.shared_slopes[0, ..., channel] @ axes.slopes])
            slopes = zip(raters, point.rater_slopes[0, ..., channel], axes.raters, strict=True)
            raters = [np.concatenate([own, values @ basis]) for own, values, basis in slopes]
            columns = {scale: values[0, :, channel] for scale, values in point.columns.items()}
            columns |= {scale: columns[scale] @ basis for scale, basis in self.blocks.items()}
        return self._join(axes.covariates.T @ shared, columns, raters)

    def _scale_of_each(self, channel: int) -> Ints:
        design = self.transport.design
        *intercepts, own = design.intercept_scales[:, channel]
        shared = np.column_stack(
            [intercepts, design.slope_scales[:, None].repeat(self.shared - 1, 1)]
        )
        columns = {scale: np.full(part.count, scale) for scale, part in design.columns.items()}
        return self._join(shared, columns, [[own] + [Scale.RATER] * (n - 1) for n in self.rank])

    def arrays(self, channel: int, weight: Floats) -> tuple[list[Any], Floats]:
        """What the density reads for a channel, with t left empty, and n at the pilot scales."""
        transport, scale = self.transport, self._scale_of_each(channel)
        weight, scales = weight[transport.order], transport.scales
        by_item = np.bincount(self.item, weight)
        item_variance = scales[Scale.ITEM] ** 2 if self.effects else 0.0
        # An item's effect absorbs much of what moves all its ratings, and a little of the rest.
        together = weight / (1 + item_variance * by_item[self.item])
        alone = weight * (1 - item_variance * together)
        own = np.split(alone, transport.starts[1:-1])
        lower = [block**2 @ part for block, part in zip(self.rater_blocks, own, strict=True)]
        lower = 1 / np.concatenate([*lower, by_item[: self.effects]]).clip(_NO_INFORMATION)

        by_rater = sparse.csr_array((weight, self.item, transport.starts), (len(own), len(by_item)))
        rater_information = by_rater @ self.dense[: self.shared].T ** 2
        intercept = transport.design.intercept_scales[-1, channel]

        def upper(scales: Floats) -> tuple[Floats, Floats, Floats]:
            return self._upper(scales, scale, intercept, by_item, rater_information)

        noise, coupling, covariate_coupling = upper(scales)
        # Noise grows about linearly with the variances of what comes later.
        growth = np.zeros((len(transport.learned), len(noise)))
        for row, learned in enumerate(transport.learned):
            wider = scales * np.where(np.arange(len(scales)) == learned, np.sqrt(1.1), 1)
            growth[row] = ((upper(wider)[0] - noise) / 0.1).clip(0)
        growth *= np.minimum(1, 0.99 * noise / (growth.sum(axis=0) + 1e-300))
        base = noise - growth.sum(axis=0)
        growth /= scales[transport.learned, None] ** 2

        arrays = [
            [len(by_item), len(self.dense), self.shared, self.matrix.shape[1], self.effects],
            scale, np.zeros(self.size), np.concatenate([base, lower]), growth,
            self.flat_dense, coupling, self.covariates[:, 1:], covariate_coupling,
            self.matrix.indptr, self.matrix.indices, self.matrix.data.astype(float), self.topics,
            self.rank, self.flat_blocks, together, weight / by_item[self.item],
        ]  # fmt: skip
        return arrays, np.concatenate([noise, lower])

    def _upper(
        self, scales: Floats, scale: Ints, intercept: int, by_item: Floats, by_rater: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The n of the shared coefficients, and their couplings, with later ones integrated out."""
        variance, dense, z = scales**2, len(self.dense), self.covariates[:, 1:]
        unexplained = 1 / by_item + (variance[Scale.ITEM] if self.effects else 0)
        in_sparse = [part.information(1 / unexplained) for part in self.sparse.values()]
        for kind, part in self.sparse.items():
            unexplained = unexplained + variance[kind] * (part.matrix**2).sum(axis=1)

        # Each rater passes on less information than they have, as their own deviation takes some.
        own = np.array([variance[intercept]] + [variance[Scale.RATER]] * (self.shared - 1))
        passed = by_rater / (1 + own * by_rater) + 1e-300
        in_covariates = (z.T**2 @ passed).clip(_NO_INFORMATION)
        leaning = z.T @ passed
        covariate_variance = variance[scale[dense : dense + leaning.size]].reshape(leaning.shape)
        blur = np.zeros(dense)
        blur[: self.shared] = (1 / passed.sum(axis=0) - 1 / (by_rater + 1e-300).sum(axis=0)).clip(
            0, own
        )
        blur[: self.shared] += np.sum(
            covariate_variance * (leaning / passed.sum(axis=0)) ** 2, axis=0
        )

        joint = self.dense / unexplained @ self.dense.T
        joint = np.linalg.solve(np.eye(dense) + joint * blur, joint)
        precision = 1 / variance[scale[:dense]]
        factor = np.linalg.cholesky((joint + np.diag(precision))[::-1, ::-1])[::-1, ::-1].T
        in_dense = (np.diag(factor) ** 2 - precision).clip(_NO_INFORMATION * precision)
        information = np.concatenate([in_dense, in_covariates.ravel(), *in_sparse])
        coupling = factor * (np.diag(factor) / in_dense)[:, None]
        return 1 / information.clip(_NO_INFORMATION), coupling, leaning / in_covariates

    def _topics(self) -> Floats:
        """Topic × sparse column, with zeros for the columns that have none."""
        from scipy.linalg import block_diag

        parts = [
            np.empty((c.count, 0)) if c.topics is None else c.topics for c in self.sparse.values()
        ]
        return block_diag(np.empty((0, 0)), *parts).T.astype(np.float32, order="C")


def _as_dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _principal(x: Floats, weight: Floats) -> Floats:
    """The eigenvectors of the weighted Gram matrix, strongest first."""
    return np.linalg.eigh(x.T * weight @ x)[1][:, ::-1]
