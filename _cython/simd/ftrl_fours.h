/* The FTRL update with one lane and a square root, on four entries of a row at a time.
 *
 * `weigh` and `advance` in ftrl_update.pxd are the plain versions, and give the same bits.
 * Compilers vectorise those only between separate loops that gather and scatter. In one loop,
 * the loads, stores and prefetches take place while the square roots are being computed.
 */
#ifndef SKLEARN_FTRL_FTRL_FOURS_H
#define SKLEARN_FTRL_FTRL_FOURS_H

#include "dispatch.h"
#include <stddef.h>

typedef struct {
    double inverse_rate, l1, ridge, initial_accumulator, shrinkage, limit;
} lane_rule;

/* A row's entries, a multiple of four, and what scoring keeps of each for the update. */
typedef struct {
    ptrdiff_t n_entries;
    const double *values;
    double **cells;
    double *z, *n, *weights, *roots;
} row_entries;

#if HAS_X86_TARGETS
#include <immintrin.h>

#define four_of _mm256_set1_pd
#define load_four _mm256_loadu_pd
#define store_four _mm256_storeu_pd

AVX2_TARGET static inline __m256d clip_four(__m256d values, double limit) {
    return _mm256_max_pd(_mm256_min_pd(values, four_of(limit)), four_of(-limit));
}

/* Both functions also prefetch half as many of `later_cells` as the row has entries. */
AVX2_TARGET static inline void score_fours(lane_rule rule, row_entries row, double **later_cells,
                                           double *sums_out) {
    __m256d sums = four_of(0);
    for (ptrdiff_t i = 0; i < row.n_entries; i += 4) {
        __m256d even = _mm256_loadu2_m128d(row.cells[i + 2], row.cells[i]);
        __m256d odd = _mm256_loadu2_m128d(row.cells[i + 3], row.cells[i + 1]);
        __m256d z = _mm256_unpacklo_pd(even, odd), n = _mm256_unpackhi_pd(even, odd);
        prefetch(*later_cells++);
        prefetch(*later_cells++);
        __m256d roots = _mm256_sqrt_pd(n + rule.initial_accumulator);
        __m256d curvatures = roots * rule.inverse_rate + rule.ridge;
        __m256d weights = clip_four((clip_four(z, rule.l1) - z) / curvatures, rule.limit) + 0.0;
        weights = _mm256_and_pd(weights, _mm256_cmp_pd(curvatures, four_of(0), _CMP_GT_OQ));
        sums += load_four(row.values + i) * weights;
        store_four(row.z + i, z);
        store_four(row.n + i, n);
        store_four(row.weights + i, weights);
        store_four(row.roots + i, roots);
    }
    store_four(sums_out, sums);
}

AVX2_TARGET static inline void advance_fours(lane_rule rule, row_entries row,
                                             double **later_cells, double residual) {
    for (ptrdiff_t i = 0; i < row.n_entries; i += 4) {
        prefetch(*later_cells++);
        prefetch(*later_cells++);
        __m256d gradients = clip_four(residual * load_four(row.values + i), rule.limit);
        __m256d n = load_four(row.n + i) + gradients * gradients;
        __m256d roots = _mm256_sqrt_pd(n + rule.initial_accumulator);
        __m256d growth = (roots - load_four(row.roots + i)) * rule.inverse_rate;
        __m256d z = load_four(row.z + i) +
                    (gradients + load_four(row.weights + i) * (2 * rule.shrinkage - growth));
        _mm256_storeu2_m128d(row.cells[i + 2], row.cells[i], _mm256_unpacklo_pd(z, n));
        _mm256_storeu2_m128d(row.cells[i + 3], row.cells[i + 1], _mm256_unpackhi_pd(z, n));
    }
}
#else
#define score_fours(...) ((void)0)
#define advance_fours(...) ((void)0)
#endif

#endif
