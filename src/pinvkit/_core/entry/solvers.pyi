from typing import Any

from pinvkit._inputs import Array

def pinv(
    x: Any,
    transposed: Any,
    method: int,
    cutoffs: Array | None,
    precision: float | Array,
    is_complex: bool,
) -> tuple[Array, Array, int]: ...
def lstsq(
    x: Any,
    transposed: Any,
    y: Array,
    weights: Array | None,
    method: int,
    cutoffs: Array | None,
    precision: float | Array,
    ridge: float,
    want_squares: bool,
    single: bool,
) -> tuple[Array, Any, Array, Any, int]: ...
def ranks(x: Any, transposed: Any, cutoffs: Array | None, precision: float | Array) -> Array: ...
def pinv_plain(x: Any, rtol: Any) -> Array | None: ...
def solve_plain(
    x: Any, y: Any, weights: Any, rtol: Any, ridge: float, want_squares: bool
) -> tuple[Array, Any, int, None] | None: ...
