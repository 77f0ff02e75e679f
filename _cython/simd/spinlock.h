/* A lock of one byte, for sections of a few instructions. Zero means free. */
#ifndef SKLEARN_FTRL_SPINLOCK_H
#define SKLEARN_FTRL_SPINLOCK_H

#include "compiler.h"

#ifdef _WIN32
/* Declared here, since windows.h has macros for names that the kernels use. */
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define yield_core() SwitchToThread()
#else
#include <sched.h>
#define yield_core() sched_yield()
#endif

#if HAS_GNU_EXTENSIONS
#define was_locked(lock) __atomic_test_and_set(lock, __ATOMIC_ACQUIRE)
#define release_lock(lock) __atomic_clear(lock, __ATOMIC_RELEASE)
#else
#define was_locked(lock) _InterlockedExchange8((volatile char *)(lock), 1)
#define release_lock(lock) ((void)_InterlockedExchange8((volatile char *)(lock), 0))
#endif

static inline void acquire_lock(unsigned char *lock) {
    for (unsigned attempt = 1; was_locked(lock); attempt++) {
        /* With more threads than cores, the holder may be waiting for this core. */
        if (attempt % 64 == 0) yield_core();
    }
}

#endif
