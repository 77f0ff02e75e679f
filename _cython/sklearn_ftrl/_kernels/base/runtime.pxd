from libc.stdint cimport int32_t, int64_t, uint64_t

ctypedef fused real_t:
    float
    double

ctypedef fused index_t:
    int32_t
    int64_t


cdef extern from "dispatch.h" nogil:
    ctypedef void avx2_void "AVX2_VOID"
    ctypedef void avx512_void "AVX512_VOID"
    ctypedef void baseline_void "BASELINE_VOID"
    void prefetch(const void* address)
    void prefetch_far(const void* address)


cdef extern from "elementary.h" nogil:
    double portable_exp(double x)
    double portable_log(double x)
    double round_small(double x)
    int64_t round_small_to_int(double x)
    uint64_t bits_of(double value)
    double from_bits(uint64_t bits)


cdef bint use_avx2() noexcept nogil
cdef bint use_avx512() noexcept nogil
cdef int out_of_memory(const char* message) except -1 with gil


cdef inline uint64_t mix_bits(uint64_t key) noexcept nogil:
    """Scramble 64 bits one-to-one (the SplitMix64 finaliser)."""
    key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9ULL
    key = (key ^ (key >> 27)) * 0x94D049BB133111EBULL
    return key ^ (key >> 31)
