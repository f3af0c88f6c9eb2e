from enum import IntEnum

class Step(IntEnum): ...

WIDE_FACTOR: int
SEARCHED_SIDE: int
