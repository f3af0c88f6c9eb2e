"""Read the matrix files that the command takes, or say in one line what is wrong with one."""

import gzip
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from pinvkit import _matrix_market


def _read_npy(path: Path) -> Any:
    try:
        # NumPy evaluates the header as Python, so damage can bring any error or warning.
        with warnings.catch_warnings(action="ignore"):
            array = np.lib.format.open_memmap(path, "r")
        if extra := path.stat().st_size - array.offset - array.nbytes:
            raise ValueError(f"{extra:,} bytes follow the array of shape {array.shape}")
    except Exception as error:
        raise ValueError(f"{path}: cannot be read as a .npy array of numbers: {error}") from None
    return array


def _read_market(path: Path) -> Any:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            return _matrix_market.read(file)
    except (ValueError, OSError, EOFError, OverflowError, zlib.error) as error:
        raise ValueError(f"{path}: cannot be read as Matrix Market: {error}") from None


def read_matrix(path: Path) -> Any:
    """The array or sparse matrix in a .npy, .mtx or .mtx.gz file."""
    name = path.name.lower()
    if not path.is_file():
        raise ValueError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if not name.endswith((".npy", ".mtx", ".mtx.gz")):
        raise ValueError(f"{path}: the name must end in .npy, .mtx or .mtx.gz")
    return _read_npy(path) if name.endswith(".npy") else _read_market(path)
