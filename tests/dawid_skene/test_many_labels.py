"""With many labels the search leaves out most quirks, takes few steps, and finds the same mode."""

import numpy as np
import pytest

import bayes_raters as br
from bayes_raters.dawid_skene import posterior, search


@pytest.fixture(scope="module")
def data():
    return br.simulate_dawid_skene(500, 20, 50, 4, random_seed=0)


def searched(data, anchors=None, model=None):
    model = model or br.DawidSkene()
    return model._search(model._study(data, anchors, None))


@pytest.mark.parametrize("anchored", [0, 40, 500])
def test_leaving_out_the_quirks_that_nothing_moves_changes_no_answer(data, anchored, monkeypatch):
    anchors = dict(zip(data.items[:anchored], data.gold, strict=False)) or None
    monkeypatch.setattr(posterior, "QUIRKS", 0)
    thin = searched(data, anchors)
    monkeypatch.setattr(posterior, "QUIRKS", 10**9)
    whole = searched(data, anchors)
    assert len(thin.position) < len(whole.position) * (1 if anchored == 500 else 0.3)
    for ours, exact in zip(*(s.posterior.infer(s.values) for s in (thin, whole)), strict=True):
        assert np.abs(ours - exact).max() < 0.03
        assert np.abs(ours - exact).mean() < 1e-4


def test_the_gradient_is_that_of_the_bound_without_them(data):
    found, rng = searched(data), np.random.default_rng(0)
    assert found.complete[-1] > 1
    position = rng.normal(0, 0.3, len(found.position))
    for direction in (*np.eye(8, len(position)), rng.normal(size=len(position))):
        ahead, behind = (found.loss(position + step * direction)[0] for step in (1e-5, -1e-5))
        expected = pytest.approx((ahead - behind) / 2e-5, rel=1e-4, abs=1e-4)
        assert found.loss(position)[1] @ direction == expected


def test_the_classic_model_keeps_every_cell(data):
    assert len(searched(data, model=br.DawidSkene.classic()).position) == 20 * 50 * 49 + 49


def test_a_few_dozen_steps_reach_the_mode(data, monkeypatch):
    monkeypatch.setattr(search, "MAX_STEPS", 40)
    quick = searched(data)
    monkeypatch.setattr(search, "MAX_STEPS", 2000)
    monkeypatch.setattr(search, "TOLERANCE", 1e-8)
    slow = searched(data)
    assert quick.loss(quick.position)[0] < slow.loss(slow.position)[0] + 0.5
