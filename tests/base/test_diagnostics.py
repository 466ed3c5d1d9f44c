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
    assert found.rhat == pytest.approx(az.rhat(draws[..., 123], chain_axis=0, draw_axis=1))
    assert "Not converged" in str(found)


def test_one_slow_entry_is_found(draws):
    draws[..., 7] = draws[:, :50, 7].repeat(20, axis=1)
    assert diagnose({"x": draws}, CALM).ess == pytest.approx(
        az.ess(draws[..., 7], chain_axis=0, draw_axis=1)
    )


def test_a_chain_that_never_moved_has_not_converged(draws):
    draws[..., 5] = np.arange(4)[:, None]
    assert not diagnose({"x": draws}, CALM).converged


def test_a_divergence_asks_for_smaller_steps(draws):
    assert "target_accept" in str(
        diagnose({"x": draws}, {"diverging": np.eye(4, 1000, dtype=bool)})
    )
