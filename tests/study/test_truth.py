"""The truth agrees with rational arithmetic."""

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import norm
from support import exact

from pinvkit import solve_normal
from pinvkit.study import designs, truth

CASES = {
    "people": lambda: designs.people(),
    "empty level": lambda: designs.empty_level(100),
    "near copy": lambda: designs.near_copy(100, 1e-9),
    "mixed units": lambda: designs.mixed_units(100),
    "wide": lambda: designs.conditioned(6, 15, 1e3),
    "several blocks": lambda: designs.one_hot(truth.BLOCK_ROWS + 50, (2,), numeric=1),
}


@pytest.mark.parametrize("name", CASES)
def test_every_digit(name):
    design = CASES[name]()
    found = truth.find_truth(design.X, design.y[:, None], 1e-8)
    assert found.rank == design.rank
    assert exact.digits(found.weights[:, 0], exact.solution(design.X, design.y)) > 15.5
    assert exact.digits(found.ridge_weights[:, 0], exact.solution(design.X, design.y, 1e-8)) > 15.5


@pytest.mark.parametrize("name", ["people", "empty level", "wide"])
def test_the_fallback_names_itself(name, monkeypatch):
    monkeypatch.setattr(truth, "MOST_COLUMNS", 5)
    design = CASES[name]()
    found = truth.find_truth(design.X, design.y[:, None], 0.01)
    assert "LAPACK's pivoted QR" in found.source
    assert found.rank == design.rank
    assert exact.digits(found.weights[:, 0], exact.solution(design.X, design.y)) > 11
    assert exact.digits(found.ridge_weights[:, 0], exact.solution(design.X, design.y, 0.01)) > 11


def test_rounding_counts_as_exact(rng):
    celsius, other, y = rng.normal(15, 8, (3, 100))
    x = np.column_stack([np.ones(100), celsius, celsius + 273.15, np.cos(np.pi / 2) * other])
    found = truth.find_truth(x, y[:, None], 1e-8)
    assert found.rank == 2
    assert exact.digits(solve_normal(x, y), found.ridge_weights[:, 0]) > 11


def truth_of(design):
    return truth.find_truth(design.X, design.y[:, None])


def test_a_noise_column_gets_no_weight():
    design = designs.harmonics()
    found = truth_of(design)
    assert (found.rank, found.weights[-1, 0], found.is_a_choice) == (design.rank, 0, False)
    assert exact.digits(found.weights[:-1, 0], exact.solution(design.X[:, :-1], design.y)) > 15.5


@pytest.mark.parametrize("x", [designs.heat().X, scipy.linalg.hilbert(30)], ids=["heat", "hilbert"])
def test_with_no_gap_the_matrix_is_cut_as_given(x):
    y = x.sum(1, keepdims=True)
    found = truth.find_truth(x, y)
    assert found.is_a_choice and not found.ruling.is_scaled
    assert abs(found.rank - np.linalg.matrix_rank(x)) <= 1
    assert norm(x @ found.weights - y) < 1e-12 * norm(y)
    assert norm(found.weights) < 1.01 * x.shape[1] ** 0.5


def test_the_fit_comes_before_the_least_norm():
    design = designs.fixed_delay()
    found, centred = truth_of(design), design.X[:, [0, 1, 3]] - [0, 1.7e12, 0]
    fitted = centred @ exact.solution(centred, design.y)
    assert found.weights_cancel and found.rank == design.rank
    assert norm(design.X @ found.weights[:, 0] - fitted) < 1e-9 * norm(fitted)


def test_only_a_target_that_needs_a_tiny_column_keeps_it(rng):
    design = designs.tiny_unit(seed=1)
    assert exact.digits(truth_of(design).weights[:, 0], exact.solution(design.X, design.y)) > 15.5
    assert truth.find_truth(design.X, rng.standard_normal((len(design.X), 1))).rank == 2
