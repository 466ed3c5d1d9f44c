"""Variance components, and distances between raters. Every function takes and returns draws."""

import numpy as np

from bayes_raters.base.workflow.groups import Draws
from bayes_raters.common.arrays import Floats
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
    points = _as_points(panel, x)
    return np.linalg.norm(points[:, first] - points[:, second], axis=2)


def nearest(panel: Panel, x: Floats, count: int) -> np.ndarray:
    """Rater × neighbour: the positions of the raters with the least expected squared distance."""
    from scipy.spatial import KDTree

    points = _as_points(panel, x)
    # An extra coordinate charges a neighbour for how little is known about them.
    mean, unknown = points.mean(axis=0), np.sqrt(points.var(axis=0).sum(axis=1, keepdims=True))
    found = KDTree(np.hstack([mean, unknown])).query(np.hstack([mean, 0 * unknown]), count + 1)[1]
    others = np.argsort(found == np.arange(len(found))[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, others, axis=1)


def _as_points(panel: Panel, x: Floats) -> Floats:
    """Draw × rater × coordinate, such that distance is the gap between scores."""
    slopes = _covariance_root(x) @ panel.weights
    intercepts = panel.biases
    return np.concatenate([intercepts, slopes.reshape(*intercepts.shape[:2], -1)], axis=2)


def _covariance_root(x: Floats) -> Floats:
    return np.linalg.qr(x, mode="r") / np.sqrt(len(x))
