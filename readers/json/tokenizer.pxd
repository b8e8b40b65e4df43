cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from rowmill.readers.json.paths cimport Paths
from rowmill.schema.parsing.words cimport trailing_zeros

cdef uint64_t ONES, TOPS, BLANKS, LINE_ENDS

@cython.final
cdef class Tokenizer(Paths):
    cdef Py_ssize_t depth_limit
    cdef readonly Py_ssize_t too_deep
    cdef uint64_t spaces
    cdef bint pairs
    cdef const int32_t[::1] trait_of
    cdef readonly int32_t[::1] longest, twins
    cdef int32_t[::1] key_starts, key_sizes, owners, first_members, followers, last_twins

    @cython.locals(line=Py_ssize_t, at=Py_ssize_t)
    cpdef read_lines(self, Py_ssize_t size)
    @cython.locals(start=Py_ssize_t, fault=Py_ssize_t, end=Py_ssize_t, at=Py_ssize_t)
    cpdef Py_ssize_t read_values(self, Py_ssize_t size, bint commas, bint pairs)
    cdef inline bint _ends_line(self, Py_ssize_t at) noexcept nogil
    cdef inline Py_ssize_t _skip(self, Py_ssize_t at) noexcept nogil
    @cython.locals(first=uint8_t, end=Py_ssize_t)
    cdef inline Py_ssize_t _value(self, Py_ssize_t start, Py_ssize_t path, Py_ssize_t depth) noexcept nogil
    @cython.locals(has_keys=bint, close=uint8_t)
    cdef Py_ssize_t _list(self, Py_ssize_t at, Py_ssize_t item, Py_ssize_t depth) noexcept nogil
    @cython.locals(at=Py_ssize_t, path=Py_ssize_t, before=Py_ssize_t, end=Py_ssize_t)
    cdef Py_ssize_t _object(self, Py_ssize_t start, Py_ssize_t parent, Py_ssize_t depth) noexcept nogil
    @cython.locals(last=Py_ssize_t, twin=Py_ssize_t)
    cdef Py_ssize_t _twin(self, Py_ssize_t first, Py_ssize_t owner) noexcept nogil
    cdef inline Py_ssize_t _after_colon(self, Py_ssize_t at) noexcept nogil
    @cython.locals(word=uint64_t, found=uint64_t)
    cdef inline Py_ssize_t _string(self, Py_ssize_t at, Py_ssize_t path) noexcept nogil
    @cython.locals(at=Py_ssize_t)
    cdef inline Py_ssize_t _number(self, Py_ssize_t start, Py_ssize_t path) noexcept nogil
    @cython.locals(at=Py_ssize_t, word=uint64_t, found=uint64_t)
    cdef inline Py_ssize_t _digits(self, Py_ssize_t start) noexcept nogil
    @cython.locals(head=uint64_t)
    cdef Py_ssize_t _word(self, Py_ssize_t at) noexcept nogil

@cython.locals(letter=uint8_t, code=int, place=Py_ssize_t)
cdef int escaped_code(const uint8_t[::1] data, Py_ssize_t at) noexcept nogil
@cython.locals(more=int, place=int)
cdef Py_ssize_t put_utf8(int code, uint8_t[::1] out, Py_ssize_t to) noexcept nogil
@cython.locals(code=int)
cdef Py_ssize_t unescape(const uint8_t[::1] data, Py_ssize_t at, Py_ssize_t end, uint8_t[::1] out, Py_ssize_t to) noexcept nogil
@cython.locals(to=Py_ssize_t, value=Py_ssize_t, at=Py_ssize_t, done=Py_ssize_t, size=Py_ssize_t)
cdef copy_words(const uint64_t[:] words, const int32_t[::1] starts, const int32_t[::1] ends, Py_ssize_t trim, uint64_t[:] out, int32_t[::1] offsets)
@cython.locals(value=Py_ssize_t)
cpdef copy_unescaped(const uint8_t[::1] data, const int32_t[::1] starts, const int32_t[::1] ends, uint8_t[::1] out, int32_t[::1] offsets)
@cython.locals(to=Py_ssize_t, in_string=bint, escaped=bint, value=Py_ssize_t, at=Py_ssize_t)
cpdef copy_compact(const uint8_t[::1] data, const int32_t[::1] starts, const int32_t[::1] ends, uint8_t[::1] out, int32_t[::1] offsets)
