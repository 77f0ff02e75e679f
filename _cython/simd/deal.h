/* Dealing rows: copying each to the left or the right side of a split, a vector at a time.
 * `deal_by` in partition.pyx is the plain version, and takes the rows that are left over. */
#ifndef SKLEARN_FTRL_DEAL_H
#define SKLEARN_FTRL_DEAL_H

#include "dispatch.h"
#include <stddef.h>
#include <stdint.h>

typedef struct {
    ptrdiff_t n_dealt, n_left;
} dealt_counts;

/* By mask of left rows: the left lanes rising from the front, the others from the back. */
static uint8_t deal_orders[256][8];

static void prepare_deal_orders(void) {
    for (int mask = 0; mask < 256; mask++)
        for (int lane = 0, front = 0, back = 7; lane < 8; lane++)
            deal_orders[mask][mask >> lane & 1 ? front++ : back--] = (uint8_t)lane;
}

#if HAS_X86_TARGETS
#include <immintrin.h>

AVX2_TARGET static dealt_counts deal_eights(const uint8_t *column, int bucket, int also_left,
                                            const int32_t *rows, ptrdiff_t n, int32_t *out) {
    const __m128i limit = _mm_set1_epi16(bucket + 1), other = _mm_set1_epi16(also_left);
    ptrdiff_t i = 0, n_left = 0;
    /* Each vector is written whole to both ends, so these must stay two vectors apart. */
    for (; i + 16 <= n; i += 8) {
        const int32_t *r = rows + i;
        /* A gather is slower than single loads, which is why there is no AVX-512 form. */
        __m128i bins = _mm_cvtepu8_epi16(_mm_setr_epi8(
            column[r[0]], column[r[1]], column[r[2]], column[r[3]], column[r[4]], column[r[5]],
            column[r[6]], column[r[7]], 0, 0, 0, 0, 0, 0, 0, 0));
        __m128i left = _mm_or_si128(_mm_cmplt_epi16(bins, limit), _mm_cmpeq_epi16(bins, other));
        int mask = _mm_movemask_epi8(_mm_packs_epi16(left, _mm_setzero_si128()));
        __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)deal_orders[mask]));
        __m256i dealt = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)r), order);
        _mm256_storeu_si256((__m256i *)(out + n_left), dealt);
        _mm256_storeu_si256((__m256i *)(out + n - 8 - i + n_left), dealt);
        n_left += __builtin_popcount(mask);
    }
    return (dealt_counts){i, n_left};
}
#else
static const dealt_counts none_dealt = {0, 0};
#define deal_eights(...) none_dealt
#endif

#endif
