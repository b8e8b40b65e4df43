cimport cython
from libc.stdint cimport int32_t, int64_t

@cython.locals(row=Py_ssize_t, slot=int64_t, mask=int64_t)
cpdef void seek(
    int32_t[::1] table, const int64_t[::1] own_ranks, const int64_t[::1] ranks, int64_t[::1] slots,
    int32_t[::1] found, bint fills
)
