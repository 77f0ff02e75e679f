/* The highest plain score among a feature's candidate splits, in single precision. */
#ifndef SKLEARN_FTRL_CEILING_H
#define SKLEARN_FTRL_CEILING_H

#include "dispatch.h"
#include <math.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int32_t gradient, hessian;
} halves;

/* The score of one split, or -1 unless both sides have a Hessian of `least`. */
static inline float split_score(halves left, halves total, int32_t least, float l2) {
    int32_t right_h = total.hessian - left.hessian;
    float left_g = (float)left.gradient, right_g = (float)(total.gradient - left.gradient);
    float left_d = (float)left.hessian + l2, right_d = (float)right_h + l2;
    float score = (left_g * left_g * right_d + right_g * right_g * left_d) / (left_d * right_d);
    return (left.hessian < right_h ? left.hessian : right_h) >= least ? score : -1;
}

/* The highest `split_score`, with start + (gradients[i], hessians[i]) left of candidate i. */
static inline float highest_score(const int32_t *gradients, const int32_t *hessians,
                                  ptrdiff_t n, halves start, halves total, int32_t least,
                                  float l2) {
    float best = -1;
    UNORDERED_MAXIMUM
    for (ptrdiff_t i = 0; i < n; i++) {
        halves left = {start.gradient + gradients[i], start.hessian + hessians[i]};
        float score = split_score(left, total, least, l2);
        best = score > best ? score : best;
    }
    return best;
}

static inline halves unpack(uint64_t word) {
    halves both = {(int32_t)(word >> 32), (int32_t)word};
    return both;
}

/* The highest `split_score` of each of n features of two buckets and a missing bin, times `unit`. */
static inline void two_bucket_scores(const int64_t *__restrict cells, ptrdiff_t n, halves total,
                                     int32_t least, float l2, double unit,
                                     double *__restrict out) {
    for (ptrdiff_t i = 0; i < n; i++) {
        uint64_t low = cells[3 * i], high = cells[3 * i + 1], missing = cells[3 * i + 2];
        float best = split_score(unpack(low), total, least, l2);
        float with_missing = split_score(unpack(low + missing), total, least, l2);
        float against_missing = split_score(unpack(low + high), total, least, l2);
        best = with_missing > best ? with_missing : best;
        best = against_missing > best ? against_missing : best;
        out[i] = best < 0 ? -INFINITY : best * unit + 1e-250;
    }
}

#if HAS_X86_TARGETS
#include <immintrin.h>

/* Each lane is the sum of the four cells that end in it: what a running sum gains in a step. */
AVX2_TARGET static inline __m256i last_four(const int64_t *cells) {
#define load(back) _mm256_loadu_si256((const __m256i *)(cells - back))
    return _mm256_add_epi64(_mm256_add_epi64(load(0), load(1)), _mm256_add_epi64(load(2), load(3)));
#undef load
}

/* `highest_score` for left sides of `start` and the first 1 to n packed cells, with no serial sum.
 * It reads up to 11 cells too far, and ignores them. */
AVX2_TARGET static inline float highest_running_score(const int64_t *cells, ptrdiff_t n,
                                                      int64_t start, halves total, int32_t least,
                                                      float l2) {
    uint64_t one = (uint64_t)start + cells[0], two = one + cells[1], three = two + cells[2];
    __m256i first = _mm256_setr_epi64x(one, two, three, three + cells[3]);
    /* The shuffles below leave the eight candidates in this order. */
    __m256i n_beyond = _mm256_sub_epi32(_mm256_set1_epi32(n), _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7));
    __m256 best = _mm256_set1_ps(-1), penalty = _mm256_set1_ps(l2);
    for (ptrdiff_t i = 0; i < n; i += 8) {
        __m256i second = _mm256_add_epi64(first, last_four(cells + i + 4));
        __m256i left = (__m256i)_mm256_shuffle_ps((__m256)first, (__m256)second, 0xDD);
        __m256i left_h = (__m256i)_mm256_shuffle_ps((__m256)first, (__m256)second, 0x88);
        __m256i right = _mm256_sub_epi32(_mm256_set1_epi32(total.gradient), left);
        __m256i right_h = _mm256_sub_epi32(_mm256_set1_epi32(total.hessian), left_h);
        __m256 left_g = _mm256_cvtepi32_ps(left), right_g = _mm256_cvtepi32_ps(right);
        __m256 left_d = _mm256_cvtepi32_ps(left_h) + penalty;
        __m256 right_d = _mm256_cvtepi32_ps(right_h) + penalty;
        __m256 score = (left_g * left_g * right_d + right_g * right_g * left_d) / (left_d * right_d);
        __m256i is_sound = _mm256_and_si256(
            _mm256_cmpgt_epi32(_mm256_min_epi32(left_h, right_h), _mm256_set1_epi32(least - 1)),
            _mm256_cmpgt_epi32(n_beyond, _mm256_setzero_si256()));
        best = _mm256_max_ps(best, _mm256_blendv_ps(_mm256_set1_ps(-1), score, (__m256)is_sound));
        first = _mm256_add_epi64(second, last_four(cells + i + 8));
        n_beyond = _mm256_sub_epi32(n_beyond, _mm256_set1_epi32(8));
    }
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(best), _mm256_extractf128_ps(best, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}
#else
#define highest_running_score(...) 0
#endif

#endif
