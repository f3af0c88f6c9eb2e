"""The textbook forms are right at full rank, and fail as the theory says."""

import numpy as np
import pytest
from numpy.linalg import norm

from pinvkit import NotPositiveDefiniteError, solve_normal, study
from pinvkit.study import designs
from pinvkit.study.textbook import textbook_svd


@pytest.mark.parametrize("method", study.TEXTBOOK_METHODS)
def test_right_at_full_rank(method):
    x = designs.people(encoding="drop_first").X
    for a in (x, x.T):
        np.testing.assert_allclose(study.textbook_pinv(a, method), np.linalg.pinv(a), atol=1e-13)


@pytest.mark.parametrize("method", study.TEXTBOOK_METHODS)
def test_wrong_on_one_hot(method):
    design = designs.one_hot(500)
    trial = study.compare(design.X, methods=method)[method, "textbook"]
    assert trial.outcome == "broke down" or trial.error > 0.01


@pytest.mark.parametrize(
    ("method", "slope"), [("cgs", 2), ("mgs", 1), ("householder", 0), ("givens", 0)]
)
def test_the_slope_of_the_loss_of_orthogonality(method, slope):
    conditions, losses = np.geomspace(1e2, 1e7, 60), []
    for seed, condition in enumerate(conditions):
        x = designs.conditioned(200, 30, condition, seed=seed).X
        q, r = study.textbook_qr(x, method)
        assert norm(q @ r - x) < 1e-14
        losses.append(norm(q.T @ q - np.eye(30)))
    assert np.polyfit(np.log(conditions), np.log(losses), 1)[0] == pytest.approx(slope, abs=0.3)


@pytest.mark.parametrize("method", ["cholesky", "cgs", "mgs", "householder", "givens"])
def test_a_breakdown_names_its_column(method):
    with pytest.raises((NotPositiveDefiniteError, study.BreakdownError)) as caught:
        study.textbook_pinv([[1, 0, 2], [3, 0, 1], [1, 0, 1]], method)
    assert caught.value.column == 1


@pytest.mark.kernel
@pytest.mark.parametrize("method", ["householder", "givens", "jacobi", "qr_svd"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (5, 3), (17, 17), (43, 9)])
def test_the_plain_kernels(each_kernel, rng, method, shape):
    a = rng.standard_normal(shape)
    np.testing.assert_allclose(study.textbook_pinv(a, method) @ a, np.eye(shape[1]), atol=1e-12)


def test_jacobi_only_rotates_the_columns():
    # Orthogonal columns need no rotation, so U holds them exactly; a QR would round them.
    a = np.array([[1.0, 4], [1, -4], [1, 4], [1, -4], [0, 0]])
    u, s, vh = textbook_svd(a, "jacobi")
    assert (s.tolist(), vh.tolist()) == ([8, 2], [[0, 1], [1, 0]])
    assert (u * s @ vh == a).all()
    with pytest.raises(study.BreakdownError, match="overflows"):  # as nothing is scaled
        study.textbook_pinv(1e200 * a, "jacobi")


def test_the_ridge_keeps_a_few_digits():
    design = designs.one_hot()
    w = solve_normal(design.X, design.y)
    assert 1e-9 < norm(study.textbook_solve_normal(design.X, design.y) - w) / norm(w) < 1e-2


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (study.textbook_pinv, (np.eye(2), "auto"), "valid ones are cholesky, cgs"),
        (study.textbook_pinv, ([[np.inf]], "cgs"), r"a\[0, 0\] is infinite"),
        (study.textbook_pinv, (np.zeros((0, 2)), "cgs"), "rows and columns"),
        (study.textbook_pinv, ([[1e200]], "cholesky"), "overflows"),
        (study.textbook_qr, (np.ones((2, 3)), "mgs"), r"\(2, 3\)"),
        (study.textbook_solve_normal, (np.eye(2), [1, 2, 3]), r"\(2, 2\).*\(3,\)"),
        (study.textbook_solve_normal, (np.eye(2), [1, 2], -1), "not negative"),
    ],
)
def test_bad_input(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
