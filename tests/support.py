"""Helpers that several test files use."""

import base64
import gzip
import io
import os
import re
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent


@contextmanager
def change_directory(directory):
    before = os.getcwd()
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir(before)


def capture_error(capsys, main, *arguments):
    """The one line with which a command rejects its arguments."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    output = capsys.readouterr()
    errors = [line for line in output.err.splitlines() if line.startswith("error: ")]
    assert (stop.value.code, output.out, len(errors)) == (2, "", 1)
    assert output.err.splitlines()[-1] == errors[0]
    return errors[0]


def capture_output(capsys, main, *arguments):
    capsys.readouterr()
    main([str(argument) for argument in arguments])
    return capsys.readouterr().out


def encode_idx(array):
    header = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def save_idx(path, array, is_gzipped=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(encode_idx(array)) if is_gzipped else encode_idx(array))
    return path


def save_npz(path, **arrays):
    np.savez(path, **arrays)
    return path


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def read_grayscale_png(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


def sample_normal(*shape, seed=0):
    return np.random.RandomState(seed).normal(size=shape).astype(np.float32)


def compute_reference_conv2d(x, w, stride):
    """A SAME convolution, one output pixel at a time."""
    size = [-(-n // stride) for n in x.shape[1:3]]
    pads = [max((m - 1) * stride + k - n, 0) for m, k, n in zip(size, w.shape, x.shape[1:3])]
    x = np.pad(x, [(0, 0), *[(pad // 2, pad - pad // 2) for pad in pads], (0, 0)])
    y = np.empty((len(x), *size, w.shape[3]))
    for i, j in np.ndindex(*size):
        patch = x[:, i * stride : i * stride + w.shape[0], j * stride : j * stride + w.shape[1]]
        y[:, i, j] = np.tensordot(patch, w, 3)
    return y


def decode_data_url(url):
    return io.BytesIO(base64.b64decode(url.partition(",")[2]))


def list_imported_modules(arguments, directory=ROOT):
    """The modules that `python -m ARGUMENTS` imports."""
    command = [sys.executable, "-X", "importtime", "-m", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    log = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert "Traceback" not in log.stderr
    modules = [line.rpartition("|")[2].strip() for line in log.stderr.splitlines()]
    assert "harness.errors" in modules
    return modules


def find_code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
