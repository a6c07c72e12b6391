"""IDX, the format of MNIST: an array of bytes after a short header, optionally gzipped."""

import gzip
import struct
import zlib
from pathlib import Path
from typing import Any, List

import numpy as np

from harness.data.examples import Arrays, check_count, check_shape
from harness.errors import UserError

TYPES = {b"\0\0\x08": "u1", b"\0\0\x0c": ">i4"}


def read_arrays(path: Path) -> List[Arrays]:
    array = read_array(path)
    if array.dtype != np.uint8:  # QMNIST's labels: the class, then writer metadata
        return [(None, array[:, 0])]
    return [(None, array) if array.ndim == 1 else (array, None)]


def read_array(path: Path) -> np.ndarray:
    """Reads images or labels. Detects gzip by its magic number, since file names are unreliable."""
    with path.open("rb") as file:
        is_gzipped = file.peek(2)[:2] == b"\x1f\x8b"
        try:
            return _parse_stream(path, gzip.GzipFile(fileobj=file) if is_gzipped else file)
        except (EOFError, struct.error) as error:
            raise UserError(f"{path} is truncated; download it again") from error
        except (OSError, zlib.error) as error:
            raise UserError(f"{path} is corrupt ({error}); download it again") from error


def _parse_stream(path: Path, stream: Any) -> np.ndarray:
    magic, dimensions = struct.unpack(">3sB", stream.read(4))
    dtype = np.dtype(TYPES.get(magic))
    if magic not in TYPES or dimensions not in ((1, 2, 3, 4) if dtype == np.uint8 else (2,)):
        raise UserError(f"{path} is not an IDX file of bytes; download it again")
    shape = struct.unpack(f">{dimensions}I", stream.read(4 * dimensions))
    if dimensions == 1 or dtype != np.uint8:
        check_count(path, shape[0])
    else:
        check_shape(path, shape)

    # Memory is bounded by the file's content, not by the size in its header.
    size = int(np.prod(shape, dtype=np.int64)) * dtype.itemsize
    body = bytearray()
    for chunk in iter(lambda: stream.read(1 << 20), b""):
        body += chunk
        if len(body) > size:
            raise UserError(f"{path} holds more than its header declares; download it again")
    if len(body) < size:
        raise UserError(
            f"{path} is truncated: its header declares {size:,} bytes and it holds "
            f"{len(body):,}; download it again"
        )
    return np.frombuffer(body, dtype).reshape(shape)
