/* The prediction kernel's `sweep_tree` for AVX-512, whose masks compilers do not find. */
#ifndef SKLEARN_FTRL_SWEEPS_H
#define SKLEARN_FTRL_SWEEPS_H

#include "dispatch.h"
#include <stddef.h>
#include <stdint.h>

/* A row goes right if its byte plus `shift`, as a signed byte, exceeds `limit`. The shift turns an
 * unsigned comparison into a signed one, and wraps 0 to the top if missing values go right.
 * `left` is 0 in a leaf. */
typedef struct {
    int32_t column, left, shift, limit;
} byte_test;

#if HAS_X86_TARGETS
#include <immintrin.h>

/* The nodes of a block's 256 rows stay in four registers throughout a tree. */
AVX512_TARGET static inline void sweep_with_masks(const byte_test *tests, const int32_t *swept,
                                                  ptrdiff_t n, const uint8_t *block,
                                                  int32_t *nodes_out) {
    const __m512i one = _mm512_set1_epi8(1);
    __m512i nodes[4] = {0};
    for (ptrdiff_t sweep = 0; sweep < n; sweep++) {
        int32_t node = swept[sweep];
        const byte_test *test = &tests[node < 0 ? -1 - node : node];
        const uint8_t *column = block + (ptrdiff_t)test->column * 256;
        __m512i here = _mm512_set1_epi8(node), left = _mm512_set1_epi8(test->left);
        __m512i shift = _mm512_set1_epi8(test->shift), limit = _mm512_set1_epi8(test->limit);
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) {
            __m512i bytes = _mm512_add_epi8(_mm512_loadu_si512(column + 64 * k), shift);
            __mmask64 goes_right = _mm512_cmpgt_epi8_mask(bytes, limit);
            if (node < 0) { /* An oblivious layer. */
                __m512i child = _mm512_add_epi8(_mm512_add_epi8(nodes[k], nodes[k]), one);
                nodes[k] = _mm512_mask_add_epi8(child, goes_right, child, one);
            } else {
                __m512i child = _mm512_mask_add_epi8(left, goes_right, left, one);
                nodes[k] = _mm512_mask_mov_epi8(nodes[k], _mm512_cmpeq_epi8_mask(nodes[k], here), child);
            }
        }
    }
    uint8_t found[256];
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) _mm512_storeu_si512(found + 64 * k, nodes[k]);
    for (int i = 0; i < 256; i++) nodes_out[i] = found[i];
}
#else
#define sweep_with_masks(...) ((void)0)
#endif

#endif
