from pinvkit._inputs import Array

def sparse_rows(
    fields: list[tuple[Array, Array]], rows: int, ones: bool
) -> tuple[Array, Array, Array, bool]: ...
