/* Which of up to 64 packed cells hold a row: bit i is set if cell i's low half is not 0. */
#ifndef SKLEARN_FTRL_OCCUPIED_H
#define SKLEARN_FTRL_OCCUPIED_H

#include <stddef.h>
#include <stdint.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline uint64_t occupied_bits(const int64_t *cells, ptrdiff_t n) {
    uint64_t bits = 0;
    ptrdiff_t i = 0;
#ifdef __SSE2__
    for (; i + 8 <= n; i += 8) {
        const __m128i *pairs = (const __m128i *)(cells + i);
        __m128i halves[2];
        for (int k = 0; k < 2; k++)
            halves[k] = _mm_castps_si128(_mm_shuffle_ps(
                _mm_castsi128_ps(_mm_loadu_si128(pairs + 2 * k)),
                _mm_castsi128_ps(_mm_loadu_si128(pairs + 2 * k + 1)), 0x88));
        /* Saturation keeps a positive Hessian positive. */
        __m128i narrow = _mm_packs_epi32(halves[0], halves[1]), zero = _mm_setzero_si128();
        __m128i flags = _mm_packs_epi16(_mm_cmpgt_epi16(narrow, zero), zero);
        bits |= (uint64_t)_mm_movemask_epi8(flags) << i;
    }
#endif
    for (; i < n; i++) bits |= (uint64_t)(cells[i] != 0) << i;
    return bits;
}

#endif
