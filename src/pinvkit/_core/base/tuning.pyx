"""Block sizes and switch-over points.

Each was chosen by timing the cases in bench/ at half and twice its value, on the machine that
docs/performance.md names.
"""


def use_tiny_blocks(bint tiny):
    """Shrink every size, so that small test matrices run the blocked and threaded code."""
    # Rows read at a time. With 100 columns a block stays in the level-2 cache.
    tuning.block_rows = 5 if tiny else 256
    # A leaf of the tall QR has this many times as many rows as columns, so that merging is cheap.
    # It has at least leaf_rows rows, and shrinks by up to three times to stay within leaf_size.
    tuning.leaf_aspect = 6 if tiny else 33
    tuning.leaf_rows = 4 if tiny else 1024
    tuning.leaf_size = 0 if tiny else 400_000
    # From this width it pays to sort one-hot rows into the leaves.
    tuning.sorted_cols = 0 if tiny else 64
    # Recursive factorisations go column by column at this width, which is 4 at most; on
    # triangles, at four times it.
    tuning.unblocked = 1 if tiny else 4
    # Columns factored before the rest of the matrix is updated.
    tuning.panel = 3 if tiny else 24
    # Entries up to which pivoted QR takes one column at a time.
    tuning.pivoted_size = 12 if tiny else 20_000
    # Width of the strips that a triangular product is cut into for BLAS.
    # A wave of rotations spans as many columns.
    tuning.strip = 8 if tiny else 96
    # Columns that a thread takes at a time when a panel is applied.
    tuning.update_strip = 2 if tiny else 48
    # Reflectors up to this length are applied one at a time: calling gemm would cost more.
    tuning.short_reflector = 2 if tiny else 12
    # From this length, the columns in use during a step of bidiagonalisation crowd the cache.
    tuning.long_column = 12 if tiny else 1024
    # Entries from which a tall matrix repays the fixed cost of a QR before its SVD.
    tuning.qr_first_size = 30 if tiny else 4096
    # Singular vectors that divide and conquer makes and multiplies at a time: wide enough for BLAS.
    tuning.root_strip = 3 if tiny else 256
    # Width of a thread's strip in a Cholesky factor, an inverse or a full Q: just enough for BLAS.
    tuning.triangle_strip = 6 if tiny else 128
    # Moving an entry of a matrix takes about as long as this many multiply-adds.
    tuning.move_work = 8
    # BLAS takes a product whose sides are all this long, and two of them five times as long.
    tuning.blas_side = 2 if tiny else 25
    # Factoring a Schur complement of this order costs about as much as iterating on it.
    tuning.dense_levels = 6 if tiny else 256
    # A level with more neighbours is eliminated by sampling, as exact fill grows as their square.
    tuning.exact_star = 3 if tiny else 32
    # Multiply-adds that pay for starting threads, and for one hand-over to a running thread.
    tuning.job_work = 0 if tiny else 4e6
    tuning.task_work = 1 if tiny else 2e5
    # The least that an arena takes from malloc. At 0 a sanitizer sees every array on its own.
    tuning.chunk_bytes = 0 if tiny else 1 << 16


use_tiny_blocks(False)
