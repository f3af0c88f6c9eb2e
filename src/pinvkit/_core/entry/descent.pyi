from pinvkit._inputs import Array
from pinvkit._operands import Compressed

def epoch(
    rows: Compressed,
    y: Array,
    step: Array,
    order: Array,
    first_rate: float,
    last_rate: float,
    v: Array,
) -> None: ...
