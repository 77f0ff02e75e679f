/* Run-time choice of instruction set.
 *
 * A loop is written once, as an inline function. A wrapper whose return type is
 * AVX2_VOID inlines it, and all that it calls, into code for AVX2; a BASELINE_VOID
 * wrapper does the same for SSE2 or NEON, and an AVX512_VOID one for AVX-512. Callers choose
 * by `use_avx512` and `use_avx2`, which are false on other processors. Keep `prange` outside
 * the wrappers: OpenMP moves its body into a function of its own, which would lose the target.
 */
#ifndef SKLEARN_FTRL_DISPATCH_H
#define SKLEARN_FTRL_DISPATCH_H

#include "compiler.h"

#define BASELINE_VOID FLATTEN void

/* MSVC cannot compile one function for another target, and clang in its place lacks the library
 * that asks the processor. Both build the baseline alone. */
#if defined(__x86_64__) && !defined(_MSC_VER)
#define HAS_X86_TARGETS 1
#define AVX2_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX2_VOID AVX2_TARGET FLATTEN void
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#define AVX512_TARGET \
    __attribute__((target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")))
#define AVX512_VOID AVX512_TARGET FLATTEN void
#define cpu_has_avx512() \
    (cpu_has_avx2() && __builtin_cpu_supports("avx512bw") && \
     __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
/* Processors before VBMI2 lower their clock for 512-bit vectors. */
#define avx512_lowers_clock() (!__builtin_cpu_supports("avx512vbmi2"))
#else
#define HAS_X86_TARGETS 0
#define AVX2_VOID BASELINE_VOID
#define AVX512_VOID BASELINE_VOID
#define cpu_has_avx512() 0
#define avx512_lowers_clock() 0
#define cpu_has_avx2() 0
#endif

#endif
