"""A least-squares problem: its matrix, targets and row weights, checked against each other."""

from math import inf, prod
from typing import Any

import numpy as np

from pinvkit._inputs import (
    Array,
    MatrixLike,
    ShapeError,
    as_dense,
    as_matrix,
    as_weights,
    require_finite,
    result_type,
)
from pinvkit._operands import Compressed, explain_non_finite, operands, power_below, require_memory

TARGET_COPIES = 24  # of the weights, while they are refined


class System:
    """`x` is (..., m, n) and `y` is (..., m, k), with the same leading axes."""

    __slots__ = ("dtype", "given_y", "is_filled", "names", "one_target", "weights", "x", "y")

    def __init__(
        self,
        x: MatrixLike,
        y: MatrixLike,
        weights: MatrixLike | None,
        names: tuple[str, str],
        checked: bool = False,
    ) -> None:
        """x is `checked` if it has come from as_matrix already."""
        self.match(x if checked else as_matrix(x, names[0]), as_dense(y, names[1]), names)
        self.weights: Any = None if weights is None else as_weights(weights, self.x.shape)

    def match(self, x: Any, y: Any, names: tuple[str, str]) -> None:
        self.names, self.given_y = names, y
        self.one_target = y.ndim == 1 or (x.ndim > 2 and y.shape == x.shape[:-1])
        if self.one_target:
            y = y[..., None]
        if y.ndim < 2 or y.shape[-2] != x.shape[-2]:
            raise self._mismatch(x)
        if x.ndim > 2 or y.ndim > 2:
            try:
                stack = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
                x = np.broadcast_to(x, stack + x.shape[-2:])
            except ValueError:
                raise self._mismatch(x) from None
            y = np.broadcast_to(y, stack + y.shape[-2:])
        self.x, self.y, self.is_filled = x, y, 0 not in x.shape
        self.dtype = result_type(x)
        if y.dtype is not self.dtype:
            self.dtype = np.promote_types(self.dtype, result_type(y))

    @property
    def is_single(self) -> bool:
        """Whether the answer has the precision of float32."""
        return self.dtype.char in "fF"

    def _mismatch(self, x: Any) -> ShapeError:
        return ShapeError(
            f"{self.names[0]} has shape {x.shape} but {self.names[1]} has shape "
            f"{self.given_y.shape}; they need the same rows"
        )

    def real_targets(self) -> tuple[Any, Any]:
        """The targets and weights that go with the real form of x."""
        y, weights = self.y, self.weights
        if self.x.dtype.kind == "c":
            y = np.concatenate([y.real, y.imag], axis=-2)
            weights = None if weights is None else np.concatenate([weights, weights], axis=-1)
        elif y.dtype.kind == "c":
            y = np.concatenate([y.real, y.imag], axis=-1)
        return y, weights

    def for_core(
        self, rows: Compressed | None = None
    ) -> tuple[tuple[Any, Any, Array, Array | None], float]:
        """The core's first four arguments, and what the weights were divided by.

        `rows` stand in for x, if they are ready.
        """
        x, unit = self.x, 1.0
        # A stack is converted whole, and so are the targets, which a stack may repeat.
        converted = x.size * (x.dtype != float) if x.ndim > 2 else 0
        converted += 0 if self.y.dtype == float and self.y.flags.c_contiguous else self.y.size
        answers = (prod(x.shape[:-2]) + TARGET_COPIES) * x.shape[-1] * self.y.shape[-1]
        require_memory(x, extra=converted + answers)
        y, weights = self.real_targets() if self.dtype.kind == "c" else (self.y, self.weights)
        if weights is not None:
            unit = weight_unit(weights.max())
            weights = np.broadcast_to(weights if unit == 1 else weights / unit, y.shape[:-1])
            weights = np.ascontiguousarray(weights)
        return (*operands(rows or x), np.ascontiguousarray(y, float), weights), unit

    def weights_from_core(self, w: Array) -> Array:
        if self.x.ndim > 2:
            w = w.reshape(*self.x.shape[:-2], len(w) // prod(self.x.shape[:-2]), w.shape[1])
        if self.dtype.kind == "c":
            n, k = self.x.shape[-1], self.y.shape[-1]
            imaginary = w[..., n:, :] if self.x.dtype.kind == "c" else w[..., k:]
            w = w[..., :n, :k].astype(self.dtype)
            w.imag = imaginary
        return self.shape_weights(w)

    def shape_weights(self, w: Array) -> Array:
        return (w[..., 0] if self.one_target else w).astype(self.dtype, copy=False)

    def squares_from_core(self, squares: Array) -> Array:
        if self.dtype.kind == "c" and self.x.dtype.kind != "c":
            squares = np.add(*np.split(squares, 2, axis=-1))
        return squares.reshape(*self.x.shape[:-2], self.y.shape[-1])

    def solve_empty(self) -> tuple[Array, Array, Array, None]:
        require_finite(**{self.names[1]: self.given_y})
        *stack, _, n = self.x.shape
        weights = 1.0 if self.weights is None else self.weights[..., None]
        squares = (weights * np.abs(self.y.astype(self.dtype)) ** 2).sum(-2)
        w = self.shape_weights(np.zeros((*stack, n, self.y.shape[-1])))
        return w, squares, np.zeros(prod(stack), np.intp), None

    def explain_non_finite(self) -> ValueError:
        return explain_non_finite(**dict(zip(self.names, (self.x, self.given_y), strict=True)))


def require_ridge(ridge: float) -> None:
    if not 0 <= ridge < inf:
        raise ValueError(f"ridge must be finite and not negative, but it is {ridge}")


def weight_unit(largest: float) -> float:
    """A power of two that brings extreme weights near 1."""
    return 1.0 if largest == 0 or 1e-9 < largest < 1e9 else power_below(largest)
