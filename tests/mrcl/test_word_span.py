import numpy as np
import pytest
from scipy import sparse

from bayes_raters.mrcl.design.columns import Columns
from bayes_raters.mrcl.nuts.word_span import WordSpan


def test_prior_coordinates_give_prior_word_weights_with_the_same_scores():
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((4, 9), density=0.6, format="csr", rng=rng)
    words = Columns(matrix, np.linalg.qr(rng.normal(size=(9, 2)))[0])
    span = WordSpan.of(words)
    values = rng.normal(0, 2, (40_000, len(span.singular), 1))
    weights = span.weights(values, np.full(len(values), 2.0), rng)[..., 0].T
    assert np.cov(weights) == pytest.approx(4 * np.eye(9), abs=0.1)
    assert words.times(weights) == pytest.approx(span.matrix @ values[..., 0].T)
