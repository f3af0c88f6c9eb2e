"""Finding the factors among the columns of a matrix."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from support import factors

from pinvkit._levels import find_levels
from pinvkit._operands import compress

pytestmark = pytest.mark.kernel


def one_hot(rng, **options):
    codes = [rng.permutation(np.arange(700) % count) for count in (200, 25, 4)]
    numbers = [rng.integers(-1, 3, 700), rng.integers(0, 2, 700)]
    return factors.matrix(factors.coded(codes, numbers, **options))


def find_in_sparse(x):
    return find_levels(compress(scipy.sparse.csr_array(x)))


FORMS = {
    "sparse": find_in_sparse,
    "by rows": find_levels,
    "by columns": lambda x: find_levels(np.asfortranarray(x)),
    "float32": lambda x: find_levels(x.astype(np.float32)),
    "int8, stepped": lambda x: find_levels(np.repeat(x.astype(np.int8), 2, 1)[:, ::2]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_parts_are_found_in_any_form(rng, each_kernel, form):
    x = one_hot(rng)
    found = FORMS[form](x)
    assert found.intercept == 0 and [column for column, _ in found.numbers] == [1, 2]
    assert [np.count_nonzero(places >= 0) for _, places in found.factors] == [200, 25, 4]
    assert_array_equal(factors.matrix(found), x)


def test_blocks_may_lack_levels_and_have_other_columns_between(rng, each_kernel):
    x = one_hot(rng, dropped=1, intercept=False)
    x = np.insert(x, [30, 40, 70], np.c_[rng.random(700), np.zeros(700), np.ones(700)], 1)
    x[::9, 2:30] = 0
    found = find_in_sparse(x)
    assert found.intercept == 72 and max(len(places) for _, places in found.factors) > 199
    assert_array_equal(factors.matrix(found), x)


def test_a_value_that_the_sample_misses_makes_its_column_numeric(rng, each_kernel):
    x = one_hot(rng)
    x[1, 10] = 0.5
    found = find_in_sparse(x)
    assert 10 in dict(found.numbers)
    assert_array_equal(factors.matrix(found), x)


def test_stored_zeros_are_not_levels(rng, each_kernel):
    x = scipy.sparse.csr_array(one_hot(rng))
    x.data[::7] = 0
    assert_array_equal(factors.matrix(find_levels(compress(x))), x.toarray())


def test_other_matrices_have_none(rng, each_kernel):
    scattered = rng.random((700, 300)) < 0.02
    assert find_levels(rng.random((50, 40))) is None
    assert find_in_sparse(scattered * rng.random((700, 300))) is None
    assert find_in_sparse(scattered) is None
    x = one_hot(rng)
    x[1:64:2] = 1
    assert find_levels(x) is None
