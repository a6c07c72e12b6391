import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from harness.errors import UserError
from harness.imaging.decoding import read_grayscale
from tests import degradation
from tests.support import ROOT, save_image

DEPTHS = {
    "float.tif": lambda x: np.float32(x / 255),
    "float-bytes.tif": np.float32,
    "minus-one.tif": lambda x: np.float32(x / 127.5 - 1),
    "standardised.tif": lambda x: np.float32((x - 33.0) / 78),
    "bytes-in-32.tif": np.int32,
    "bytes-in-16.png": np.uint16,
    "twelve-bits.png": lambda x: np.uint16(x * (4095 / 255)),
    "sixteen-bits.png": lambda x: np.uint16(x) * 257,
}


@pytest.mark.parametrize("name", DEPTHS)
def test_bit_depths_read_the_same(tmp_path, mnist, name):
    digit = mnist.train.images[0]
    np.testing.assert_array_equal(
        read_grayscale(save_image(tmp_path / name, DEPTHS[name](digit))), digit
    )


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_tiff_orientation_is_applied_once(tmp_path, mnist, compression):
    upright = mnist.train.images[0, :, 4:]
    lying = Image.fromarray(np.rot90(upright))
    lying.save(tmp_path / "a.tif", tiffinfo={274: 6}, compression=compression)
    np.testing.assert_array_equal(read_grayscale(tmp_path / "a.tif"), upright)


def test_heic_is_decoded(mnist):
    """The file is MNIST's first test image, enlarged and dark on white."""
    photo = Image.fromarray(read_grayscale(ROOT / "tests/harness/imaging/seven.heic"))
    assert np.abs(255.0 - np.asarray(photo.reduce(4)) - mnist.test.images[0]).mean() < 4


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_oversized_image_is_rejected_from_its_header(tmp_path, side):
    png = bytearray(degradation.encode_image(np.zeros((2, 2))))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    with pytest.raises(UserError, match="over the limit of 160 megapixels"):
        read_grayscale(tmp_path / "huge.png")


def test_color_is_converted_to_luminance(tmp_path):
    red = save_image(tmp_path / "red.png", np.full((4, 9, 3), (255, 0, 0), np.uint8))
    assert read_grayscale(red).tolist() == [[76] * 9] * 4


@pytest.mark.parametrize("tag", range(1, 9))
def test_exif_orientation_ignores_invalid_tags(tmp_path, mnist, tag):
    def make_exif(*entries):
        body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
        return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + body + bytes(4)

    rotation, resolution_as_text = (274, 3, 1, bytes([tag])), (282, 2, 3, b"72")
    image = Image.fromarray(mnist.train.images[0, :, 4:])
    image.save(tmp_path / "clean.jpg", exif=make_exif(rotation))
    image.save(tmp_path / "odd.jpg", exif=make_exif(rotation, resolution_as_text))
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "clean.jpg"))
    np.testing.assert_array_equal(read_grayscale(tmp_path / "odd.jpg"), expected)


def test_only_heic_needs_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    assert read_grayscale(ROOT / "docs/page.jpg").any()
    with pytest.raises(UserError, match="HEIC photo.*pip install pi-heif"):
        read_grayscale(ROOT / "tests/harness/imaging/seven.heic")


def test_pdf_is_identified(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "scan.pdf")
    with pytest.raises(UserError, match="is a PDF.*export its pages"):
        read_grayscale(tmp_path / "scan.pdf")


def test_truncated_heic_does_not_blame_its_package(tmp_path):
    content = (ROOT / "tests/harness/imaging/seven.heic").read_bytes()
    (tmp_path / "a.heic").write_bytes(content[:200])
    with pytest.raises(UserError, match="a.heic cannot be read as an image"):
        read_grayscale(tmp_path / "a.heic")
