from pinvkit._core.base.view cimport Head, Mat, Packed, index

cdef enum Kind:
    FLOAT64
    FLOAT32
    INT8
    INT16
    INT32
    INT64
    UINT8
    UINT16
    UINT32
    UINT64
    SPARSE
    REMOTE

# The rows of a problem, as the user stores them. They are only ever read.
cdef struct Source:
    index rows, cols
    Kind kind
    void* data  # the first entry of a dense matrix; the Python object that serves REMOTE rows
    index rs, cs  # steps, in entries
    int imaginary  # 1 for the real form of a complex matrix, -1 for that of its conjugate, or 0
    bint paired  # whether these are all the rows of such a real form, or of a copy of it
    Packed sparse
    Mat targets
    const double* weights  # or NULL
    double mass  # a bound on the sum of the weights
    double* scale  # or NULL: a power of two for each column, applied as it is read
    double* target_scale  # the same for each target
    # What packing.pyx has learnt, for the passes after the first:
    bint sampled, packs
    Head head
    Packed* cache
    char* store
    index slot  # the entries that each block may keep in the store

cdef Source source_of(Mat a) noexcept nogil
cdef bint view_rows(Source* source, index first, index count, Mat* out) noexcept nogil
cdef void load_rows(Source* source, index first, Mat out) noexcept nogil
cdef void load_targets(Source* source, index first, Mat out) noexcept nogil
cdef void load_weighted(Source* source, index first, Mat out) noexcept nogil
