from collections.abc import Iterable
from enum import IntEnum

Step: Iterable[IntEnum]
WIDE_FACTOR: int
SEARCHED_SIDE: int
