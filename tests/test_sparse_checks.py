"""A malformed sparse matrix is refused on every path, and duplicates never wrap around."""

import numpy as np
import pytest
import scipy.sparse

import pinvkit
from pinvkit import study

DENSE = np.diag([1.0, 2, 3, 4])
CALLS = {
    "pinv": pinvkit.pinv,
    "hermitian": lambda a: pinvkit.pinv(a, hermitian=True),
    "matrix": lambda a: pinvkit.lstsq(a, np.ones(4)).x,
    "targets": lambda a: pinvkit.lstsq(np.eye(4), a).x,
    "pivoted qr": lambda a: pinvkit.qr(a, pivoting=True)[1],
    "svd": lambda a: pinvkit.svd(a).S,
    "study": lambda a: study.textbook_pinv(a, "mgs"),
}


def put(attribute, place, value):
    return lambda a: getattr(a, attribute).__setitem__(place, value)


def replace(attribute, change):
    return lambda a: setattr(a, attribute, change(getattr(a, attribute)))


COMPRESSED = [
    (put("indices", 3, 4), r"indices\[3\] is 4, outside an axis of length 4"),
    (put("indices", 1, -1), r"indices\[1\] is -1"),
    (put("indptr", 1, 10**8), r"indptr\[1\] is 100000000"),
    (put("indptr", 0, -5), "indptr runs from -5"),
    (put("indptr", 4, 9), "indptr runs from 0 to 9"),
    (replace("indptr", lambda p: p[:-1]), "indptr has shape"),
    (replace("data", lambda d: d[:-1]), "indices has shape"),
    (replace("indices", lambda i: i + 0.5), "not an array of integers"),
]
DAMAGE = [
    *[(form, *fault) for form in ("csr", "csc", "bsr") for fault in COMPRESSED],
    ("bsr", replace("data", lambda d: np.ones((4, 3, 1))), "do not tile"),
    ("coo", put("row", 3, 10**8), r"row\[3\] is 100000000"),
    ("coo", put("col", 0, -1), r"col\[0\] is -1"),
    ("coo", replace("data", lambda d: d[:2]), "row has shape"),
    ("dia", replace("offsets", lambda o: np.arange(3)), "offsets has shape"),
    ("lil", put("rows", 2, [7]), r"indices\[2\] is 7"),
    ("lil", put("data", 2, [1.0] * 50), "row 2 has 1 columns but 50 values"),
    ("dok", lambda a: a._dict.update({(9, 0): 1.0}), "index"),
]


@pytest.mark.parametrize(("form", "damage", "message"), DAMAGE)
@pytest.mark.parametrize("dtype", [float, int])
def test_each_fault_is_named(form, damage, message, dtype):
    a = scipy.sparse.csr_array(DENSE.astype(dtype))
    a = a.tobsr((1, 1)) if form == "bsr" else a.asformat(form)
    damage(a)
    for call in CALLS.values():
        with pytest.raises(ValueError, match=f"malformed {form.upper()} matrix: .*{message}"):
            call(a)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", ["coo", "csr", "csc"])
def test_duplicates_of_a_small_type_are_summed_without_wrapping(call, form):
    values, places = np.full(8, 100, np.int8), np.repeat(np.arange(4), 2)
    layout = (values, (places, places)) if form == "coo" else (values, places, 2 * np.arange(5))
    a = getattr(scipy.sparse, f"{form}_array")(layout, shape=(4, 4))
    np.testing.assert_allclose(CALLS[call](a), CALLS[call](200 * np.eye(4)), atol=1e-12)
    assert a.data.dtype == np.int8 and a.nnz == 8


def test_what_scipy_allows_is_taken():
    spare = scipy.sparse.csr_array(DENSE)  # with unused room after its entries
    spare.data, spare.indices = np.r_[spare.data, 9], np.r_[spare.indices, 99].astype(np.int32)
    outside = scipy.sparse.dia_array(([[1.0, 2, 3, 4], [5, 5, 5, 5]], [0, 9]), shape=(4, 4))
    for a in (spare, outside):
        np.testing.assert_allclose(pinvkit.pinv(a), np.linalg.inv(DENSE))
