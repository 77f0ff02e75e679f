/* The highest plain score among a feature's candidate splits, in single precision. */
#ifndef SKLEARN_FTRL_CEILING_H
#define SKLEARN_FTRL_CEILING_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int32_t gradient, hessian;
} halves;

/* Candidate i has start + (gradients[i], hessians[i]) on its left and the rest of `total` on
 * its right. Returns -1 if none has a Hessian of `least` on both sides. */
static inline float highest_score(const int32_t *gradients, const int32_t *hessians,
                                  ptrdiff_t n, halves start, halves total, int32_t least,
                                  float l2) {
    float best = -1;
#pragma omp simd reduction(max : best)
    for (ptrdiff_t i = 0; i < n; i++) {
        int32_t left_h = start.hessian + hessians[i], right_h = total.hessian - left_h;
        int32_t left = start.gradient + gradients[i];
        float left_g = (float)left, right_g = (float)(total.gradient - left);
        float score = left_g * left_g / ((float)left_h + l2)
                      + right_g * right_g / ((float)right_h + l2);
        score = (left_h < right_h ? left_h : right_h) >= least ? score : -1;
        best = score > best ? score : best;
    }
    return best;
}

#endif
