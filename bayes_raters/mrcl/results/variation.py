"""Variance components, and distances between raters. Every function takes and returns draws."""

from collections.abc import Iterator

import numpy as np

from bayes_raters.base.workflow.groups import Draws
from bayes_raters.common.arrays import Floats
from bayes_raters.common.memory import pieces
from bayes_raters.mrcl.design.regression import Inputs
from bayes_raters.mrcl.results.panel import Panel, contributions, terms_in


def variances(inputs: Inputs, draws: Draws, chance: Floats) -> dict[str, Floats]:
    """The variance of a rating's latent score by source, for a random item and a random rater."""
    family, x = inputs.regression.family, inputs.x
    panel, root = Panel.of(family, draws), _covariance_root(x)
    mean = np.einsum("n,tndc->tdc", chance, panel.weights)
    parts = {"features": np.einsum("id,tdc->tic", x, mean, optimize=True)}
    for level in ("item", "rating"):
        for term, added, _ in contributions(inputs, draws, level):
            if term.in_score:
                parts[term.source or term.name] = parts.get(term.source, 0) + added
    result = {source: scores.var(axis=1).sum(axis=1) for source, scores in parts.items()}
    for term in terms_in(family, draws, "rater"):
        if term.in_score:
            own = panel.weights if term.sloped else panel.biases[:, :, None]
            gaps = (each - np.tensordot(chance, each, 1) for each in own)
            sizes = (np.square(root @ gap if term.sloped else gap).sum(axis=(1, 2)) for gap in gaps)
            result[term.source] = np.array([size @ chance for size in sizes])
    if not x.shape[1] and not parts["features"].any():
        del result["features"]
    noise = family.noise_variance(panel.intercepts[..., family.scores :]) @ chance
    return result | {"noise": noise * family.scores}


def distances(panel: Panel, x: Floats, first: np.ndarray, second: np.ndarray) -> Floats:
    """Draw × pair: the root mean square gap between two raters' scores over the items."""
    raters, pairs = np.unique([first, second], return_inverse=True)
    result = np.empty((len(panel.weights), len(first)))
    for draw, points in enumerate(_as_points(panel, x, raters)):
        for rows in pieces(len(first), points.shape[1], 50_000):
            gaps = points[pairs[0, rows]] - points[pairs[1, rows]]
            result[draw, rows] = np.einsum("pc,pc->p", gaps, gaps)
    return np.sqrt(result, out=result)


def nearest(panel: Panel, x: Floats, count: int, among: np.ndarray | None = None) -> np.ndarray:
    """Rater × neighbour, `among` some or all: those with the least expected squared distance."""
    from scipy.spatial import KDTree

    mean, square, share = np.zeros(()), np.zeros(()), 1 / len(panel.weights)
    among = np.arange(panel.weights.shape[1]) if among is None else among
    for points in _as_points(panel, x, among):
        mean, square = mean + share * points, square + share * np.square(points).sum(axis=1)
    # An extra coordinate charges a neighbour for how little is known about them.
    unknown = np.sqrt((square - np.square(mean).sum(axis=1)).clip(0))[:, None]
    found = KDTree(np.hstack([mean, unknown])).query(np.hstack([mean, 0 * unknown]), count + 1)[1]
    others = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")[:, :count]
    return among[np.take_along_axis(found, others, axis=1)]


def _as_points(panel: Panel, x: Floats, raters: np.ndarray) -> Iterator[Floats]:
    """For each draw, rater × coordinate, such that distance is the gap between scores."""
    root = _covariance_root(x)
    for weights, biases in zip(panel.weights, panel.biases, strict=True):
        slopes = np.tensordot(weights[raters], root, (1, 1))
        yield np.hstack([biases[raters], slopes.reshape(len(slopes), -1)])


def _covariance_root(x: Floats) -> Floats:
    return np.linalg.qr(x, mode="r") / np.sqrt(len(x))
