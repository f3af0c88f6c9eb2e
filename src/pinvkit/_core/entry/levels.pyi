from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from pinvkit._inputs import Array
from pinvkit._operands import Compressed

def job_for(rows: int, width: int) -> AbstractContextManager[Any]: ...
def packed(x: Array, width: int) -> tuple[Array, Array, Array] | None: ...
def survey(x: Compressed, numeric: Array, step: int) -> Array | None: ...
def read_codes(x: Compressed, numeric: Array, factors: list[Array]) -> tuple[Array, Array]: ...

class Elimination:
    rank: int
    noise: list[int]
    inverse: Any
    covariance: Any
    def __init__(
        self,
        codes: list[Array],
        sizes: list[int],
        has_column: Array,
        numbers: list[Array | None],
        weights: Array | None,
        free_first: bool,
        epsilons: Array,
        analyse: Callable[..., Any],
        targets: list[Array],
    ) -> None: ...
    def solve(self, targets: list[Array], ridge: float, given: bool) -> tuple[Array, Array]: ...
    def condition(self, scaled: bool) -> float: ...
    def leverage(self) -> Array: ...
