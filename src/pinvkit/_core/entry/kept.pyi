from typing import Any

from pinvkit._inputs import Array

class Kept:
    solution: Array
    squares: Array
    rank: int
    route: int
    has_gap: bool
    is_folded: bool
    def __init__(
        self,
        x: Any,
        transposed: Any,
        y: Array | None,
        weights: Array | None,
        method: int,
        cutoffs: Array | None,
        precision: float | Array,
        *,
        describe: bool,
        lasting: bool = ...,
        ridge: float = ...,
        free_first: bool = ...,
        inherited: Array | None = ...,
        rows: int = ...,
        rank: int = ...,
    ) -> None: ...
    def zero_columns(self, noise_only: bool) -> list[int]: ...
    def solve(self, y: Array, ridge: float, single: bool) -> Array: ...
    def pinv(self, is_complex: bool) -> Array: ...
    def leverage(self) -> Array: ...
    def null_space(self, is_complex: bool) -> Array: ...
    def root(self) -> Array: ...
    def cores(self) -> tuple[Array, Array, Array, Array, int]: ...
    def tableau(self) -> tuple[Array, Array, Array, Array, Array, Array]: ...
