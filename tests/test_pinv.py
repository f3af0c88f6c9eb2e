"""Every method against LAPACK and the Penrose conditions, and explicit cutoffs against SciPy."""

from contextlib import contextmanager

import numpy as np
import pytest
import scipy.linalg
from support import ratios
from support.matrices import (
    CHOLESKY_LIMIT,
    LIKE_UNITS,
    METHODS,
    ONE_HOT,
    design,
    integers_of_rank,
)
from support.ratios import FITTED_THRESHOLD, THRESHOLD

from pinvkit import IllConditionedError, pinv
from pinvkit.study import designs

pytestmark = [pytest.mark.kernel, pytest.mark.parametrize("method", METHODS)]


@contextmanager
def allowed_refusal(a, rank, method):
    try:
        yield
    except IllConditionedError:
        measure = ratios.condition if a.shape[0] < a.shape[1] else ratios.scaled_condition
        assert method == "cholesky"
        assert measure(a, rank) > CHOLESKY_LIMIT


def check_against_lapack(a, rank, method):
    with allowed_refusal(a, rank, method):
        p, found = pinv(a, method=method, return_rank=True)
        truth, condition = ratios.lapack_pinv(a, rank), ratios.condition(a, rank)
        assert found == rank
        assert ratios.error(p, truth, condition) < THRESHOLD
        assert ratios.penrose(a, p, condition).max() < THRESHOLD


@pytest.mark.parametrize("name", LIKE_UNITS)
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_one_hot_designs(each_kernel, method, name, shape):
    made = design(name)
    check_against_lapack(made.X if shape == "tall" else made.X.T, made.rank, method)


@pytest.mark.parametrize("name", ONE_HOT)
def test_fitted_values_depend_on_the_scaled_condition(method, name):
    x, y, rank = design(name).X, design(name).y, design(name).rank
    with allowed_refusal(x, rank, method):
        p, found = pinv(x, method=method, return_rank=True)
        truth = ratios.lapack_fitted(x, y, rank)
        assert found == rank
        assert ratios.error(x @ (p @ y), truth, ratios.scaled_condition(x, rank)) < FITTED_THRESHOLD


def test_every_small_shape_and_rank(each_kernel, method, rng):
    for rows in (1, 2, 3, 5, 9, 17):
        for cols in (1, 2, 3, 5, 9, 17):
            for rank in {0, 1, min(rows, cols) // 2, min(rows, cols)}:
                check_against_lapack(integers_of_rank(rng, rows, cols, rank), rank, method)


@pytest.mark.parametrize("condition", [1e2, 1e5, 1e8, 1e11])
@pytest.mark.parametrize(("rows", "cols", "rank"), [(90, 21, 21), (90, 21, 13), (21, 50, 13)])
def test_dense_matrices_of_known_condition(method, condition, rows, cols, rank):
    check_against_lapack(designs.conditioned(rows, cols, condition, rank=rank).X, rank, method)


@pytest.mark.parametrize("levels", [(4, 7, 10), (60, 80)])
def test_sizes_that_start_threads_and_call_blas(method, levels):
    made = designs.one_hot(150_000 // sum(levels), levels)
    check_against_lapack(made.X, made.rank, method)


@pytest.mark.parametrize("condition", [1e3, 1e10])
@pytest.mark.parametrize("outlier", [1, 1e3])
def test_tall_rows_whose_sample_is_fair_or_not(method, condition, outlier):
    x = designs.conditioned(6000, 14, condition).X.copy()
    x[1] *= outlier
    check_against_lapack(x, 14, method)


@pytest.mark.parametrize("exponent", [-1000, -520, 520, 1000])
@pytest.mark.parametrize("shape", [(23, 7), (7, 23), (3, 3)])
def test_near_overflow_and_underflow(method, rng, exponent, shape):
    rank = min(shape) - 1
    a = integers_of_rank(rng, *shape, rank)
    p = np.ldexp(pinv(np.ldexp(a, exponent), method=method), exponent)
    assert ratios.error(p, ratios.lapack_pinv(a, rank), ratios.condition(a, rank)) < THRESHOLD


@pytest.mark.parametrize("cutoff", [{"rtol": 3e-3}, {"atol": 0.4}, {"rtol": 2e-3, "atol": 0.4}])
@pytest.mark.parametrize("shape", [(60, 9), (9, 60), (9, 9)])
def test_cutoffs_mean_what_they_do_in_scipy(method, cutoff, shape):
    a = 50 * designs.conditioned(*shape, 1e4).X * np.geomspace(1, 4, shape[1])
    truth, rank = scipy.linalg.pinv(a, return_rank=True, **cutoff)
    p, found = pinv(a, method=method, return_rank=True, **cutoff)
    assert found == rank < 9
    assert ratios.error(p, truth, ratios.condition(a, rank)) < THRESHOLD


def test_rcond_is_rtol_and_cuts_the_matrix_as_given(method):
    a = np.diag([1e4, 1.0, 0.5])
    np.testing.assert_array_equal(pinv(a, 1e-3, method=method), pinv(a, rtol=1e-3, method=method))
    assert ratios.error(pinv(a, 1e-3, method=method), np.diag([1e-4, 0, 0])) < THRESHOLD
    assert not pinv(a, atol=2e4, method=method).any()


def test_a_cutoff_for_each_matrix_of_a_stack(method):
    a = designs.conditioned(12, 5, 1e4).X
    p, ranks = pinv([a, a, a], rtol=[0.3, 0.03, 0.003], method=method, return_rank=True)
    assert ranks.tolist() == [1, 2, 3]
    for one, rank in zip(p, ranks, strict=True):
        assert ratios.error(one, ratios.lapack_pinv(a, rank), ratios.condition(a, rank)) < THRESHOLD


@pytest.mark.parametrize("dtype", [float, complex])
def test_hermitian_reads_only_the_lower_triangle(method, rng, dtype):
    half = integers_of_rank(rng, 7, 4, 4, dtype)
    a = (half * [1, -1, 1, -1]) @ half.conj().T
    p = pinv(np.tril(a) + np.triu(rng.random((7, 7)), 1), hermitian=True, method=method)
    assert ratios.error(p, ratios.lapack_pinv(a, 4), ratios.condition(a, 4)) < THRESHOLD
