from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport index

cdef extern from "pthread.h" nogil:
    ctypedef struct pthread_t:
        pass

cdef enum:
    MOST_THREADS = 64

# One piece of a parallel loop. `seat` numbers the thread that runs it, to pick its scratch.
ctypedef void (*Task)(void* context, index piece, int seat) noexcept nogil

cdef struct Team:
    int size, started, seated, allowed
    pthread_t threads[MOST_THREADS]
    Task task
    void* context
    index first, issued, taken, done  # tickets: they only grow, so a late thread takes none
    bint busy, closing, stopped
    bint capped  # the process has a limit on its address space
    double next_poll
    void* job


cdef class Job:
    cdef Arena arena
    cdef Team team
    cdef Team* outer
    cdef bint large
    cdef long ticket
    cdef object error

cdef bint may_call_blas() noexcept nogil
cdef int threads_for(double work) noexcept nogil
cdef void parallel_for(index pieces, int threads, Task task, void* context) noexcept nogil
cdef bint interrupted() noexcept nogil
cdef int stop_if_interrupted() except -1 nogil
