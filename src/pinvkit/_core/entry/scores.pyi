from pinvkit._inputs import Array
from pinvkit._operands import Compressed

LANES: int

def sum_scores(
    numbers: list[Array],
    centres: Array,
    factors: list[tuple[Array, Array]],
    sparse: Compressed | None,
    y: Array,
    weights: Array | None,
    solution: Array,
    basis: Array | None,
    clusters: Array | None,
    cluster_count: int,
) -> tuple[Array, Array]: ...
