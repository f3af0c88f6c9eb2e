"""Check the arrays that `fit` and `predict` are given."""

from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from pinvkit._core.entry.scans import scan_targets
from pinvkit._inputs import (
    Array,
    MatrixLike,
    ShapeError,
    _is_missing,
    as_dense,
    as_numbers,
    as_weights,
    require_finite,
)
from pinvkit.regression._codes import array_codes, read_codes
from pinvkit.regression._columns import plain


class Targets(NamedTuple):
    y: Array  # (m, targets), contiguous
    is_vector: bool  # as it was given
    weights: Array | None
    rows: int  # of positive weight
    mass: float  # the total weight
    total_squares: Array  # about the mean

    def kept(self) -> Array | None:
        """The rows of positive weight, if there are others."""
        return None if self.weights is None or self.rows == len(self.y) else self.weights > 0


class Clusters(NamedTuple):
    codes: Array
    bound: int  # above every code
    in_use: int  # the clusters with a row of positive weight


def screened(a: MatrixLike, name: str) -> Any:
    """`a`, made safe for scikit-learn, which trusts sparse indices and reads gaps as numbers."""
    types = set(map(type, a)) if isinstance(a, list | tuple) else {type(a)}
    if scipy.sparse.issparse(a) or any(issubclass(t, np.ma.MaskedArray) for t in types):
        return as_numbers(a, name)
    a = np.asarray(a)
    if a.dtype.kind in "mM" and np.isnat(a).any():
        return as_numbers(a, name)  # which raises, with the position
    return np.where(_gaps(a), np.nan, a) if a.dtype == object else a


def _gaps(objects: Array) -> Array:
    return np.asarray(np.frompyfunc(_is_missing, 1, 1)(objects), bool)


def read_targets(y: MatrixLike, weights: MatrixLike | None, shape: tuple[int, int]) -> Targets:
    """For an X of this shape."""
    y = check_array(
        screened(y, "y"), ensure_2d=False, dtype=float, ensure_all_finite=False, input_name="y"
    )
    if len(y) != shape[0]:
        raise ShapeError(f"X has shape {shape} but y has shape {y.shape}; they need the same rows")
    columns = np.require(y.reshape(len(y), -1), float, ["C", "A"])
    if weights is not None:
        weights = as_dense(np.full(len(y), weights) if np.isscalar(weights) else weights, "weights")
        if weights.shape != shape[:1] or weights.dtype != float:
            weights = as_weights(weights, shape)
        weights = np.ascontiguousarray(weights)
    rows, mass, total_squares = scan_targets(columns, weights)
    if not np.isfinite(mass):
        as_weights(weights, shape)
    if not rows:
        raise ValueError("every sample weight is zero")
    if not np.isfinite(total_squares).all():
        require_finite(y=y)
    return Targets(columns, y.ndim == 1, weights, rows, mass, total_squares)


def read_clusters(labels: MatrixLike, rows: int, kept: Array | None) -> Clusters:
    series = nw.from_native(labels, series_only=True, pass_through=True)
    is_series = isinstance(series, nw.Series)
    labels = series if is_series else _label_array(labels)
    if labels.shape != (rows,):
        raise ShapeError(f"clusters has shape {labels.shape}, but it needs the shape {(rows,)}")
    if not is_series and (missing := _missing_labels(labels)).any():
        raise _missing_cluster(int(missing.argmax()))
    codes = read_codes(plain(series)) if is_series else array_codes(np.asarray(labels))
    if codes.has_missing:
        raise _missing_cluster(int(codes.codes.argmax()))
    in_use = int(np.count_nonzero(codes.used if kept is None else codes.used_in(kept)))
    if in_use < 2:
        raise ValueError("clustered errors need at least two clusters, but there is only one")
    return Clusters(codes.codes, len(codes.values), in_use)


def _label_array(labels: MatrixLike) -> Array:
    """In a list, NumPy would turn NaN beside text into "nan", and 1 beside "1" into "1"."""
    if isinstance(labels, list | tuple) and len(set(map(type, labels))) > 1:
        return np.fromiter(labels, object, len(labels))
    return np.asanyarray(labels)


def _missing_labels(labels: Array) -> Array:
    if np.ma.is_masked(labels):
        return np.ma.getmaskarray(labels)
    if labels.dtype == object:
        labels = np.where(_gaps(labels), np.nan, labels)
    return labels != labels if labels.dtype.kind in "fcmMO" else np.zeros(0, bool)


def _missing_cluster(row: int) -> ValueError:
    return ValueError(f"clusters[{row}] is missing or masked; every row needs a cluster")
