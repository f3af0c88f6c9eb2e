"""Stochastic gradient descent, against the direct solvers."""

import signal

import numpy as np
import pytest
import scipy.sparse

import pinvkit
from pinvkit._core.entry import descent
from pinvkit._operands import compress
from pinvkit._sgd import DivergenceError, sgd
from pinvkit.study import designs

PEOPLE = designs.people()


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_the_defaults_reach_the_least_loss(name):
    design = designs.DESIGNS[name]()
    result = sgd(design.X, design.y)
    loss = np.mean((design.X @ result.weights - design.y) ** 2)
    least = pinvkit.lstsq(design.X, design.y).residuals[0] / len(design.y)
    assert least * (1 - 1e-9) <= loss <= least * 1.005
    assert result.losses[-1] == pytest.approx(loss, rel=1e-9)


def test_an_epoch_is_the_textbook_update():
    x, y, v = np.array([[1.0, 2], [0, 3]]), np.array([1.0, 2]), np.zeros(2)
    descent.epoch(compress(x), y, np.array([0.5, 0.25]), np.array([1, 0]), 1, 0, v)
    assert v.tolist() == [-0.5, 0.5]  # 1 * 0.25 * 2 * [0, 3], then 0.5 * 0.5 * -2 * [1, 2]


def test_the_seed_decides_the_result_and_the_storage_does_not():
    x, y = PEOPLE.X.copy(), PEOPLE.y.copy()
    first = sgd(x, y, seed=1, epochs=5)
    assert first.losses.shape == (5,)
    assert (sgd(scipy.sparse.csc_matrix(x), y, seed=1, epochs=5).weights == first.weights).all()
    assert (sgd(x, y, seed=2, epochs=5).weights != first.weights).any()
    assert (x == PEOPLE.X).all() and (y == PEOPLE.y).all()


def test_row_weights_and_a_ridge():
    weights = np.random.default_rng(0).integers(0, 4, len(PEOPLE.y))
    expected = pinvkit.solve_normal(PEOPLE.X, PEOPLE.y, 20.0, weights=weights)
    found = sgd(PEOPLE.X, PEOPLE.y, weights=weights, ridge=20.0).weights
    assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


def test_an_outlier_and_extreme_units():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(500), rng.random((500, 2))])
    x[7, 1] = 1e3
    units = np.array([1, 1e-200, 1e200])
    np.testing.assert_allclose(sgd(x * units, x @ [1, 2, 3]).weights * units, [1, 2, 3])


def test_a_zero_matrix():
    result = sgd(np.zeros((3, 2)), [1, 1, 1], epochs=2)
    assert result.weights.tolist() == [0, 0] and result.losses == pytest.approx([1, 1])


@pytest.mark.parametrize("rate", [10, 1e300])
def test_divergence_is_an_error(rate):
    with pytest.raises(DivergenceError, match="diverged in epoch 1 with learning_rate"):
        sgd(PEOPLE.X, PEOPLE.y, learning_rate=rate)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rate": 0}, "learning_rate"),
        ({"epochs": 0}, "epochs"),
        ({"ridge": -1}, "ridge"),
        ({"weights": [0, 0]}, "every weight is zero"),
        ({"y": [1, np.nan]}, r"y\[1\] is NaN"),
        ({"y": [[1], [2]]}, r"\(2, 1\)"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        sgd(**{"X": np.eye(2), "y": [1, 2], **change})


def test_an_epoch_hears_a_signal():
    def interrupt(*_):
        raise KeyboardInterrupt

    n = 100_000  # each of n steps, over n entries, adds 1e-12 to v
    rows, v, order = compress(np.ones((1, n))), np.zeros(n), np.zeros(n, np.intp)
    previous = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            descent.epoch(rows, np.ones(1), np.ones(1), order, 1e-12, 1e-12, v)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert 0 < v[0] < 5e-8
