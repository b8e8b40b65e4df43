cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from rowmill.schema.parsing.words cimport ONES, copy_32, count_ones, put_word, trailing_zeros, word_at, word_in

cpdef enum:
    QUOTE, ESCAPE, SPACING, QUOTES_ALL, MARK_SIZE, MARK

cpdef enum:
    NO_SPACES, SPACES_AFTER, PADDED, ALIGNED

cpdef enum:
    BROKEN = 1
    BLANK = 2
    ALL_NULLS = 4
    LIKE_HEADER = 8

cdef enum:
    TAB = 9
    LF = 10
    CR = 13
    SPACE = 32
    APOSTROPHE = 39
    EQUALS = 61
    CAPITAL_N = 78
    BACKSLASH = 92
    TILE = 256

cdef uint64_t GATHER

@cython.locals(
    first=uint8_t, second=uint8_t, byte=uint8_t, seen=uint8_t, count=Py_ssize_t, word=Py_ssize_t, place=Py_ssize_t,
    bits=uint64_t,
)
cpdef tuple mark_edges(const uint8_t[::1] data, const int32_t[::1] marks, uint64_t[::1] edges)

@cython.locals(faults=uint8_t, at=Py_ssize_t)
cpdef bint is_utf8(const uint8_t[::1] data, Py_ssize_t size)

@cython.locals(is_due=uint8_t, is_never_used=uint8_t, is_overlong=uint8_t, is_no_character=uint8_t)
cdef inline uint8_t _is_misplaced(uint8_t third, uint8_t second, uint8_t last, uint8_t byte) noexcept nogil

cdef inline uint64_t _bytes_equal(uint64_t word, uint8_t byte) noexcept nogil
cdef inline bint _is_space(uint8_t byte, const int32_t[::1] marks) noexcept nogil
cdef inline Py_ssize_t _past_spaces(const uint8_t[::1] data, Py_ssize_t at, const int32_t[::1] marks) noexcept nogil

@cython.locals(following=int)
cdef inline bint _is_escape(const uint8_t[::1] data, Py_ssize_t at, const int32_t[::1] marks) noexcept nogil

@cython.locals(word=uint64_t, found=uint64_t)
cdef inline Py_ssize_t _find_either(
    const uint8_t[::1] data, Py_ssize_t at, Py_ssize_t end, uint8_t one, uint8_t other
) noexcept nogil

@cython.locals(quote=uint8_t)
cdef inline Py_ssize_t _closing_quote(
    const uint8_t[::1] data, Py_ssize_t at, Py_ssize_t size, const int32_t[::1] marks
) noexcept nogil

@cython.locals(byte=uint8_t, after=Py_ssize_t, place=Py_ssize_t)
cdef inline Py_ssize_t _stop(const uint8_t[::1] data, Py_ssize_t at, const int32_t[::1] marks) noexcept nogil

@cython.locals(end=Py_ssize_t)
cdef inline Py_ssize_t _bare_end(const uint8_t[::1] data, Py_ssize_t at, const int32_t[::1] marks) noexcept nogil

@cython.locals(quote=int, state=int)
cdef inline int _blankness(
    const uint8_t[::1] data, Py_ssize_t at, Py_ssize_t end, const int32_t[::1] marks
) noexcept nogil

@cython.locals(word=Py_ssize_t, cells=Py_ssize_t, after=Py_ssize_t, at=Py_ssize_t, spans_lines=bint, bits=uint64_t)
cdef inline bint _swallows_rows(
    const uint8_t[::1] data, const uint64_t[::1] edges, Py_ssize_t start, Py_ssize_t end, const int32_t[::1] marks,
    Py_ssize_t width,
) noexcept nogil

@cython.locals(
    quote=int, step=Py_ssize_t, spacing=int, is_plain=bint, count=Py_ssize_t, used=Py_ssize_t, odd=Py_ssize_t,
    at=Py_ssize_t, word=Py_ssize_t, swallowing=Py_ssize_t, open_at=Py_ssize_t, any_hides=bint, has_empty_text=bint,
    bits=uint64_t, start=Py_ssize_t, first=Py_ssize_t, state=int, hides=bint, end=Py_ssize_t, close=Py_ssize_t,
    edge=Py_ssize_t, has_doubled=bint, has_quotes=bint,
)
cpdef tuple split(
    const uint8_t[::1] data, Py_ssize_t size, const int32_t[::1] marks, const uint64_t[::1] edges, Py_ssize_t width,
    const uint8_t[::1] label, Py_ssize_t label_place, int32_t[::1] bounds, int32_t[::1] firsts, uint8_t[::1] states,
)

@cython.locals(place=Py_ssize_t)
cdef inline int _likeness(
    const uint8_t[::1] data, Py_ssize_t at, const int32_t[::1] marks, const uint8_t[::1] label
) noexcept nogil

@cython.locals(row=Py_ssize_t, first=Py_ssize_t, place=Py_ssize_t)
cpdef void measure_columns(
    const int32_t[::1] bounds, const int32_t[::1] firsts, const uint8_t[::1] states, const int32_t[::1] rows,
    int32_t step, int32_t[::1] sizes,
)

cdef inline Py_ssize_t _width(const int32_t[::1] firsts, const uint8_t[::1] states, Py_ssize_t record) noexcept nogil

@cython.locals(quote=uint8_t, escape=uint8_t, word=uint64_t, found=uint64_t, run=Py_ssize_t)
cdef inline Py_ssize_t _unescape(
    const uint8_t[::1] data, Py_ssize_t at, Py_ssize_t end, const int32_t[::1] marks, bint is_quoted,
    uint8_t[::1] out, Py_ssize_t to,
) noexcept nogil

@cython.locals(
    quote=int, step=Py_ssize_t, spacing=int, escapes=bint, byte=int, tile=Py_ssize_t, top=Py_ssize_t,
    height=Py_ssize_t, row=Py_ssize_t, column=Py_ssize_t, place=Py_ssize_t, to=Py_ssize_t, at=Py_ssize_t,
    end=Py_ssize_t, begun=Py_ssize_t, simple_quote=int, is_quoted=Py_ssize_t,
)
cpdef void copy_columns(
    const uint8_t[::1] data, const int32_t[::1] marks, bint has_doubled, const int32_t[::1] bounds,
    const int32_t[::1] firsts, const uint8_t[::1] states, const int32_t[::1] rows, const int32_t[::1] places,
    const int32_t[::1] starts, int32_t[:, ::1] offsets, uint8_t[::1] out, uint8_t[::1] guarded,
    uint8_t[:, ::1] empty_texts,
)

cdef inline Py_ssize_t _copy(
    const uint8_t[::1] data, Py_ssize_t at, Py_ssize_t end, uint8_t[::1] out, Py_ssize_t to
) noexcept nogil
