from enum import IntEnum

class Method(IntEnum):
    AUTO = 0
    CHOLESKY = 1
    MGS = 2
    HOUSEHOLDER = 3
    GIVENS = 4
    JACOBI = 5
    GOLUB_REINSCH = 6
    QR_SVD = 7
