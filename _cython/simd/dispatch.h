/* Run-time choice of instruction set.
 *
 * A loop is written once, as an inline function. A wrapper whose return type is
 * AVX2_VOID inlines it, and all that it calls, into code for AVX2; a BASELINE_VOID
 * wrapper does the same for SSE2 or NEON. Callers choose by `use_avx2`, which is false
 * on other processors. Keep `prange` outside the wrappers: OpenMP moves its body into a
 * function of its own, which would lose the target.
 */
#ifndef SKLEARN_FTRL_DISPATCH_H
#define SKLEARN_FTRL_DISPATCH_H

#define BASELINE_VOID __attribute__((flatten)) void

#if defined(__x86_64__)
#define AVX2_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX2_VOID AVX2_TARGET __attribute__((flatten)) void
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#else
#define AVX2_VOID BASELINE_VOID
#define cpu_has_avx2() 0
#endif

/* The empty statement stops gcc from deleting a loop or function that only prefetches. */
#define prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)

#endif
