"""The one rank rule, as every function applies it, and the null space."""

import numpy as np
import pytest
from support import exact, ratios
from support.matrices import LIKE_UNITS, METHODS, design, integers_of_rank
from support.ratios import THRESHOLD

from pinvkit import lstsq, matrix_rank, null_space, pinv, solve_normal

ROWS = 120


def tables():
    """Columns, and the rank that a person would give them."""
    rng = np.random.default_rng(0)
    ones, flag = np.ones(ROWS), rng.integers(0, 2, ROWS)
    net, celsius = rng.lognormal(4, 1, ROWS).round(2), rng.normal(15, 8, ROWS).round(1)
    tax = (0.19 * net).round(2)
    return {
        "a flag beside nanoseconds": ([ones, flag, 1.7e18 + 3e16 * rng.random(ROWS)], 3),
        "a fraction beside money": ([ones, 1e-4 * rng.random(ROWS), 1e11 * rng.random(ROWS)], 3),
        "net + tax = gross": ([ones, net, tax, (net + tax).round(2)], 3),
        "Celsius beside Kelvin": ([ones, celsius, celsius + 273.15], 2),
        "cos(pi / 2)": ([ones, rng.random(ROWS), np.cos(np.pi / 2) * rng.random(ROWS)], 2),
    }


@pytest.mark.kernel
@pytest.mark.parametrize("name", tables())
def test_only_rounding_noise_is_dropped(name, rng):
    columns, rank = tables()[name]
    x, y = np.column_stack(columns), rng.standard_normal(ROWS)
    assert matrix_rank(x) == rank
    assert null_space(x).shape == (x.shape[1], x.shape[1] - rank)
    for method in METHODS:
        assert pinv(x, method=method, return_rank=True)[1] == rank
        assert lstsq(x, y, method=method).rank == rank
    assert exact.digits(solve_normal(x, y, 0), lstsq(x, y).x) >= 12


@pytest.mark.parametrize("dtype", [np.float32, np.float64, bool])
def test_a_level_seen_once_survives_a_million_rows(dtype):
    x = np.zeros((1_000_000, 4), dtype)
    x[:, 0] = x[1::2, 1] = x[2::2, 2] = x[0, 3] = 1
    w, _, rank, _ = lstsq(x, x @ np.array([2, -1, 0, 3], np.float32))
    assert rank == matrix_rank(x) == 3
    assert ratios.error(w, [2, -1, 0, 3]) < THRESHOLD


@pytest.mark.kernel
@pytest.mark.parametrize("method", METHODS)
def test_the_least_norm_is_in_the_users_units(method, rng):
    metres = rng.integers(1, 99, 30).astype(float)
    w = lstsq(np.column_stack([metres, 1000 * metres]), metres, method=method).x
    assert ratios.error(w, np.array([1, 1000]) / 1_000_001) < THRESHOLD


def check_null_space(a, rank):
    z = null_space(a)
    assert matrix_rank(a) == rank
    assert z.shape == (a.shape[1], a.shape[1] - rank)
    assert ratios.orthogonality(z) < THRESHOLD
    assert ratios.norm(a @ z) <= THRESHOLD * ratios.norm(a) * ratios.epsilon(z)


@pytest.mark.kernel
@pytest.mark.parametrize("name", LIKE_UNITS)
def test_null_space_of_one_hot_designs(each_kernel, name):
    check_null_space(design(name).X, design(name).rank)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(9, 5, 5), (9, 5, 2), (4, 11, 3), (3, 3, 0), (0, 3, 0)], ids=str)
def test_null_space_of_every_shape_and_type(rng, shape, dtype):
    a = integers_of_rank(rng, *shape, dtype)
    assert null_space(a).dtype == dtype
    check_null_space(a, shape[2])


def test_rank_of_vectors_and_stacks(rng):
    assert (matrix_rank([0, 0]), matrix_rank([0, 2])) == (0, 1)
    stack = [integers_of_rank(rng, 6, 4, rank) for rank in range(5)]
    assert matrix_rank(stack).tolist() == [0, 1, 2, 3, 4]
