"""Coordinates for NUTS, from the normal approximation at the mode. density.py has the map."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayes_raters.base.nuts.compiled import Packed
from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl import density
from bayes_raters.mrcl.design import Coefficients, Design, embed
from bayes_raters.mrcl.evidence import Surface
from bayes_raters.mrcl.layout import Axes, Layout
from bayes_raters.mrcl.prior import Prior, Scale
from bayes_raters.mrcl.solver import Problem
from bayes_raters.mrcl.word_span import WordSpan


class Transport:
    """The arrays that the density reads, and the way back from positions to coefficients."""

    def __init__(self, design: Design, prior: Prior) -> None:
        pilot = Surface(Problem(design), prior).best()
        self.design, self.prior, mode = design, prior, pilot.mode
        centre, self.span = mode.coefficients, WordSpan.of(design.columns.get(Scale.WORD))
        if self.span:
            words = {Scale.WORD: self.span.coordinates(centre.columns[Scale.WORD])}
            centre = replace(centre, columns={**centre.columns, **words})
            design = replace(design, columns={**design.columns, Scale.WORD: self.span.columns})
        self.learned, self.scales = np.flatnonzero(prior.learned), mode.scales
        curvature = np.diagonal(mode.information, axis1=1, axis2=2)[mode.problem.slots.of_rating]
        # Averaged over the posterior, the likelihood is flatter than at the mode: the more so,
        # the larger the predictors' mean posterior variance, which is this ratio.
        curvature = curvature / (1 + pilot.freedom / curvature.sum()) + 1e-9
        scores = design.likelihood.scores
        self.axes = Axes.principal(design, curvature[:, :scores].mean(axis=1))
        scored, plain = (
            Layout(design, self.axes, scored=True),
            Layout(design, self.axes, scored=False),
        )
        self.layouts = [scored] * scores + [plain] * (design.likelihood.channels - scores)
        sizes = [len(self.learned), *(layout.size for layout in self.layouts)]
        self.offsets = np.cumsum(sizes)

        spread = np.sqrt(np.diag(np.linalg.inv(pilot.information)))
        unit = self.scales[self.learned] * spread * 1.5
        self.start = np.zeros(self.offsets[-1])
        ratio = self.scales[self.learned] / unit
        self.start[: len(unit)] = ratio + np.log(-np.expm1(-ratio))
        label, ratings = design.label[self.axes.order], np.arange(len(self.axes.order))
        self.arrays = [
            self.learned, prior.value, unit,
            (label == np.arange(design.likelihood.classes)[:, None]).astype(float),
            label * len(ratings) + ratings, self.offsets,
            design.item[self.axes.order], self.axes.starts,
        ]  # fmt: skip
        for channel, layout in enumerate(self.layouts):
            self._add_channel(channel, layout, curvature[:, channel], centre)
        self.packed = Packed(self.arrays)

    def _add_channel(
        self, channel: int, layout: Layout, weight: Floats, centre: Coefficients
    ) -> None:
        """Append a channel's arrays, with each t such that z = 0 is the mode at its scales."""
        own, noise = layout.arrays(channel, weight, self.scales, self.learned)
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
        if self.span:
            columns[Scale.WORD] = self.span.weights(columns[Scale.WORD], scales[:, Scale.WORD], rng)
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
