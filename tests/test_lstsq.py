"""The solvers against exact arithmetic, and the named methods against LAPACK."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from support import exact, ratios
from support.matrices import (
    CHOLESKY_LIMIT,
    METHODS,
    ONE_HOT,
    SVD_METHODS,
    design,
    integers_of_rank,
)
from support.ratios import FITTED_THRESHOLD, THRESHOLD

from pinvkit import IllConditionedError, lstsq, solve_normal
from pinvkit.study import designs

pytestmark = pytest.mark.kernel
DIGITS = 12


@pytest.mark.parametrize("name", ONE_HOT)
def test_lstsq_is_exact(each_kernel, name):
    x, y = design(name).X, design(name).y
    truth = exact.solution(x, y)
    result = lstsq(x, y)
    assert exact.digits(result.x, truth) >= DIGITS
    assert result.rank == design(name).rank
    assert result.s is None
    fitted = ratios.lapack_fitted(x, y, result.rank)
    condition = ratios.scaled_condition(x, result.rank)
    assert ratios.error(result.residuals, [((y - fitted) ** 2).sum()], condition) < THRESHOLD


@pytest.mark.parametrize("name", ONE_HOT)
@pytest.mark.parametrize("ridge", [0.0, 1e-14, 1e-8, 1.0, 1e9])
def test_solve_normal_is_exact(name, ridge):
    x, y = design(name).X, design(name).y
    assert exact.digits(solve_normal(x, y, ridge), exact.solution(x, y, ridge)) >= DIGITS


def test_the_default_ridge():
    x, y = design("near copy").X, design("near copy").y
    assert exact.digits(solve_normal(x, y), exact.solution(x, y, 1e-8)) >= DIGITS


@pytest.mark.parametrize("name", ["nested", "near copy", "mixed units"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
def test_weights_and_several_targets(each_kernel, rng, name, form):
    x = design(name).X
    y = rng.standard_normal((len(x), 3)) * [1e-9, 1, 1e9]
    weights = rng.lognormal(0, 2, len(x))
    for ridge in (0.0, 1e-3):
        found = (
            solve_normal(form(x), y, ridge, weights=weights)
            if ridge
            else lstsq(form(x), y, weights=weights).x
        )
        truth = exact.solution(x, y, ridge, weights)
        assert min(map(exact.digits, found.T, truth.T, strict=True)) >= DIGITS


@pytest.mark.parametrize("condition", [1e3, 1e6, 1e8, 9e8])
@pytest.mark.parametrize("shape", [(120, 14), (14, 14), (14, 30)])
@pytest.mark.parametrize("ridge", [0.0, 1e-20, 1e-8])
def test_up_to_the_promised_condition(rng, condition, shape, ridge):
    x, y = designs.conditioned(*shape, condition).X, rng.standard_normal(shape[0])
    assert exact.digits(solve_normal(x, y, ridge), exact.solution(x, y, ridge)) >= DIGITS


@pytest.mark.parametrize("name", ["people", "nested", "duplicate"])
@pytest.mark.parametrize("ridge", [0.0, 1e-8])
def test_wide_designs(each_kernel, name, ridge):
    x, y = design(name).X[:9], design(name).y[:9]
    x, y = np.vstack([x, x[:1]]), np.append(y, 1.0)  # a repeated row, with another target
    assert exact.digits(solve_normal(x, y, ridge), exact.solution(x, y, ridge)) >= DIGITS


@pytest.mark.parametrize("exponent", [-900, -520, 520, 900])
def test_near_overflow_and_underflow(exponent):
    x, y = design("people").X, design("people").y
    big = np.ldexp(x, exponent)
    assert exact.digits(lstsq(big, y).x, np.ldexp(exact.solution(x, y), -exponent)) >= DIGITS
    assert exact.digits(solve_normal(big, y), exact.solution(big, y, 1e-8)) >= DIGITS


def test_solve_normal_never_breaks_down(rng):
    assert not solve_normal(np.zeros((5, 3)), np.ones(5), 0).any()
    for x in (scipy.linalg.hilbert(30), np.vander(np.arange(1.0, 41), 25), np.ones((9, 40))):
        for ridge in (0, 1e-300, 1e-8, 1e300):
            assert np.isfinite(solve_normal(x, rng.random(len(x)), ridge)).all()


@pytest.mark.parametrize("method", METHODS)
class TestNamedMethods:
    @pytest.mark.parametrize("name", ONE_HOT)
    def test_fitted_values(self, method, name):
        x, y, rank = design(name).X, design(name).y, design(name).rank
        condition = ratios.scaled_condition(x, rank)
        try:
            result = lstsq(x, y, method=method)
        except IllConditionedError:
            assert method == "cholesky" and condition > CHOLESKY_LIMIT
            return
        truth = ratios.lapack_fitted(x, y, rank)
        assert result.rank == rank
        assert ratios.error(x @ result.x, truth, condition) < FITTED_THRESHOLD

    @pytest.mark.parametrize("shape", [(41, 11), (11, 41)])
    def test_every_field(self, each_kernel, method, rng, shape):
        a, b = integers_of_rank(rng, *shape, 6), rng.standard_normal((shape[0], 2))
        weights = rng.uniform(0.5, 2, shape[0])
        weighted = a * np.sqrt(weights)[:, None]
        truth, condition = exact.solution(a, b, 0, weights), ratios.condition(weighted, 6)
        x, residuals, rank, s = lstsq(a, b, method=method, weights=weights)
        assert rank == 6
        assert ratios.error(x, truth, condition) < THRESHOLD
        assert ratios.error(residuals, weights @ (a @ truth - b) ** 2, condition) < THRESHOLD
        if method in SVD_METHODS:
            assert ratios.error(s, scipy.linalg.svdvals(weighted)) < THRESHOLD
        else:
            assert s is None

    def test_a_zero_weight_drops_its_row(self, method):
        x, y = design("people").X.copy(), design("people").y.copy()
        kept = x[:, -1] == 0  # a whole level goes, and the rank falls
        x[~kept] *= 1e30
        y[~kept] = 1e30
        result = lstsq(x, y, method=method, weights=kept)
        condition = ratios.condition(x[kept], result.rank)
        assert result.rank == exact.rank(x[kept]) == design("people").rank - 1
        assert ratios.error(result.x, exact.solution(x[kept], y[kept]), condition) < THRESHOLD

    @pytest.mark.parametrize("shape", [(60, 9), (9, 60)])
    def test_rcond_means_what_it_does_in_scipy(self, method, shape):
        made = designs.conditioned(*shape, 1e4)
        a = made.X * np.geomspace(1, 4, shape[1])
        truth, _, rank, _ = scipy.linalg.lstsq(a, made.y, 3e-3)
        result = lstsq(a, made.y, 3e-3, method=method)
        assert result.rank == rank < 9
        assert ratios.error(result.x, truth, ratios.condition(a, rank)) < THRESHOLD
