"""The errors that the core raises."""

from numpy.linalg import LinAlgError


class IllConditionedError(LinAlgError):
    """``method="cholesky"`` met a matrix whose condition number it cannot afford to square."""


class NotPositiveDefiniteError(LinAlgError):
    """A Cholesky factorisation met a pivot that is not positive, in column ``column``."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column

    def __str__(self) -> str:
        return f"the matrix is not positive definite: the pivot in column {self.column} is <= 0"


class NonFiniteError(ValueError):
    """Some input is NaN or infinite. The Python layer knows the user's arrays, and says where."""
