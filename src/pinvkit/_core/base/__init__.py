"""What every algorithm stands on: matrix views, memory, threads, BLAS and the input rows."""
