from pinvkit._core.base.view cimport Mat
from pinvkit._core.factor.tsqr cimport Tree
from pinvkit._core.rows.moments cimport Moments
from pinvkit._core.simd.table cimport Pair

# What stands for Q in sqrt(D) X diag(factor) = Q core, where D holds the row weights.
cdef enum Form:
    GRAM  # none: the core is the Cholesky factor of X'X, which the basis holds
    CHOLESKY_QR  # X times `first`, which may wait in the store, and then times `second`
    TREE  # the reflectors or rotations of the tall QR, if there is a store to keep them
    ITSELF  # the identity
    DEFINITE  # the identity, and `inverse` holds inv(X)
    SEMIDEFINITE  # none: X itself is the Gram matrix
    FOLDED  # none: see wide.pyx

cdef struct Reduction:
    Form form
    Mat core
    Mat targets  # Q' sqrt(D) Y, if the targets were carried along
    Mat store  # the memory of a pseudo-inverse to come, or nothing
    Moments moments  # GRAM and CHOLESKY_QR
    Pair exact_gram  # the whole of X'X, if it is known exactly and worth keeping
    Mat first, second
    Tree tree
    Mat inverse
