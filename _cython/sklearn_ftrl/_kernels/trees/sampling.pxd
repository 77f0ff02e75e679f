"""Random choices as pure functions of a key, so that no thread or worker keeps state."""

from libc.stdint cimport uint64_t

from sklearn_ftrl._kernels.base.runtime cimport mix_bits


cdef inline uint64_t subkey(uint64_t key, uint64_t index) noexcept nogil:
    return mix_bits(key + 0x9E3779B97F4A7C15ULL * (index + 1))


cdef inline uint64_t shuffled(uint64_t index, uint64_t n, uint64_t key) noexcept nogil:
    """Return the place of `index` in a random permutation of range(n).

    A Feistel network permutes the next power of four, and is applied until it lands in
    range. So "exactly k of n features" costs nothing for the features never asked about.
    """
    cdef uint64_t low, high, mask, step
    cdef int half_bits = 2
    while n > (<uint64_t>1) << (2 * half_bits):
        half_bits += 1
    mask = ((<uint64_t>1) << half_bits) - 1
    while True:
        low, high = index & mask, index >> half_bits
        for step in range(4):
            low, high = high ^ (subkey(key, 4 * low + step) & mask), low
        index = (high << half_bits) | low
        if index < n:
            return index
