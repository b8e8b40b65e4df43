cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from rowmill.readers.json.paths cimport Paths
from rowmill.readers.json.tokenizer cimport put_utf8

@cython.final
cdef class XmlTokenizer(Paths):
    cdef Py_ssize_t depth_limit, depth
    cdef int64_t spacing, base, last_opened
    cdef readonly int64_t too_deep
    cdef int32_t[::1] open_paths, spaces
    cdef int64_t[::1] open_starts, content_starts, owners, last_cuts
    cdef uint8_t[::1] has_text
    cdef readonly uint8_t[::1] repeats
    cdef readonly int64_t[::1] totals, sizes, lasts

    @cython.locals(at=Py_ssize_t, end=Py_ssize_t)
    cpdef Py_ssize_t read(self, data, int64_t base, Py_ssize_t most_values)
    @cython.locals(at=Py_ssize_t, to=Py_ssize_t, path=Py_ssize_t)
    cdef void _open(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil
    @cython.locals(bit=int32_t)
    cdef void _preserve(self, int32_t holds) noexcept nogil
    @cython.locals(start=Py_ssize_t, at=Py_ssize_t)
    cdef bint _name_starts(self, Py_ssize_t end, const char* word, Py_ssize_t size) noexcept nogil
    @cython.locals(start=Py_ssize_t, to=Py_ssize_t, path=Py_ssize_t, size=Py_ssize_t, is_declaration=bint, place=Py_ssize_t)
    cdef Py_ssize_t _attribute(self, Py_ssize_t at, Py_ssize_t end, Py_ssize_t element) noexcept nogil
    @cython.locals(depth=Py_ssize_t, path=Py_ssize_t, text=Py_ssize_t, start=Py_ssize_t, is_kept=bint, is_spaces=bint)
    cdef void _close(self, Py_ssize_t content_end, Py_ssize_t end) noexcept nogil
    @cython.locals(at=Py_ssize_t, has_break=bint)
    cdef Py_ssize_t _past_indent(self, Py_ssize_t start, Py_ssize_t step) noexcept nogil

cpdef int32_t level_bit(Py_ssize_t depth) noexcept nogil
@cython.locals(mark=uint8_t, start=Py_ssize_t, is_end=bint, quote=uint8_t)
cdef Py_ssize_t after_markup(const uint8_t[::1] data, Py_ssize_t at) noexcept nogil
@cython.locals(first=uint8_t, second=uint8_t, code=int, radix=int, at=Py_ssize_t)
cdef Py_ssize_t put_reference(const uint8_t[::1] data, Py_ssize_t start, Py_ssize_t end, uint8_t[::1] out, Py_ssize_t to) noexcept nogil
@cython.locals(to=Py_ssize_t, value=Py_ssize_t, at=Py_ssize_t, end=Py_ssize_t, literal_end=Py_ssize_t, is_attribute=bint, byte=uint8_t, start=Py_ssize_t)
cpdef copy_decoded(const uint8_t[::1] data, const int32_t[::1] starts, const int32_t[::1] ends, uint8_t[::1] out, int32_t[::1] offsets)
