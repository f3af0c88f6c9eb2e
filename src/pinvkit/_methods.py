"""The names of the methods, and the core's numbers for them."""

from pinvkit._core.factor.tsqr import Method

CODES = {method.name.lower(): int(method) for method in Method}
METHODS = tuple(CODES)
QR_METHODS = ("householder", "mgs", "givens")
SVD_METHODS = ("jacobi", "golub_reinsch", "qr_svd")


def code_of(method: str, valid: tuple[str, ...] = METHODS) -> int:
    if method not in valid:
        raise ValueError(f"unknown method {method!r}; the valid ones are {', '.join(valid)}")
    return CODES[method]
