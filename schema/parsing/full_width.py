"""The rule for the full-width digits of East Asian text: `１２．５` is `12.5`."""

import re

from rowmill.schema import compute as pc
from rowmill.schema.parsing.cells import Cells

_DIGIT = "[０-９]"
_NARROW = dict(zip("０１２３４５６７８９．，－＋％／：\u3000", "0123456789.,-+%/: ", strict=True))
NARROWING = str.maketrans(_NARROW)
_FIRST_BYTE = 0xEF


def narrow_text(text: str) -> str:
    return text.translate(NARROWING) if not text.isascii() and re.search(_DIGIT, text) else text


def narrow_cells(cells: Cells) -> Cells | None:
    """The cells with plain digits and marks, or None if they have no full-width digit."""
    if _FIRST_BYTE not in cells.data[cells.offsets[0] : cells.offsets[-1]]:
        return None
    texts, has_digit = cells.texts, pc.match_substring_regex(cells.texts, _DIGIT)
    if not pc.any(has_digit).as_py():
        return None
    for wide, narrow in _NARROW.items():
        texts = pc.replace_substring(texts, wide, narrow)
    return Cells(pc.if_else(has_digit, texts, cells.texts))
