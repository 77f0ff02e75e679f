/* A lock of one byte, for sections of a few instructions. Zero means free. */
#ifndef SKLEARN_FTRL_SPINLOCK_H
#define SKLEARN_FTRL_SPINLOCK_H

#include <sched.h>

static inline void acquire_lock(unsigned char *lock) {
    for (unsigned attempt = 1; __atomic_test_and_set(lock, __ATOMIC_ACQUIRE); attempt++) {
        /* With more threads than cores, the holder may be waiting for this core. */
        if (attempt % 64 == 0) sched_yield();
    }
}

static inline void release_lock(unsigned char *lock) { __atomic_clear(lock, __ATOMIC_RELEASE); }

#endif
