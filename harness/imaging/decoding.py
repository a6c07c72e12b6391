"""Opens an image file of any format, and reports a failure as a UserError."""

import io
import re
import threading
import warnings
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Iterator, Tuple

import numpy as np
from PIL import Image, ImageFile

from harness.errors import UserError
from harness.imaging.conversion import MAX_WORKING_SIZE, convert_to_grayscale
from harness.logs import logger

MAX_PIXELS = 160_000_000
MAX_BYTES = 2 * 10**9
# Pillow recognizes these, but they are documents, videos or data.
NON_IMAGE_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# Images that Pillow may have no decoder for. They get an error, instead of being skipped.
PLUGIN_SUFFIXES = {".avif", ".dng", ".heic", ".heif", ".hif", ".jxl"}
HEIC_MAGIC = re.compile(rb"....ftyp(he[iv][cxms]|m[is]f1)", re.DOTALL)  # an iPhone's photos
PNG_MAGIC = b"\x89PNG"
PILLOW_SETTINGS_LOCK = threading.Lock()
# What a file may hold instead of the data that its name promises, by its first bytes.
WRONG_CONTENT = {
    rb"\Z": "empty; download or save it again",
    rb"version https://git-lfs": "a Git LFS pointer, not the data; run `git lfs pull`",
    rb"/annex/objects/": "a git-annex pointer, not the data; run `git annex get`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!|\?xml|html|head|body)": (
        "a web page or XML, not the data; download the raw file instead of its page"
    ),
    rb'\s*\{\s*"': "JSON, perhaps a server's error message, not the data; download it again",
    rb"%PDF": "a PDF, not an image; export its pages as PNG or JPEG",
    rb"\x93NUMPY": "a single .npy array; save it with np.savez(path, images=..., labels=...)",
}


def is_image_file(path: Path) -> bool:
    """Whether `path` has an image's suffix, or else an image's header."""
    if _is_image_suffix(path.suffix):
        return True
    if not path.is_file():  # reading a pipe would block
        return False
    try:
        with Image.open(str(path)) as image:
            return image.format not in NON_IMAGE_FORMATS
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def read_grayscale(path: Path) -> np.ndarray:
    """uint8 `[height, width]`, upright, and at most MAX_WORKING_SIZE along each side."""
    with open_image(read_bytes(path), path) as image:
        return decode_grayscale(image)[0]


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**9} GB; downscale it")
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist; check the path") from error


def decode_grayscale(image: Image.Image) -> Tuple[np.ndarray, float]:
    """`read_grayscale` for an image from `open_image`, and the factor of the downscaling."""
    original_size = max(image.size)
    image.draft("L", (MAX_WORKING_SIZE, MAX_WORKING_SIZE))  # a JPEG decodes at a lower resolution
    gray, _ = convert_to_grayscale(image)
    return gray, original_size / max(gray.shape)


@contextmanager
def open_image(content: bytes, name: object, strict: bool = False) -> Iterator[Image.Image]:
    """Yields the image in a file's `content`. Decoding errors in the block become UserErrors.

    `name` is for messages. `strict` rejects a PNG with a wrong checksum on its metadata.
    """
    try:
        if HEIC_MAGIC.match(content):
            import pi_heif  # only a HEIC photo needs it

            pi_heif.register_heif_opener()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about sizes within our limit, and odd metadata
            with _read_header(content, strict) as image:
                if image.format in NON_IMAGE_FORMATS:
                    raise Image.UnidentifiedImageError
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                if image.format in ("GIF", "TIFF") and getattr(image, "is_animated", False):
                    logger.warning(f"{name}: skipping every frame or page but the first")
                yield image
    except Image.DecompressionBombError as error:
        raise UserError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels; downscale it"
        ) from error
    except ImportError as error:
        raise UserError(
            f"{name} is a HEIC photo, which needs a decoder; run `pip install pi-heif`, "
            "or export it as JPEG"
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        check_content(content, name)
        cause = str(error)
        if isinstance(error, Image.UnidentifiedImageError):
            cause = "corrupt PNG header" if content.startswith(PNG_MAGIC) else "unknown format"
        raise UserError(
            f"{name} cannot be read as an image ({cause}); save it again as PNG or JPEG"
        ) from error


def check_content(content: bytes, name: object) -> None:
    """Rejects a file whose `content`, or its start, is a failed download or a document."""
    for pattern, description in WRONG_CONTENT.items():
        if re.match(pattern, content):
            raise UserError(f"{name} is {description}")


@lru_cache(maxsize=256)
def _is_image_suffix(suffix: str) -> bool:
    Image.preinit()  # registers JPEG and PNG first, so that `Image.open` tries them first
    image_format = Image.registered_extensions().get(suffix.lower())
    is_decodable = image_format in Image.OPEN.keys() - NON_IMAGE_FORMATS
    return is_decodable or suffix.lower() in PLUGIN_SUFFIXES


def _read_header(content: bytes, strict: bool) -> Image.Image:
    try:
        return Image.open(io.BytesIO(content))
    except Image.UnidentifiedImageError:
        if strict or not content.startswith(PNG_MAGIC):
            raise
    # This setting skips the checksums of a PNG's ancillary chunks, as viewers do. It is restored
    # before the pixels are decoded, so a truncated file is still an error.
    with PILLOW_SETTINGS_LOCK:
        previous_setting = ImageFile.LOAD_TRUNCATED_IMAGES
        ImageFile.LOAD_TRUNCATED_IMAGES = True
        try:
            return Image.open(io.BytesIO(content))
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = previous_setting
