from dataclasses import replace

import arviz as az
import numpy as np
import pytest

from bayes_raters.base.nuts.diagnostics import diagnose

CALM = {"diverging": np.zeros((4, 1000), bool)}


@pytest.fixture
def draws():
    return np.random.default_rng(0).normal(size=(4, 1000, 300))


def test_independent_draws_have_converged(draws):
    assert diagnose({"x": draws, "constant": np.ones((4, 1000))}, CALM).converged


@pytest.mark.parametrize("fault", ["shifted", "wider"])
def test_one_stray_chain_in_one_entry_is_found(draws, fault):
    draws[0, :, 123] = draws[0, :, 123] + 0.5 if fault == "shifted" else draws[0, :, 123] * 2
    found = diagnose({"x": draws}, CALM)
    assert found.rhat == pytest.approx(az.rhat(draws[..., 123], chain_axis=0, draw_axis=1), 1e-5)
    assert "Not converged" in str(found)


def test_one_slow_entry_is_found(draws):
    draws[..., 7] = draws[:, :50, 7].repeat(20, axis=1)
    assert diagnose({"x": draws}, CALM).ess == pytest.approx(
        az.ess(draws[..., 7], chain_axis=0, draw_axis=1), 1e-3
    )


def test_a_chain_that_never_moved_has_not_converged(draws):
    draws[..., 5] = np.arange(4)[:, None]
    assert not diagnose({"x": draws}, CALM).converged


def test_a_divergence_asks_for_smaller_steps(draws):
    assert "target_accept" in str(
        diagnose({"x": draws}, {"diverging": np.eye(4, 1000, dtype=bool)})
    )


def test_the_figures_are_the_worst_of_arvizs_over_every_entry():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 500, 60))
    for draw in range(1, 500):
        draws[:, draw] += np.linspace(-0.5, 0.8, 60) * draws[:, draw - 1]
    draws[..., :5] = draws[..., :5].round()  # Ties, as from a sampler that often stays put.
    for part in (draws, draws[..., :5], draws[..., 5:20]):
        found, axes = diagnose({"x": part}, CALM), {"chain_axis": 0, "draw_axis": 1}
        assert found.rhat == pytest.approx(az.rhat(part, **axes).max(), 1e-4)
        assert found.ess == pytest.approx(az.ess(part, **axes).min(), 1e-3)
        tail = az.ess(part, method="tail", prob=(0.05, 0.95), **axes)
        assert found.tail_ess == pytest.approx(tail.min(), 0.02)


def test_tails_that_mix_slowly_have_not_converged(draws):
    draws[:, :50, 9] -= 4
    found = diagnose({"x": draws[..., 9]}, CALM)
    assert found.tail_ess < 400
    assert not replace(found, rhat=1, ess=1000).converged
