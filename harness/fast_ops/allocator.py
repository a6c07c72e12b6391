"""Process-wide settings of glibc's memory allocator."""

import ctypes
import os
import platform

# Parameters of mallopt(3), from <malloc.h>.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8


def configure_allocator() -> None:
    """Makes glibc keep freed memory, so that each step's tensors cause no new page faults.

    This affects the whole process and cannot be undone, so library code must not call it.
    It does nothing without glibc.
    """
    if platform.system() == "Linux" and "CS_GNU_LIBC_VERSION" in os.confstr_names:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 256 * 2**20)
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_ARENA_MAX, 1)
