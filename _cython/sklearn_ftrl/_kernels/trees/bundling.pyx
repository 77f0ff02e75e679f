"""Numbering the combinations of bins that occur in two columns."""

import numpy as np

from libc.stdint cimport int16_t, uint8_t


def join_columns(
    const uint8_t[::1] codes, Py_ssize_t n_codes, const uint8_t[::1] bins, Py_ssize_t n_bins,
    Py_ssize_t most,
):
    """Return each row's joint code, and each joint code's (code, bin); None if over `most`."""
    most = min(most, 256)
    arrays = np.empty(codes.shape[0], dtype=np.uint8), np.empty((most, 2), dtype=np.intp)
    cdef uint8_t[::1] joint_out = arrays[0]
    cdef Py_ssize_t[:, ::1] pairs_out = arrays[1]
    cdef int16_t[:, ::1] joint_of = np.full((n_codes, n_bins), -1, dtype=np.int16)
    cdef Py_ssize_t row, n_joint = 0
    cdef int16_t* joint
    with nogil:
        for row in range(codes.shape[0]):
            joint = &joint_of[codes[row], bins[row]]
            if joint[0] < 0:
                n_joint += 1
                if n_joint > most:
                    break
                joint[0] = <int16_t>(n_joint - 1)
                pairs_out[n_joint - 1, 0], pairs_out[n_joint - 1, 1] = codes[row], bins[row]
            joint_out[row] = <uint8_t>joint[0]
    return None if n_joint > most else (arrays[0], arrays[1][:n_joint])
