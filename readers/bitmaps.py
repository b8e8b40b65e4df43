"""A fact about each byte of a block as one bit, so that 64 bytes are judged in one operation."""

import numpy as np

from rowmill.schema.arrays import Mask, Numbers

Bits = Numbers
_ONE, _LAST = np.uint64(1), np.uint64(63)


def packed(mask: Mask) -> Bits:
    """There is at least one unset bit after the last byte's."""
    bits = np.zeros(len(mask) // 64 + 1, "<u8")
    bits.view(np.uint8)[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
    return bits


def unpacked(bits: Bits, size: int) -> Mask:
    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little").view(np.bool_)


def positions(bits: Bits) -> Numbers:
    (words,) = bits.nonzero()
    (found,) = unpacked(bits[words], 64 * len(words)).nonzero()
    places: Numbers = words.take(found >> 6) << 6 | found & 63
    return places


def odd_so_far(bits: Bits) -> Bits:
    """Set from each odd set bit up to just before the next: what lies inside pairs of quotes."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << np.uint64(shift)
    odd[1:] ^= -np.bitwise_xor.accumulate(odd >> _LAST)[:-1]
    return odd


def following(bits: Bits) -> Bits:
    """The bytes that come just after a set one."""
    moved = bits << _ONE
    moved[1:] |= bits[:-1] >> _LAST
    return moved


def count_before(bits: Bits, places: Numbers) -> Numbers:
    """How many bits are set before each of these positions."""
    words = places >> 6
    through_word = np.cumsum(np.bitwise_count(bits), dtype=np.int64).take(words)
    counts: Numbers = through_word - np.bitwise_count(bits.take(words) >> (places & 63).astype(np.uint64))
    return counts
