/* Short loops that need a promise which Cython cannot make: no overlap, or free order. */
#ifndef SKLEARN_FTRL_LANES_H
#define SKLEARN_FTRL_LANES_H

#include "compiler.h"
#include <math.h>
#include <stddef.h>
#include <stdint.h>

static inline void add_words(int64_t *__restrict sums, const int64_t *__restrict words,
                             ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) sums[i] += words[i];
}

#if HAS_GNU_EXTENSIONS
/* Two words in one 128-bit addition, which compilers do not find by themselves. */
typedef int64_t word_pair __attribute__((vector_size(16), aligned(8), may_alias));

static inline void add_pair(int64_t *sums, const int64_t *words) {
    *(word_pair *)sums += (word_pair){words[0], words[1]};
}
#else
#define add_pair(sums, words) add_words(sums, words, 2)
#endif

/* The largest of n numbers, none of them NaN; minus infinity if n <= 0. */
static inline double largest(const double *values, ptrdiff_t n) {
    double best = -INFINITY;
    UNORDERED_MAXIMUM
    for (ptrdiff_t i = 0; i < n; i++) best = values[i] > best ? values[i] : best;
    return best;
}

/* A sum in eight fixed lanes: it vectorises, and rounds alike at every vector width. */
static inline double lane_sum(const double *values, ptrdiff_t n) {
    double lanes[8] = {0}, sum = 0;
    ptrdiff_t i = 0;
    for (; i + 8 <= n; i += 8)
        for (int lane = 0; lane < 8; lane++) lanes[lane] += values[i + lane];
    for (; i < n; i++) sum += values[i];
    for (int lane = 0; lane < 8; lane++) sum += lanes[lane];
    return sum;
}

#endif
