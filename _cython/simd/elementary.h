/* exp, log and rounding from additions, multiplications and bit operations alone.
 *
 * The C library's versions differ between platforms in the last bit and do not vectorise.
 * These give the same bits everywhere, within 3 units in the last place, without a branch.
 */
#ifndef SKLEARN_FTRL_ELEMENTARY_H
#define SKLEARN_FTRL_ELEMENTARY_H

#include <stdint.h>
#include <string.h>

/* Adding 1.5 * 2^52 pushes the fraction out of a double's mantissa. */
#define ROUNDER 6755399441055744.0
/* ln 2 in two parts; the first has enough trailing zeros for its multiples to be exact. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33

static inline uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The nearest whole number, ties to even, for |x| < 2^51. */
static inline double round_small(double x) { return (x + ROUNDER) - ROUNDER; }

static inline int64_t round_small_to_int(double x) {
    return (int64_t)(bits_of(x + ROUNDER) - bits_of(ROUNDER));
}

/* e^x, with x clipped to [-708, 708] so that the result is finite and normal. */
static inline double portable_exp(double x) {
    x = x < -708.0 ? -708.0 : x;
    x = x > 708.0 ? 708.0 : x;
    double shifted = x * 1.4426950408889634 + ROUNDER, k = shifted - ROUNDER;
    double r = (x - k * LN2_HIGH) - k * LN2_LOW;
    /* Taylor's series to r^12, grouped so that its terms do not wait for one another. */
    double r2 = r * r, r4 = r2 * r2;
    double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
    double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
    double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600);
    double series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    return series * from_bits((bits_of(shifted) + 1023) << 52);
}

/* ln x for a positive, normal x. */
static inline double portable_log(double x) {
    /* x = 2^k * m with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)). */
    uint64_t biased = (bits_of(x) + (bits_of(1.0) - bits_of(0.7071067811865476))) >> 52;
    double m = from_bits(bits_of(x) - ((biased - 1023) << 52));
    double k = from_bits(bits_of(ROUNDER) + biased) - (ROUNDER + 1023.0);
    double s = (m - 1.0) / (m + 1.0), s2 = s * s, s4 = s2 * s2, s8 = s4 * s4;
    double low = (2.0 / 3 + s2 * (2.0 / 5)) + s4 * (2.0 / 7 + s2 * (2.0 / 9));
    double high = (2.0 / 11 + s2 * (2.0 / 13)) + s4 * (2.0 / 15 + s2 * (2.0 / 17));
    double tail = s * s2 * (low + s8 * (high + s8 * (2.0 / 19)));
    return k * LN2_HIGH + (2.0 * s + (tail + k * LN2_LOW));
}

#endif
