from typing import Any

from numpy.typing import NDArray

def answer_chunk(
    request: tuple[Any, ...], x: object, y: NDArray[Any], weights: NDArray[Any] | None
) -> NDArray[Any]: ...
def merge_answers(request: tuple[Any, ...], answers: list[NDArray[Any]]) -> NDArray[Any]: ...
