/* The few OpenMP calls that we make, with serial stand-ins for compilers without it. */
#ifndef SKLEARN_FTRL_THREADS_H
#define SKLEARN_FTRL_THREADS_H

#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
#define openmp_thread_limit() omp_get_max_threads()
#else
#define HAS_OPENMP 0
#define openmp_thread_limit() 1
#endif

/* With no level of parallel regions allowed, this thread runs all the tasks of each. */
#if defined(_OPENMP) && _OPENMP >= 200805
#define openmp_levels() omp_get_max_active_levels()
#define set_openmp_levels(n) omp_set_max_active_levels(n)
#else
#define openmp_levels() 1
#define set_openmp_levels(n) ((void)(n))
#endif

/* Idle threads do not survive a fork, and the child would wait for them for ever.
 * GNU's runtime can end them beforehand; LLVM's would only put them to sleep. */
#if defined(_OPENMP) && !defined(__clang__) && __GNUC__ >= 9
#define CAN_RELEASE_THREADS 1
#define release_openmp_threads() ((void)omp_pause_resource_all(omp_pause_soft))
#else
#define CAN_RELEASE_THREADS 0
#define release_openmp_threads() ((void)0)
#endif

#endif
