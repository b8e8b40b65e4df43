# What the compiled loops need of the processor. A word is eight bytes, the first of them the lowest.
# A bare index of the last byte costs nothing, but for a build with bounds checks, which then covers the whole read.
from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    #if defined(_MSC_VER) || defined(ROWMILL_AS_MSVC)
    #include <intrin.h>
    #pragma fp_contract(off)
    static CYTHON_INLINE int rowmill_trailing_zeros(unsigned long long word) {
        unsigned long place;
        _BitScanForward64(&place, word);
        return (int)place;
    }
    static CYTHON_INLINE int rowmill_leading_zeros(unsigned long long word) {
        unsigned long place;
        _BitScanReverse64(&place, word);
        return 63 - (int)place;
    }
    /* MSVC's own count is an instruction that some x86-64 processors lack. */
    static CYTHON_INLINE int rowmill_count_ones(unsigned long long word) {
        word -= word >> 1 & 0x5555555555555555ULL;
        word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL);
        return (int)(((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56);
    }
    #else
    #define rowmill_trailing_zeros __builtin_ctzll
    #define rowmill_leading_zeros __builtin_clzll
    #define rowmill_count_ones __builtin_popcountll
    #endif
    """
    const uint64_t ONES "0x0101010101010101ULL"
    const uint64_t SCATTER "0x9E3779B97F4A7C15ULL"
    # Processors differ on the zeros of a word that is 0, so no loop may use that count.
    int trailing_zeros "rowmill_trailing_zeros"(uint64_t word) noexcept nogil
    int leading_zeros "rowmill_leading_zeros"(uint64_t word) noexcept nogil
    int count_ones "rowmill_count_ones"(uint64_t word) noexcept nogil

cdef inline uint64_t word_at(const uint8_t[::1] data, Py_ssize_t at) noexcept nogil:
    cdef uint64_t word = data[at + 7]
    memcpy(&word, &data[at], 8)
    return word

cdef inline uint64_t word_in(const uint8_t *scratch, Py_ssize_t at) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, scratch + at, 8)
    return word

cdef inline uint16_t pair_at(const uint8_t[::1] data, Py_ssize_t at) noexcept nogil:
    cdef uint16_t pair = data[at + 1]
    memcpy(&pair, &data[at], 2)
    return pair

cdef inline void put_word(uint8_t[::1] target, Py_ssize_t at, uint64_t word) noexcept nogil:
    cdef uint8_t last = target[at + 7]
    memcpy(&target[at], &word, 8)

cdef inline void copy_32(const uint8_t[::1] source, Py_ssize_t at, uint8_t[::1] target, Py_ssize_t to) noexcept nogil:
    cdef uint8_t last = source[at + 31] | target[to + 31]
    memcpy(&target[to], &source[at], 32)

cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, &value, 8)
    return word

cdef inline double as_double(uint64_t word) noexcept nogil:
    cdef double value
    memcpy(&value, &word, 8)
    return value
