"""The order of a predictor's coefficients in the sampler, and how well the data inform each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from bayes_raters.base.panels import indicators
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.mrcl.design.coefficients import Grid, embed
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.nuts.levels import Predictor, RaterLevel, SharedLevel
from bayes_raters.mrcl.nuts.word_span import WordSpan

FEW_COLUMNS = 64
"""A sparse term with no more columns than this, such as a few groups, is treated as dense."""
_NO_INFORMATION = 1e-7


class Layout:
    """The columns of the scores or of a family's parameter, in the order of `levels.descend`.

    Each block of coefficients is turned to its principal axes under the ratings' `weight`. Priors
    are the same in every direction within a block, so the model does not change.
    """

    def __init__(self, design: Design, predictor: str, weight: Floats) -> None:
        self.design, self.hierarchy = design, design.hierarchies[predictor]
        self.order = np.argsort(design.rater, kind="stable")
        self.starts = np.searchsorted(design.rater[self.order], np.arange(design.raters + 1))
        self.item, x = design.item[self.order], self.hierarchy.x
        by_item = np.bincount(design.item, weight, len(x))
        item_weight = by_item / (1 + by_item)

        terms = design.at(predictor, "item")
        self.effects = next((term.name for term in terms if term.per_item), None)
        columns = {t.name: design.columns[t.name] for t in terms if not t.per_item}
        self.spans = {n: span for n, c in columns.items() if (span := WordSpan.of(c))}
        dense = {
            name: c.matrix if c.dense else c.matrix.toarray()
            for name, c in columns.items()
            if c.topics is None and (c.dense or c.count <= FEW_COLUMNS)
        } | {name: span.matrix for name, span in self.spans.items()}
        self.axes = {name: _principal(matrix, item_weight) for name, matrix in dense.items()}
        self.by_item = {name: c for name, c in columns.items() if name not in dense}
        self.by_rating = {t.name: design.columns[t.name] for t in design.at(predictor, "rating")}

        self.slope_axes, self.width = _principal(x, item_weight), 1 + x.shape[1]
        turned = [x @ self.slope_axes, *(dense[name] @ axes for name, axes in self.axes.items())]
        self.dense = np.ascontiguousarray(np.column_stack([np.ones(len(x)), *turned]).T)
        by_rater, z = np.bincount(design.rater, weight, design.raters), self.hierarchy.covariates
        blocks = [*self.hierarchy.blocks.values()][1:]
        self.covariate_axes = block_diag(1, *(_principal(z[:, b], by_rater) for b in blocks))
        self.covariates = (z @ self.covariate_axes)[:, 1:]
        self.rater_axes, self.rater_columns = [], []
        for own in np.split(self.order, self.starts[1:-1]):
            rows = x[design.item[own]]
            axes = np.linalg.svd(np.sqrt(weight[own, None]) * rows, full_matrices=False).Vh
            self.rater_axes.append(axes.T)
            self.rater_columns.append(np.vstack([np.ones(len(own)), axes @ rows.T]))
        self.rank = np.array([len(block) for block in self.rater_columns])

        grid = self.hierarchy.scale[:, ::-1].repeat([1, x.shape[1]], axis=1)
        sizes = {
            t.name: design.columns[t.name].count for t in design.at(predictor, "item", "rating")
        }
        self.sizes = sizes | {name: len(axes) for name, axes in self.axes.items()}
        places = {name: np.full(n, design.priors.place[name]) for name, n in self.sizes.items()}
        parts = self._parts(grid[:-1], places, [grid[-1, :rank] for rank in self.rank])
        self.scale, self.cuts = np.concatenate(parts), np.cumsum([len(p) for p in parts])[:-1]

    def _parts(self, shared: Any, columns: Mapping[str, Any], raters: list[Any]) -> list[Any]:
        """In order, from covariate × (intercept, slopes), the columns by term, and each rater."""
        return [
            shared[0],
            *(columns[name] for name in self.axes),
            shared[1:].ravel(),
            *(columns[name] for name in (*self.by_item, *self.by_rating)),
            np.concatenate(raters),
            *(columns[name] for name in filter(None, [self.effects])),
        ]

    @property
    def intercepts(self) -> Ints:
        """The place of each rater's intercept."""
        end = len(self.scale) - self.sizes.get(self.effects or "", 0)
        return end - np.cumsum(self.rank[::-1])[::-1]

    def biases(self) -> sparse.csr_array:
        """Rating × coefficient: the part of the predictor that does not depend on the item."""
        rater, shared = self.design.rater[self.order], self.covariates.shape[1]
        columns = [
            sparse.csr_array(np.column_stack([np.ones(len(rater)), self.covariates[rater]])),
            *(sparse.csr_array(part.matrix[self.order]) for part in self.by_rating.values()),
            indicators(rater, len(self.rank)),
        ]
        first = self.intercepts[0] - sum(part.count for part in self.by_rating.values())
        of_shared = len(self.dense) + self.width * np.arange(shared)
        places = np.r_[0, of_shared, first : self.intercepts[0], self.intercepts]
        return sparse.hstack(columns, "csr") @ indicators(places, len(self.scale))

    def flatten(self, grid: Grid, columns: Mapping[str, Floats], row: int) -> Floats:
        """One row of the first draw of some coefficients, as the density orders it."""
        slopes, intercepts, own_slopes, own = (part[0, ..., row] for part in grid)
        shared = self.covariate_axes.T @ np.column_stack([intercepts, slopes @ self.slope_axes])
        raters = zip(own, own_slopes, self.rater_axes, strict=True)
        own_parts = [np.append(intercept, weights @ axes) for intercept, weights, axes in raters]
        spanned = {name: span.coordinates(columns[name]) for name, span in self.spans.items()}
        flat = {name: spanned.get(name, columns[name])[0, :, row] for name in self.sizes}
        flat |= {name: flat[name] @ axes for name, axes in self.axes.items()}
        return np.concatenate(self._parts(shared, flat, own_parts))

    def unflatten(
        self, theta: Floats, scales: Floats, rng: np.random.Generator | None
    ) -> tuple[Grid, dict[str, Floats]]:
        """From draw × coefficient × row. `rng` fills the directions that no rating informs."""
        parts = iter(np.split(theta, self.cuts, axis=1))
        mean = next(parts)
        columns = {name: axes @ next(parts) for name, axes in self.axes.items()}
        shared = np.concatenate([mean, next(parts)], axis=1).reshape(len(theta), -1, mean[0].size)
        shared = (self.covariate_axes @ shared).reshape(len(theta), -1, *mean.shape[1:])
        columns |= {name: next(parts) for name in (*self.by_item, *self.by_rating)}
        raters = np.split(next(parts), np.cumsum(self.rank)[:-1], axis=1)
        columns |= {name: next(parts) for name in filter(None, [self.effects])}
        for name, span in self.spans.items():
            scale = scales[:, self.design.priors.place[name]]
            columns[name] = span.weights(columns[name], scale, rng)
        scale, x = scales[:, self.hierarchy.scale[-1, 0], None, None], self.hierarchy.x
        slopes = np.empty((len(theta), len(raters), x.shape[1], theta.shape[2]), np.float32)
        for rater, axes in enumerate(self.rater_axes):
            slopes[:, rater] = embed(raters[rater][:, 1:], axes, scale, rng)
        own = slopes, np.stack([values[:, 0] for values in raters], axis=1)
        return Grid(self.slope_axes @ shared[:, :, 1:], shared[:, :, 0], *own), columns

    def predictor(self, weights: Floats, scales: Floats) -> tuple[Predictor, Floats]:
        """What the density reads for one row, with `seen` left empty, and n at these `scales`.

        `weights` has each rating's information in the item's part of the predictor, between that
        and the bias, and in the bias. They differ only under a gain.
        """
        design, learned = self.design, self.design.priors.learned
        weight, cross, in_bias = weights[self.order].T
        by_item = np.bincount(self.item, weight)
        item_variance = scales[design.priors.place[self.effects]] ** 2 if self.effects else 0.0
        # An item's effect absorbs much of what moves all its ratings, and a little of the rest.
        absorbed = item_variance / (1 + item_variance * by_item[self.item])
        together = (
            np.array([in_bias, weight]) - np.array([cross, weight]) * by_item[self.item] * absorbed
        )
        of_bias, alone = np.array([in_bias, weight]) - np.square([cross, weight]) * absorbed
        by_rating = _as_rows([c.matrix[self.order] for c in self.by_rating.values()], len(weight))
        own = zip(self.rater_columns, np.split(alone, self.starts[1:-1]), strict=True)
        effects, rater = len(by_item) * bool(self.effects), design.rater[self.order]
        of_raters = np.concatenate([block**2 @ part for block, part in own])
        of_raters[np.cumsum(self.rank) - self.rank] = np.bincount(rater, of_bias, design.raters)
        lower = [by_rating**2 @ of_bias, of_raters, by_item[:effects]]
        lower = 1 / np.concatenate(lower).clip(_NO_INFORMATION)

        by_rater = sparse.csr_array((weight, self.item, self.starts), (design.raters, len(by_item)))
        by_rater = by_rater @ self.dense[: self.width].T ** 2
        by_rater[:, 0] = np.bincount(rater, in_bias, design.raters)
        noise, coupling, covariate_coupling = self._upper(scales, by_item, by_rater)
        # Noise grows about linearly with the variances of what comes later.
        growth = np.zeros((len(learned), len(noise)))
        for row, place in enumerate(learned):
            wider = scales * np.where(np.arange(len(scales)) == place, np.sqrt(1.1), 1)
            growth[row] = ((self._upper(wider, by_item, by_rater)[0] - noise) / 0.1).clip(0)
        growth *= np.minimum(1, 0.99 * noise / (growth.sum(axis=0) + 1e-300))

        topics = [
            np.empty((c.count, 0)) if c.topics is None else c.topics for c in self.by_item.values()
        ]
        flat: list[Any] = [
            part.ravel() for part in (self.dense, coupling, self.covariates, covariate_coupling)
        ]
        rater_columns = np.concatenate([block.ravel() for block in self.rater_columns])
        return Predictor(
            self.scale,
            np.zeros(len(self.scale)),
            np.concatenate([noise - growth.sum(axis=0), lower]),
            (growth / scales[learned, None] ** 2).ravel(),
            self.item,
            SharedLevel(len(by_item), self.width, *flat),
            _as_rows([c.matrix for c in self.by_item.values()], len(by_item)),
            block_diag(np.empty((0, 0)), *topics).T.ravel(),
            by_rating,
            RaterLevel(self.starts, self.rank, rater_columns, together),
            effects,
            weight / by_item[self.item],
        ), np.concatenate([noise, lower])

    def _upper(self, scales: Floats, by_item: Floats, by_rater: Floats) -> tuple[Floats, ...]:
        """The n of the first coefficients, and their couplings, with later ones integrated out."""
        variance, place = scales**2, self.design.priors.place
        dense, z = len(self.dense), self.covariates
        unexplained = 1 / by_item + (variance[place[self.effects]] if self.effects else 0)
        in_sparse = [part.information(1 / unexplained) for part in self.by_item.values()]
        for name, part in self.by_item.items():
            unexplained = unexplained + variance[place[name]] * (part.matrix**2).sum(axis=1)

        # The Schur complement of each rater's block, as if it were diagonal.
        own = variance[self.hierarchy.scale[-1, ::-1]].repeat([1, self.width - 1])
        passed = by_rater / (1 + own * by_rater) + 1e-300
        in_covariates, cross = (z.T**2 @ passed).clip(_NO_INFORMATION), z.T @ passed
        covariate_variance = variance[self.scale[dense : dense + cross.size]].reshape(cross.shape)
        lost = (1 / passed.sum(axis=0) - 1 / (by_rater + 1e-300).sum(axis=0)).clip(0, own)
        blur = np.zeros(dense)
        blur[: self.width] = lost + np.sum(
            covariate_variance * (cross / passed.sum(axis=0)) ** 2, 0
        )

        joint = self.dense / unexplained @ self.dense.T
        joint = np.linalg.solve(np.eye(dense) + joint * blur, joint)
        precision = 1 / variance[self.scale[:dense]]
        factor = np.linalg.cholesky((joint + np.diag(precision))[::-1, ::-1])[::-1, ::-1].T
        in_dense = (np.diag(factor) ** 2 - precision).clip(_NO_INFORMATION * precision)
        information = np.concatenate([in_dense, in_covariates.ravel(), *in_sparse])
        # Words come last, and are many. Along their axes they hardly couple with each other.
        lead = dense - sum(len(self.axes[name]) for name in self.spans)
        coupling = factor[:, :lead] * (np.diag(factor) / in_dense)[:, None]
        return 1 / information.clip(_NO_INFORMATION), coupling, cross / in_covariates


def _as_rows(matrices: list[Any], length: int) -> sparse.csr_array:
    rows = [sparse.csr_array(matrix.T) for matrix in matrices]
    return sparse.vstack([sparse.csr_array((0, length)), *rows], format="csr")


def _principal(x: Floats, weight: Floats) -> Floats:
    """The eigenvectors of the weighted Gram matrix, strongest first."""
    return np.linalg.eigh(x.T * weight @ x)[1][:, ::-1]
