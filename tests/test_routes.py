"""Each kind of input, and each named method, takes the route that it should."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from support import ratios
from support.matrices import METHODS

import pinvkit
from pinvkit._core.entry import solvers
from pinvkit._methods import CODES
from pinvkit._routes import words_for
from pinvkit.study import designs

EPSILON = np.finfo(float).eps
RNG = np.random.default_rng(0)
ONE_HOT, DENSE = designs.one_hot(3000, (9, 30)).X, RNG.standard_normal((6000, 8))
ILL, SQUARE = designs.conditioned(6000, 8, 1e9).X, RNG.standard_normal((40, 40))
STAMPS, FLAGS = np.floor(1.7e12 + 1e7 * RNG.random(90)), 1.0 * (RNG.random((90, 3)) < 0.5)
WIDE, FEW = RNG.standard_normal((12, 90)), SQUARE[:25]
GRAM, FOLD = ("Gram matrix", "pivoted Cholesky"), ("fold by the transpose",)
NO_GAP = ("pivoted QR", "find no gap at the cut", "cut the matrix as given", "least norm")
TALL_QR, SYMMETRIC = ("Householder QR", "invert the triangle"), "Cholesky of the symmetric matrix"


def kahan(n=100):
    upper = np.eye(n) - np.cos(1.2) * np.triu(np.ones((n, n)), 1)
    return np.sin(1.2) ** np.arange(n)[:, None] * upper * 0.999 ** np.arange(n) / 2


def pinv_route(a, method="auto", rtol=None):
    cutoffs = rtol and np.array([rtol, 0.0])
    return words_for(solvers.pinv(a, None, CODES[method], cutoffs, EPSILON, False)[2], method)


def lstsq_route(a, y, method="auto"):
    options = CODES[method], None, EPSILON, 0, True, False
    return words_for(solvers.lstsq(a, None, y, None, *options)[4], method)


KEPT = {
    "one-hot": (ONE_HOT, (*GRAM, "prove the dependencies by counting", "least norm")),
    "sparse": (
        scipy.sparse.csr_array(ONE_HOT),
        (*GRAM, "prove the dependencies by counting", "least norm"),
    ),
    "well conditioned": (DENSE, GRAM),
    "ill conditioned": (ILL, TALL_QR),
    "ill conditioned and square": (designs.conditioned(40, 40, 1e8).X, TALL_QR),
    "definite": (SQUARE.T @ SQUARE, (SYMMETRIC,)),
    "wide": (WIDE, (*FOLD, *GRAM)),
    "no gap": (scipy.linalg.hilbert(30), NO_GAP),
    "two copies of a stamp": (
        np.c_[STAMPS, STAMPS, FLAGS],
        (*GRAM, "refine the dependencies", "least norm"),
    ),
    "a fixed delay": (
        np.c_[np.ones(90), STAMPS, STAMPS + 1],
        ("pivoted QR", "refine the dependencies", "least norm in scaled units"),
    ),
}


@pytest.mark.parametrize("kind", KEPT)
def test_the_route_of_a_solver(kind):
    a, route = KEPT[kind]
    assert pinvkit.decompose(a).route == route


@pytest.mark.parametrize(
    ("a", "options", "step"),
    [
        (np.c_[WIDE, STAMPS[:12]], {}, "keep the long columns apart"),
        (np.c_[FLAGS, np.sin(np.pi * np.arange(90))], {}, "count columns of noise as zero"),
        (designs.conditioned(90, 12, 1e18).X.T, {}, "form the basis of the row space"),
        (kahan(), {"method": "householder"}, "divide-and-conquer SVD"),
        (SQUARE + 1j * SQUARE.T**2, {"rtol": 0.1}, "bidiagonalise in complex arithmetic"),
        (SQUARE, {"rtol": 0.1}, "divide-and-conquer SVD"),
        (SQUARE, {"rtol": 0.1, "method": "cholesky"}, "second Cholesky pass"),
        (ONE_HOT, {"rtol": 1e-9}, "Gram matrix"),
        (
            ONE_HOT,
            {"weights": 0.98 ** np.arange(3000)},
            "find the dependencies without the weights",
        ),
    ],
)
def test_a_step_is_taken(a, options, step):
    assert step in pinvkit.decompose(a, **options).route


def test_the_routes_of_pinv():
    assert pinv_route(DENSE) == GRAM
    assert pinv_route(ILL)[:2] == ("pivoted QR of a sample of the rows", "second Cholesky pass")
    assert pinv_route(SQUARE) == pinv_route(ILL[:900]) == TALL_QR
    assert pinv_route(FEW.T @ FEW) == (SYMMETRIC, "pivoted Cholesky", "least norm")
    assert pinv_route(FEW.T @ FEW, rtol=1e-9) == pinv_route(FEW.T @ FEW)
    assert pinv_route(FEW.T @ FEW, rtol=0.1) == ("divide-and-conquer SVD",)
    assert pinv_route(scipy.linalg.hilbert(30)) == NO_GAP
    assert pinv_route(np.diag([1e-3, 1]), "mgs")[0] == "scale the symmetric matrix on both sides"


def test_many_targets_change_the_refinement():
    y = np.random.default_rng(1).standard_normal((900, 20))
    assert lstsq_route(SQUARE, y[:40])[-1] == "refine with the inverse"
    assert lstsq_route(SQUARE, y[:40, 0].copy()) == GRAM
    tall = designs.conditioned(900, 8, 1e4).X
    assert lstsq_route(tall, y)[-1] == "refine against the exact Gram matrix"
    assert lstsq_route(tall, y[:, 0].copy()) == GRAM


def test_a_large_k_takes_a_second_qr_unless_the_units_differ():
    rng = np.random.default_rng(2)
    a = rng.standard_normal((150, 70)) @ rng.standard_normal((70, 140))
    assert pinv_route(a) == ("pivoted QR", "complete orthogonal decomposition")
    assert pinv_route(a * np.resize([1, 1e3], 140)) == ("pivoted QR", "least norm")


def test_a_target_is_evidence():
    x = np.c_[FLAGS, 1e-19 * RNG.standard_normal(90)]
    assert "keep what the target needs" in lstsq_route(x, 1e19 * x[:, 3])
    assert "keep what the target needs" not in lstsq_route(x, RNG.standard_normal(90))


NAMED = {
    "cholesky": GRAM,
    "householder": TALL_QR,
    "mgs": ("modified Gram-Schmidt QR", "invert the triangle"),
    "givens": ("Givens QR", "invert the triangle"),
    "jacobi": ("Householder QR", "one-sided Jacobi SVD"),
    "qr_svd": ("Householder QR", "Golub-Reinsch SVD"),
    "golub_reinsch": ("Golub-Reinsch SVD",),
}


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_named_method_runs_its_algorithm(method):
    for a, before in ((DENSE, ()), (WIDE, FOLD)):
        routes = {pinvkit.decompose(a, method=method).route, pinv_route(a, method)}
        assert routes | {lstsq_route(a, a[:, 0].copy(), method)} == {before + NAMED[method]}


@pytest.mark.parametrize("method", ["cholesky", "mgs", "givens", "qr_svd"])
def test_a_named_method_runs_on_a_wide_matrix_that_cannot_be_folded(method):
    a = WIDE[:, :16] * np.repeat([1, 1e9], [10, 6])
    assert "run the method on the independent columns" in pinv_route(a, method)


def test_cholesky_is_not_the_refined_default():
    x, y = designs.conditioned(300, 8, 1e4).X, RNG.standard_normal(300)
    assert (pinvkit.lstsq(x, y, method="cholesky").x != pinvkit.lstsq(x, y).x).any()


@pytest.mark.parametrize("seed", range(4))
def test_a_large_singular_covariance_stays_with_cholesky(seed):
    """With equal eigenvalues, the Schur complement is too large to leave out."""
    q = np.linalg.qr(np.random.default_rng(seed).standard_normal((500, 200)))[0]
    a = q @ q.T
    assert pinv_route(a) == (SYMMETRIC, "pivoted Cholesky", "least norm")
    p, condition = pinvkit.pinv(a), ratios.condition(a, 200)
    assert ratios.error(p, ratios.lapack_pinv(a, 200), condition) < ratios.THRESHOLD
    assert ratios.penrose(a, p, condition).max() < ratios.THRESHOLD
