"""Stacks of tiny matrices, singular or with a cutoff, which are inverted a vector at a time."""

import numpy as np
import pytest
from support import ratios
from support.ratios import THRESHOLD

import pinvkit
from pinvkit._core.entry import solvers

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("each_kernel")]
SHAPES = [(8, 4), (4, 8), (6, 6), (2, 2), (3, 1), (1, 3), (12, 7)]


def of_every_rank(rng, m, n, count=21):
    ranks = np.arange(count) % (min(m, n) + 1)
    stack = [rng.standard_normal((m, r)) @ rng.standard_normal((r, n)) for r in ranks]
    return np.array(stack), ranks


@pytest.mark.parametrize("rtol", [None, 1e-10])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_rank(rng, shape, rtol):
    stack, ranks = of_every_rank(rng, *shape)
    inverses, found = pinvkit.pinv(stack, rtol=rtol, return_rank=True)
    assert np.array_equal(found, ranks)
    for a, p, rank in zip(stack, inverses, ranks, strict=True):
        condition = ratios.condition(a, rank)
        assert ratios.error(p, ratios.lapack_pinv(a, rank), condition) < THRESHOLD
        assert ratios.penrose(a, p, condition).max() < THRESHOLD


@pytest.mark.parametrize("shape", SHAPES)
def test_each_matrix_has_its_own_cutoff(rng, shape):
    stack, rtol = rng.standard_normal((19, *shape)), rng.uniform(0.01, 0.9, 19)
    for p, truth in zip(pinvkit.pinv(stack, rtol), np.linalg.pinv(stack, rtol), strict=True):
        assert ratios.error(p, truth, 100) < THRESHOLD


@pytest.mark.parametrize("shape", SHAPES)
def test_unlike_units_get_the_rank_of_the_rule(rng, shape):
    stack, _ = of_every_rank(rng, *shape, count=200)
    powers = rng.choice([0, 0, 0, 0, 0, 2, -2, 9, 17, -9, -20, -200], (200, 1, shape[1]))
    stack = stack * 10.0**powers
    ranks = [pinvkit.decompose(a).rank for a in stack]
    assert pinvkit.pinv(stack, return_rank=True)[1].tolist() == ranks
    assert pinvkit.matrix_rank(stack).tolist() == ranks


@pytest.mark.parametrize("shape", SHAPES)
def test_float32_drops_its_rounding_but_whole_numbers_have_none(rng, shape):
    rounded, ranks = of_every_rank(rng, *shape)
    whole = 1e6 + rng.integers(0, 3, rounded.shape)
    stack = np.r_[rounded, whole].astype(np.float32)
    inverses, found = pinvkit.pinv(stack, return_rank=True)
    assert found.tolist() == [*ranks, *(pinvkit.decompose(a).rank for a in stack[len(ranks) :])]
    for a, p, rank in zip(stack, inverses, ranks, strict=False):
        assert ratios.error(p, ratios.lapack_pinv(a, rank), ratios.condition(a, rank)) < THRESHOLD


def test_a_singular_stack_does_not_climb_the_ladder(rng):
    stack = rng.integers(-9, 9, (16, 8, 4)) * 1.0
    stack[..., 3] = stack[..., 0] + stack[..., 1]
    _, ranks, route = solvers.pinv(stack, None, 0, None, np.finfo(float).eps, False)
    assert (ranks == 3).all() and route == 0
