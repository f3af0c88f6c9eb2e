"""Every solver on random tables: against exact arithmetic where it is promised, else against NumPy.

`--tables 20000` tries many more.
"""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from numpy.linalg import norm
from support import exact, ratios
from support.tables import random_table

import pinvkit
from pinvkit.regression import LinearRegression

BATCHES = 10
EPSILON = np.finfo(float).eps
SOLVERS = {
    "lstsq": lambda x, y: pinvkit.lstsq(x, y).x,
    "sparse": lambda x, y: pinvkit.lstsq(scipy.sparse.csr_array(x), y).x,
    "kept": lambda x, y: pinvkit.decompose(x).solve(y),
    "estimator": lambda x, y: LinearRegression(fit_intercept=False).fit(x, y).coef_,
}


@pytest.fixture(params=range(BATCHES))
def seeds(request, pytestconfig):
    return range(request.param, pytestconfig.option.tables, BATCHES)


def is_promised(x, rank):
    """A scaled condition up to 1e9, and a least norm that is far from spoiling the fit."""
    lengths = norm(x, axis=0)
    floor = np.where((x == x.round()).all(0), 0, min(lengths.max(), len(x) ** 0.5))
    if rank == 0 or ratios.condition(x / np.maximum(lengths, floor).clip(1e-300), rank) > 1e9:
        return False
    probes = np.random.default_rng(0).standard_normal((len(x), 2))
    return EPSILON * norm(lengths[:, None] * exact.solution(x, probes)) < 1e-6


def check_exact(seed):
    rng = np.random.default_rng([1, seed])
    x, y, _ = random_table(rng, rough=False)
    rank = exact.rank(x)
    if not is_promised(x, rank):
        return check_fit(x, y)
    assert pinvkit.matrix_rank(x) == pinvkit.lstsq(x, y).rank == rank
    truth = exact.solution(x, y)
    for name, solve in SOLVERS.items():
        assert exact.digits(solve(x, y), truth) >= 12, name
    ridge, weights = 10.0 ** rng.integers(-10, 6), rng.uniform(0.1, 10, len(x))
    for options in ({"ridge": ridge}, {"ridge": rng.choice([0, ridge]), "weights": weights}):
        found = pinvkit.solve_normal(x, y, **options)
        assert exact.digits(found, exact.solution(x, y, **options)) >= 12, options["ridge"]
    return check_reports(x, y)


def numpy_residual(x, y):
    """A singular value within a tenth of NumPy's cut may go either way, unless y needs it."""
    w, _, rank, _ = np.linalg.lstsq(x, y)
    short, _, fewer, _ = np.linalg.lstsq(x, y, rcond=1.1 * max(x.shape) * EPSILON)
    best, worse = exact.residual(x, w, y), exact.residual(x, short, y)
    if not (fewer < rank < len(x) and best):
        return best
    gain = (worse**2 / best**2 - 1) * (len(x) - rank) / (rank - fewer)
    by_chance = scipy.stats.f.sf(gain, rank - fewer, len(x) - rank) > 1e-9
    return max(best, worse) if by_chance else best


@ratios.one_thread()
def check_fit(x, y):
    """Either side's weights may cancel, and a fit is only as good as their rounding allows."""
    allowed = 1.02 * numpy_residual(x, y) + 1e-4 * norm(y)
    for name, solve in SOLVERS.items():
        assert exact.residual(x, solve(x, y), y) <= allowed, name
    for ridge in (1e-8, 1.0):
        stacked = np.vstack([x, ridge**0.5 * np.eye(x.shape[1])])
        padded = np.pad(y, (0, x.shape[1]))
        allowed = 1.02 * exact.residual(stacked, np.linalg.lstsq(stacked, padded)[0], padded)
        found = exact.residual(stacked, pinvkit.solve_normal(x, y, ridge), padded)
        assert found <= allowed + 1e-4 * norm(y), ridge
    check_reports(x, y)


def check_rough(seed):
    check_fit(*random_table(np.random.default_rng([2, seed]), rough=True)[:2])


def check_reports(x, y):
    w, squares, rank, _ = pinvkit.lstsq(x, y)
    assert squares[0] ** 0.5 == pytest.approx(
        exact.residual(x, w, y), rel=1e-9, abs=1e-25 * norm(y)
    )
    ranks = {pinvkit.matrix_rank(x), pinvkit.pinv(x, return_rank=True)[1], pinvkit.diagnose(x).rank}
    ranks |= {pinvkit.decompose(x).rank, x.shape[1] - pinvkit.null_space(x).shape[1]}
    assert len(ranks) == 1 and rank >= min(ranks)


def test_exact_dependencies(seeds, subtests):
    for seed in seeds:
        with subtests.test(seed=seed):
            check_exact(seed)


def test_beyond_the_promise(seeds, subtests):
    for seed in seeds:
        with subtests.test(seed=seed):
            check_rough(seed)


@pytest.mark.parametrize("seed", [1665, 1987, 2482])
def test_a_least_norm_that_cancels_most_of_the_answer_keeps_its_digits(seed):
    check_exact(seed)


@pytest.mark.parametrize("seed", [371, 1030, 1733])
def test_a_ridge_on_columns_too_ill_conditioned_to_refine(seed):
    check_rough(seed)


@pytest.mark.parametrize("seed", [1138, 1806, 4818, 8100, 9470])
def test_a_ridge_pays_for_the_error_of_each_dependency_on_its_own_column(seed):
    check_rough(seed)


@pytest.mark.parametrize("seed", [737, 22562])
def test_a_ridge_whose_weights_would_spoil_the_fit(seed):
    check_exact(seed)


@pytest.mark.parametrize("seed", [22119, 24292, 31588])
def test_a_ridge_about_as_large_as_the_rounding_of_twin_timestamps(seed):
    check_rough(seed)


def test_a_target_can_need_a_direction_just_below_the_cut():
    check_rough(1003)
