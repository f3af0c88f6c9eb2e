"""Pseudo-inverses and least squares that are right on collinear data, and fast."""

from pinvkit._core.base.errors import IllConditionedError, NotPositiveDefiniteError
from pinvkit._factorisations import cholesky, cholesky_inverse, qr, svd
from pinvkit._lstsq import LstsqResult, lstsq, solve_normal
from pinvkit._methods import METHODS
from pinvkit._pinv import pinv
from pinvkit._rank import matrix_rank, null_space

__all__ = [
    "METHODS",
    "IllConditionedError",
    "LstsqResult",
    "NotPositiveDefiniteError",
    "cholesky",
    "cholesky_inverse",
    "lstsq",
    "matrix_rank",
    "null_space",
    "pinv",
    "qr",
    "solve_normal",
    "svd",
]
