from pinvkit._core.base.view cimport index

cdef struct Tuning:
    index block_rows
    index leaf_rows
    index leaf_aspect
    index leaf_size
    index sorted_cols
    index unblocked
    index panel
    index pivoted_size
    index strip
    index update_strip
    index short_reflector
    index long_column
    index qr_first_size
    index root_strip
    index triangle_strip
    double move_work
    index blas_side
    index dense_levels
    index exact_star
    double job_work
    double task_work
    index chunk_bytes

cdef Tuning tuning
