"""Least squares on a Dask array, on whatever scheduler is active.

The core solves as it does in memory. Each question that it has for the rows becomes one Dask
computation, in which every chunk answers with O(n^2) numbers and the answers merge in a fixed tree.
The chunks are read once for each question, usually two to four times.
"""

from typing import Any

import dask
import dask.array as da
import numpy as np

from pinvkit._core.base import memory
from pinvkit._core.entry import chunks
from pinvkit._inputs import (
    Array,
    MatrixLike,
    ShapeError,
    as_dense,
    as_matrix,
    as_numbers,
    as_weights,
    first_non_finite,
    is_dask,
    refuse_entry,
)
from pinvkit._operands import SQUARE_COPIES, real_form, rows_of
from pinvkit._system import System, weight_unit

FAN_IN = 8  # answers merged by one task


def _answer(request: Any, x: Any, y: Array, weights: Array | None) -> Array:
    if weights is not None:
        weights = np.ascontiguousarray(as_dense(weights, "a chunk of the weights"), float)
    y = np.ascontiguousarray(as_dense(y, "a chunk of the targets"), float)
    return chunks.answer_chunk(request, rows_of(as_matrix(x, "a chunk")), y, weights)


def _merge(request: Any, answers: list[Array]) -> Array:
    return chunks.merge_answers(request, answers)


def _row_chunks(a: Any, heights: tuple[int, ...]) -> list[Any]:
    return list(a.rechunk((heights, *[-1] * (a.ndim - 1))).to_delayed().ravel())


class RemoteRows:
    """The object behind the core's REMOTE rows."""

    def __init__(self, x: Any, y: Any, weights: Any) -> None:
        self.shape = x.shape
        heights = x.rechunk({0: "auto", 1: -1}).chunks[0] if x.numblocks[1] > 1 else x.chunks[0]
        heights = tuple(height for height in heights if height)
        weights = [None] * len(heights) if weights is None else _row_chunks(weights, heights)
        self.chunks = list(
            zip(_row_chunks(x, heights), _row_chunks(y, heights), weights, strict=True)
        )

    def ask(self, request: Any) -> bytes:
        shared = dask.delayed(request, traverse=False)
        answers = [dask.delayed(_answer)(shared, *chunk) for chunk in self.chunks]
        while True:
            groups = [answers[i : i + FAN_IN] for i in range(0, len(answers), FAN_IN)]
            answers = [dask.delayed(_merge)(shared, group) for group in groups]
            if len(answers) == 1:
                return answers[0].compute().tobytes()


class DaskSystem(System):
    def __init__(self, x: Any, y: Any, weights: Any, names: tuple[str, str]) -> None:
        if y.ndim > 2:
            raise ShapeError(f"{names[1]} has shape {y.shape}, but a Dask array takes no stack")
        self.match(x, y, names)
        self.weights, self.largest = None, 1.0
        if weights is not None:
            if weights.shape != x.shape[:1]:
                raise ShapeError(f"weights of shape {weights.shape} do not match rows of {x.shape}")
            if weights.dtype.kind == "c":
                raise TypeError("weights must be real")
            weights = weights.astype(float)
            least, self.largest = dask.compute(weights.min(), weights.max())
            if not (least >= 0 and self.largest < np.inf):
                as_weights(weights.compute(), x.shape)  # raises, with the position
            self.weights = weights

    def for_core(self, rows: Any = None) -> tuple[tuple[Any, Any, Array, Array | None], float]:
        x = real_form(self.x) if self.x.dtype.kind == "c" else self.x
        memory.require(SQUARE_COPIES * x.shape[1] ** 2, *self.x.shape)
        y, weights = self.real_targets()
        unit = weight_unit(self.largest)
        remote = RemoteRows(x, y, None if weights is None else weights / unit)
        # Of the targets and weights themselves, the core needs only their number and their size.
        largest = None if weights is None else np.array([self.largest / unit])
        return (remote, None, np.empty((0, y.shape[1])), largest), unit

    def explain_non_finite(self) -> ValueError:
        for name, a in zip(self.names, (self.x, self.given_y), strict=True):
            searches = map(dask.delayed(first_non_finite), _row_chunks(a, a.chunks[0]))
            firsts = np.cumsum((0, *a.chunks[0][:-1])).tolist()
            for first, found in zip(firsts, dask.compute(*searches), strict=True):
                if found:
                    refuse_entry(name, [first + found[0][0], *found[0][1:]], found[1])
        return ValueError("a chunk held NaN or infinity when it was first computed, but not now")


def _as_declared(chunk: Any, name: str, sizes: Any, dtype: Any, block_id: tuple[int, ...]) -> Any:
    name = f"chunk {block_id} of {name}"
    chunk = as_numbers(chunk, name)
    shape = tuple(along[i] for along, i in zip(sizes, block_id, strict=True))
    if chunk.shape != shape:
        raise ShapeError(f"{name} has shape {chunk.shape}, but the Dask array declares {shape}")
    if chunk.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"{name} has type {chunk.dtype}, but the Dask array declares {dtype}")
    return chunk


def _with_checks(a: Any, name: str) -> Any:
    """Dask takes a chunk's shape on trust, so each is checked before it is cut, joined or read."""
    meta = da.utils.meta_from_array(a)
    a = a.map_blocks(_as_declared, name, a.chunks, a.dtype, dtype=a.dtype, meta=meta)
    for axis, sizes in enumerate(a.chunks):
        if 0 in sizes:  # no solver asks for the chunks that are said to be empty
            empty = [i for i, size in enumerate(sizes) if not size]
            dask.compute(*a.to_delayed().take(empty, axis).flat)
    return a


def _as_dask(a: MatrixLike, name: str) -> Any:
    if not is_dask(a):
        return da.from_array(as_dense(a, name), name=False)
    a = a.to_dask_array(lengths=True) if hasattr(a, "to_dask_array") else a
    as_dense(np.empty(0, a.dtype), name)  # refuses text and dates
    return _with_checks(a.copy().compute_chunk_sizes() if np.isnan(a.shape).any() else a, name)


def dask_system(
    x: MatrixLike, y: MatrixLike, weights: MatrixLike, names: tuple[str, str]
) -> System:
    x, y = _as_dask(x, names[0]), _as_dask(y, names[1])
    weights = None if weights is None else _as_dask(weights, "weights")
    if x.ndim != 2:
        raise ShapeError(f"a Dask array must have two dimensions, but its shape is {x.shape}")
    if x.shape[0] < x.shape[1] or 0 in x.shape:  # no larger than its Gram matrix
        memory.require(x.size, *x.shape)
        x, y, weights = dask.compute(x, y, weights)
        return System(x, y, weights, names)
    return DaskSystem(x, y, weights, names)
