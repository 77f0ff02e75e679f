"""What every kernel shares at run time: the instruction set and OpenMP's state."""

import os


cdef extern from "dispatch.h":
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    bint avx512_lowers_clock()


cdef extern from "threads.h":
    bint HAS_OPENMP, CAN_RELEASE_THREADS
    int openmp_thread_limit()
    int openmp_levels()
    void set_openmp_levels(int n)
    void release_openmp_threads()


LEVELS = ("baseline", "avx2", "avx512")
cdef int level_in_use = 0


cdef bint use_avx2() noexcept nogil:
    return level_in_use >= 1


cdef bint use_avx512() noexcept nogil:
    return level_in_use >= 2


cdef int out_of_memory(const char* message) except -1 with gil:
    raise MemoryError(message.decode())


def simd_levels():
    """Return the instruction sets that this processor can run, slowest first."""
    return LEVELS[: 1 + cpu_has_avx2() + cpu_has_avx512()]


def simd_level():
    """Return the instruction set in use."""
    return LEVELS[level_in_use]


def set_simd_level(level):
    """Use the best available instruction set that is not above `level`."""
    global level_in_use
    if level not in LEVELS:
        raise ValueError(
            f"SKLEARN_FTRL_SIMD must be 'baseline', 'avx2' or 'avx512', got {level!r}."
        )
    level_in_use = min(LEVELS.index(level), len(simd_levels()) - 1)


def has_openmp():
    """Return whether the kernels were built with threads."""
    return HAS_OPENMP


def thread_limit():
    """Return the limit set by OMP_NUM_THREADS, joblib or threadpoolctl."""
    return openmp_thread_limit()


def swap_parallel_levels(int n_levels):
    """Allow this many nested parallel regions, with 0 for none; return the earlier number."""
    earlier = openmp_levels()
    set_openmp_levels(n_levels)
    return earlier


def can_release_threads():
    """Return whether `release_threads` works with this compiler's OpenMP."""
    return CAN_RELEASE_THREADS


def release_threads():
    """End OpenMP's idle threads, which a forked child would wait for."""
    release_openmp_threads()


set_simd_level(
    os.environ.get("SKLEARN_FTRL_SIMD") or ("avx2" if avx512_lowers_clock() else "avx512")
)
