/* `find_buckets` of binning.pxd for 32 values, whose edges are gathered eight at a time. */
#ifndef SKLEARN_FTRL_BUCKETS_H
#define SKLEARN_FTRL_BUCKETS_H

#include "dispatch.h"
#include <stddef.h>
#include <stdint.h>

#define GATHER_LANES 32

#if HAS_X86_TARGETS
#include <immintrin.h>

AVX512_TARGET static void gather_buckets(const double *edges, ptrdiff_t n_buckets,
                                         const double *values, int32_t *out) {
    __m256i found[GATHER_LANES / 8] = {{0}};
    for (ptrdiff_t half; (half = n_buckets >> 1); n_buckets -= half)
        for (int k = 0; k < GATHER_LANES / 8; k++) {
            __m512d edge = _mm512_i32gather_pd(found[k], edges + half - 1, 8);
            __mmask8 is_below =
                _mm512_cmp_pd_mask(edge, _mm512_loadu_pd(values + 8 * k), _CMP_LT_OQ);
            found[k] = _mm256_mask_add_epi32(found[k], is_below, found[k], _mm256_set1_epi32(half));
        }
    for (int k = 0; k < GATHER_LANES / 8; k++) _mm256_storeu_si256((__m256i *)out + k, found[k]);
}
#else
#define gather_buckets(...) ((void)0)
#endif

#endif
