"""The matrices that several test files use."""

from functools import cache

import numpy as np

from pinvkit.study import designs

QR_METHODS = ("householder", "mgs", "givens")
SVD_METHODS = ("jacobi", "golub_reinsch", "qr_svd")
METHODS = ("auto", "cholesky", *QR_METHODS, *SVD_METHODS)
CHOLESKY_LIMIT = 1e6  # the scaled condition above which that method may refuse

# Short enough to run under every method and kernel. All their dependencies are exact.
ONE_HOT = {
    "people": designs.people,
    "balanced": lambda: designs.one_hot(301),
    "rare levels": lambda: designs.one_hot(403, (3, 8, 12), skew=2),
    "empty level": lambda: designs.empty_level(150),
    "nested": lambda: designs.nested(257, 4, 5),
    "crossed": lambda: designs.crossed(222),
    "duplicate": lambda: designs.near_copy(199, 0),
    "close copy": lambda: designs.near_copy(199, 1e-4),
    "near copy": lambda: designs.near_copy(199, 1e-7),
    "mixed units": lambda: designs.mixed_units(311),
}
# In mixed units the condition as given passes 1 / epsilon, so LAPACK's pinv is no reference.
LIKE_UNITS = [name for name in ONE_HOT if name != "mixed units"]


@cache
def design(name):
    """Read-only, as the tests share it."""
    made = ONE_HOT[name]()
    made.X.flags.writeable = made.y.flags.writeable = False
    return made


def integers_of_rank(rng, rows, cols, rank, dtype=float):
    """Small whole numbers, so that the rank is exact in every type."""

    def factor(size):
        entries = rng.integers(-3, 4, (size, rank)).astype(dtype)
        if entries.dtype.kind == "c":
            entries += 1j * rng.integers(-3, 4, (size, rank))
        # A dominant diagonal gives full rank.
        entries[:rank] = np.sign(entries[:rank].real) + 2 * rank * np.eye(rank)
        return rng.permutation(entries)

    return factor(rows) @ factor(cols).T


def with_values(rng, m, n, values, dtype=float):
    """A random matrix with these singular values."""

    def basis(rows):
        real, imaginary = rng.standard_normal((2, rows, len(values)))
        return np.linalg.qr(real + 1j * imaginary if dtype is complex else real)[0]

    return basis(m) * values @ basis(n).T


def _stepped(a):
    room = np.zeros((*a.shape[:-2], 2 * a.shape[-2], 3 * a.shape[-1]), a.dtype)
    room[..., ::2, ::3] = a
    return room[..., ::2, ::3]


def _unaligned(a):
    moved = np.frombuffer(bytearray(a.nbytes + 1), a.dtype, a.size, offset=1).reshape(a.shape)
    moved[...] = a
    return moved


def _field(a):
    records = np.zeros(a.shape, [("value", a.dtype), ("flag", np.int32)])
    records["value"] = a
    return records["value"]


def _read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


# Each holds the same numbers in another arrangement.
LAYOUTS = {
    "by rows": lambda a: a.copy("C"),
    "by columns": lambda a: a.copy("F"),
    "stepped": _stepped,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": _unaligned,
    "record field": _field,
    "read-only": _read_only,
}
