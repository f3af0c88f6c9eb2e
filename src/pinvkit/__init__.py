"""Pseudo-inverses and least squares that are right on collinear data, and fast."""

from importlib import import_module
from typing import Any
lazy from importlib import metadata

from pinvkit._core.base.errors import IllConditionedError, NotPositiveDefiniteError
from pinvkit._decompose import Decomposition, decompose
from pinvkit._diagnose import Diagnosis, diagnose
from pinvkit._equations import Dependency
from pinvkit._factorisations import cholesky, cholesky_inverse, qr, svd
from pinvkit._lstsq import LstsqResult, lstsq, solve_normal
from pinvkit._methods import METHODS
from pinvkit._pinv import pinv, pinvh
from pinvkit._rank import matrix_rank, null_space

__all__ = [
    "METHODS",
    "Decomposition",
    "Dependency",
    "Diagnosis",
    "IllConditionedError",
    "LstsqResult",
    "NotPositiveDefiniteError",
    "cholesky",
    "cholesky_inverse",
    "decompose",
    "diagnose",
    "lstsq",
    "matrix_rank",
    "null_space",
    "pinv",
    "pinvh",
    "qr",
    "solve_normal",
    "svd",
]

_ON_DEMAND = ("regression", "study")


def __getattr__(name: str) -> Any:
    """Load the slower parts only when they are asked for."""
    if name in _ON_DEMAND:
        return import_module(f"pinvkit.{name}")
    if name == "__version__":
        try:
            return metadata.version("pinvkit")
        except metadata.PackageNotFoundError:  # run from a source tree
            return "0+unknown"
    raise AttributeError(f"module 'pinvkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), "__version__"})
