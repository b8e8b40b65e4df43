"""The values of numbers that fit in one word of eight bytes, worked out for a whole column by arithmetic.

Every step is exact in a double except the last division, so each result is the double nearest to the text.
"""

from functools import lru_cache

import numpy as np

from rowmill.schema.arrays import Bytes, Numbers

_EVEN_BYTES = np.uint64(0x00FF00FF00FF00FF)
_EVEN_PAIRS = np.uint64(0x0000FFFF0000FFFF)


@lru_cache(maxsize=4096)
def divisor_of(shape: bytes, is_negative: bool) -> float:
    """For a shape with no grouping or exponent: the place of its decimal mark, or of its end, and its sign."""
    digits_end = len(shape.rstrip(bytes(set(range(256)).difference(b"09"))))
    mark = max(shape.find(b"."), shape.find(b","))
    return 10.0 ** (8 - (digits_end if mark < 0 else mark)) * (-1 if is_negative else 1)


def short_numbers(grid: Bytes, divisors: Numbers, has_fractions: bool) -> Numbers:
    """Read each row as eight digits, with a zero for anything else, and then take the mark's zero out."""
    digits = grid - np.uint8(ord("0"))
    digits *= (digits < 10).view(np.uint8)
    number = digits.view("<u8").ravel()
    # Neighbouring digits are joined into pairs, then fours, then all eight.
    for width, lanes in ((8, _EVEN_BYTES), (16, _EVEN_PAIRS), (32, None)):
        number *= np.uint64(10 ** (width // 8) << width | 1)
        number >>= np.uint64(width)
        if lanes is not None:
            number &= lanes
    values = number.view(np.int64).astype(np.float64)
    if has_fractions:
        place = np.abs(divisors)
        whole = np.floor(values / place)
        whole *= place * 9
        values *= 10
        values -= whole
    values /= divisors
    return values
