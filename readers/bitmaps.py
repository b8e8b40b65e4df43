"""A fact about each byte of a block as one bit, so that 64 bytes are judged in one operation."""

from collections.abc import Callable

import numpy as np

from rowmill.schema.arrays import Bytes, Mask, Numbers

PIECE = 2**19
"""Bytes that are looked at together, so that the masks stay in the processor's cache."""
Bits = Numbers
_ONE, _LAST = np.uint64(1), np.uint64(63)


def packed(mask: Mask) -> Bits:
    return where(mask.view(np.uint8), lambda piece: piece.view(np.bool_))


def where(data: Bytes, test: Callable[[Bytes], Mask]) -> Bits:
    """The bytes that pass a test. There is at least one unset bit after the last byte's."""
    bits = np.zeros(len(data) // 64 + 1, "<u8")
    for start in range(0, len(data), PIECE):
        piece = np.packbits(test(data[start : start + PIECE]), bitorder="little")
        bits.view(np.uint8)[start // 8 : start // 8 + len(piece)] = piece
    return bits


def unpacked(bits: Bits, size: int, start: int = 0) -> Mask:
    """`start` is a multiple of eight."""
    return np.unpackbits(bits.view(np.uint8)[start // 8 :], count=size, bitorder="little").view(np.bool_)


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
