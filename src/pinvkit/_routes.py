"""The steps of a route, in plain words."""

from functools import lru_cache

from pinvkit._core.plan import Step

QR_WORDS = {"mgs": "modified Gram-Schmidt QR", "givens": "Givens QR"}
SVD_WORDS = {
    "jacobi": "one-sided Jacobi SVD",
    "golub_reinsch": "Golub-Reinsch SVD",
    "qr_svd": "Golub-Reinsch SVD",
}
WORDS = {
    "TRANSPOSE": "fold by the transpose",
    "LONG_COLUMNS": "keep the long columns apart",
    "SYMMETRIC": "Cholesky of the symmetric matrix",
    "BALANCED": "scale the symmetric matrix on both sides",
    "GRAM_MATRIX": "Gram matrix",
    "SAMPLE": "pivoted QR of a sample of the rows",
    "TALL_QR": "Householder QR",
    "PIVOTED_CHOLESKY": "pivoted Cholesky",
    "SECOND_PASS": "second Cholesky pass",
    "TRIANGLE": "invert the triangle",
    "PIVOTED_QR": "pivoted QR",
    "COMPLEX": "bidiagonalise in complex arithmetic",
    "SVD": "divide-and-conquer SVD",
    "INDEPENDENT_COLUMNS": "run the method on the independent columns",
    "ZERO_COLUMNS": "count columns of noise as zero",
    "NO_GAP": "find no gap at the cut",
    "UNSCALED": "cut the matrix as given",
    "EXPLICIT_Q": "form the basis of the row space",
    "COUNTING": "prove the dependencies by counting",
    "EXACT_DEPENDENCIES": "refine the dependencies",
    "UNWEIGHTED": "find the dependencies without the weights",
    "COMPLETE": "complete orthogonal decomposition",
    "LEAST_NORM": "least norm",
    "SCALED_NORM": "least norm in scaled units",
    "EXPLICIT_INVERSE": "refine with the inverse",
    "EXACT_GRAM": "refine against the exact Gram matrix",
    "EVIDENCE": "keep what the target needs",
}


@lru_cache
def words_for(route: int, method: str) -> tuple[str, ...]:
    words = WORDS | {
        "TALL_QR": QR_WORDS.get(method, WORDS["TALL_QR"]),
        "SVD": SVD_WORDS.get(method, WORDS["SVD"]),
    }
    return tuple(words[step.name] for step in Step if route >> step & 1)
