"""The user's matrix, table and target as the dense float64 arrays that the study works on."""

from collections.abc import Hashable

import numpy as np

from pinvkit._inputs import (
    Array,
    MatrixLike,
    NotNumbersError,
    ShapeError,
    as_dense,
    as_matrix,
    require_finite,
)
from pinvkit._operands import require_memory
lazy from pinvkit.regression import encode  # needs an extra, and says so


def real_matrix(a: MatrixLike, name: str, copies: float = 4) -> Array:
    """One dense, finite float64 matrix, with room for so many copies of it."""
    x = as_matrix(a, name)
    if x.ndim != 2 or 0 in x.shape:
        raise ShapeError(f"{name} must be one matrix with rows and columns, not of shape {x.shape}")
    if x.dtype.kind == "c":
        raise TypeError(f"{name} is complex; the study takes real input, though pinv takes both")
    require_memory(x, copies)
    x = np.ascontiguousarray(x if isinstance(x, np.ndarray) else x.toarray(), float)
    require_finite(**{name: x})
    return x


def design_matrix(X: MatrixLike, copies: float = 4) -> tuple[Array, list[Hashable] | None]:
    """As `real_matrix`. A table with text is encoded, and then its new names come too."""
    try:
        return real_matrix(X, "X", copies), None
    except NotNumbersError:
        if not hasattr(X, "columns"):
            raise
    table = encode(X, "one_hot")
    x = real_matrix(table, "X", copies)
    return np.column_stack([np.ones(len(x)), x]), ["intercept", *table.columns]


def real_targets(y: MatrixLike, x: Array) -> Array:
    """The targets as columns."""
    y = as_dense(y, "y")
    if y.ndim not in (1, 2) or len(y) != len(x):
        raise ShapeError(
            f"X has shape {x.shape} but y has shape {y.shape}; they need the same rows"
        )
    return real_matrix(y[:, None] if y.ndim == 1 else y, "y")
