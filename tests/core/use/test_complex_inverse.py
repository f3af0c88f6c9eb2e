"""The inverse of a complex matrix comes from its real form, and is a projector on both sides."""

import numpy as np
import pytest
import scipy.sparse
from support import ratios
from support.matrices import METHODS, with_values
from support.ratios import THRESHOLD

import pinvkit

CALLS = {
    **{method: lambda a, method=method: pinvkit.pinv(a, method=method) for method in METHODS},
    "cutoff": lambda a: pinvkit.pinv(a, 1e-11),
    "stack": lambda a: pinvkit.pinv([a] * 4)[0],
    "sparse": lambda a: pinvkit.pinv(scipy.sparse.csr_array(a)),
    "kept": lambda a: pinvkit.decompose(a).pinv(),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("condition", [40, 3e3, 1e5])
@pytest.mark.parametrize(
    ("m", "n", "rank"), [(4, 3, 3), (30, 30, 30), (600, 20, 20), (600, 20, 12), (20, 90, 12)]
)
def test_both_projectors(rng, m, n, rank, condition, call):
    a = with_values(rng, m, n, np.geomspace(1, 1 / condition, rank), complex)
    assert ratios.penrose(a, CALLS[call](a), condition).max() < THRESHOLD
