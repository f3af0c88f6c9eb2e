"""The truth agrees with rational arithmetic."""

import numpy as np
import pytest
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
