import ctypes
import platform
from unittest import mock

import pytest

from harness import fast_ops


def test_enabled_does_not_call_mallopt():
    with mock.patch.object(ctypes, "CDLL") as load_library, fast_ops.enabled():
        load_library.assert_not_called()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="mallopt needs glibc")
def test_configure_allocator_raises_trim_threshold():
    with mock.patch.object(ctypes, "CDLL") as load_library:
        fast_ops.configure_allocator()
    load_library.return_value.mallopt.assert_any_call(-1, 256 * 2**20)
