"""The intercept stays out of the ridge and out of the least norm, however large the ridge."""

import numpy as np
import pytest
from support import exact

from pinvkit._analysis import analyse
from pinvkit.regression import LinearRegression
from pinvkit.study import designs


def test_null_vectors_are_in_the_users_units():
    null = analyse([[1, 1, 0], [1, 0, 1], [1, 0, 1]], free_first=True).null_vectors.toarray()[:, 0]
    assert null / null[0] == pytest.approx([1, -1, -1], rel=1e-14)


@pytest.mark.parametrize("ridge", [1.0, 1e12, 1e18, 1e40, 1e100])
@pytest.mark.parametrize("mean", [1e3, 1e6])
def test_a_large_ridge_shrinks_only_the_slopes(ridge, mean):
    design = designs.one_hot(64, (2, 4), numeric=0)
    x, y = design.X[:, 1:], np.round(64 * design.y) + mean
    model = LinearRegression(ridge=ridge).fit(x, y)
    slopes = exact.solution(x - x.mean(0), y - y.mean(), ridge)  # both means are exact
    assert exact.digits(model.coef_, slopes) >= 12
    assert model.intercept_ == pytest.approx(y.mean() - x.mean(0) @ slopes, rel=1e-13)
