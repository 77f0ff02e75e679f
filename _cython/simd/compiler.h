/* What gcc and clang have built in, and its nearest form in MSVC. */
#ifndef SKLEARN_FTRL_COMPILER_H
#define SKLEARN_FTRL_COMPILER_H

#if defined(__GNUC__) || defined(__clang__)
#define HAS_GNU_EXTENSIONS 1
#define FLATTEN __attribute__((flatten))
#define lowest_bit(bits) __builtin_ctzll(bits)
#define count_bits(bits) __builtin_popcountll(bits)
/* The empty statement stops gcc from deleting a loop or function that only prefetches. */
#define prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
/* Into the second-level cache only, where it evicts nothing that is in use. */
#define prefetch_far(address) \
    do { __builtin_prefetch(address, 0, 2); __asm__ volatile(""); } while (0)
/* The next loop may find the maximum in `best` in any order. */
#define UNORDERED_MAXIMUM _Pragma("omp simd reduction(max : best)")

#else
#include <intrin.h>

#define HAS_GNU_EXTENSIONS 0
#define FLATTEN
#define UNORDERED_MAXIMUM
#if defined(_M_X64)
#define prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#define prefetch_far(address) _mm_prefetch((const char *)(address), _MM_HINT_T1)
#else
#define prefetch(address) ((void)(address))
#define prefetch_far(address) ((void)(address))
#endif

static inline int lowest_bit(unsigned long long bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
}

/* The baseline has no instruction for it. */
static inline int count_bits(unsigned long long bits) {
    int count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
}
#endif

#endif
