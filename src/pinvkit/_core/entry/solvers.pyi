from typing import Any

from numpy.typing import NDArray

# `x` is an array, compressed sparse rows or remote rows; see read_source in arrays.pyx.

def pinv(
    x: object, transposed: object, method: int, cutoffs: NDArray[Any] | None, epsilon: float
) -> tuple[NDArray[Any], NDArray[Any]]: ...
def solve(
    x: object,
    transposed: object,
    y: NDArray[Any],
    weights: NDArray[Any] | None,
    method: int,
    cutoffs: NDArray[Any] | None,
    epsilon: float,
    ridge: float,
    want_squares: bool,
) -> tuple[NDArray[Any], NDArray[Any] | Any, NDArray[Any], NDArray[Any] | None]: ...
def ranks(x: object, transposed: object, epsilon: float) -> NDArray[Any]: ...
def describe(
    x: object,
    y: NDArray[Any],
    weights: NDArray[Any] | None,
    epsilon: float,
    ridge: float,
    free_first: bool,
    zero_noise: bool,
    want_factors: bool,
) -> tuple[
    NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], list[int], list[int]
]: ...
def default_cut(shape: tuple[int, ...], epsilon: float) -> float: ...
def solve_plain(
    x: object, y: object, weights: object, ridge: float, want_squares: bool
) -> tuple[NDArray[Any], NDArray[Any] | None, int, None] | None: ...
