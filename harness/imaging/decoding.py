"""Decodes an image of any format and bit depth to upright 8-bit grayscale."""

import io
import re
import warnings
from pathlib import Path
from typing import Any, Iterable, Optional, Tuple, Union

import numpy as np
from PIL import ExifTags, Image, ImageOps

from harness.errors import UserError
from harness.logs import logger

MAX_PIXELS = 160_000_000
MAX_BYTES = 2 * 10**9
MAX_WORKING_SIZE = 1400  # pixels; small handwriting on a full page is still 20 pixels high
# Pillow recognizes these, but they are documents, videos or data.
NON_IMAGE_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# Images that Pillow may have no decoder for. They get an error, instead of being skipped.
PLUGIN_SUFFIXES = {".avif", ".dng", ".heic", ".heif", ".hif", ".jxl"}
HEIC_MAGIC = re.compile(rb"....ftyp(he[iv][cxms]|m[is]f1)", re.DOTALL)  # an iPhone's photos
MIN_COLOR_SPREAD = 32  # levels between a pixel's channels; JPEG noise on gray stays below this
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
    suffix = path.suffix.lower()
    image_format = Image.registered_extensions().get(suffix)
    if image_format in Image.OPEN.keys() - NON_IMAGE_FORMATS or suffix in PLUGIN_SUFFIXES:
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
    return decode_image(read_bytes(path), path)[0]


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**9} GB; shrink it")
        return path.read_bytes()
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist; check the path") from error


def decode_image(content: bytes, name: object) -> Tuple[np.ndarray, float]:
    """Like `read_grayscale` for a file's `content`. Also returns the downscaling factor."""
    too_large = UserError(
        f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it"
    )
    check_content(content, name)
    try:
        if HEIC_MAGIC.match(content):
            import pi_heif  # only a HEIC photo needs it

            pi_heif.register_heif_opener()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about sizes within our limit, and odd metadata
            with Image.open(io.BytesIO(content)) as image:
                if image.format in NON_IMAGE_FORMATS:
                    raise Image.UnidentifiedImageError
                if image.width * image.height > MAX_PIXELS:
                    raise too_large
                if image.format in ("GIF", "TIFF") and getattr(image, "is_animated", False):
                    logger.warning(f"{name}: skipping every frame or page but the first")
                size = max(image.size)
                # A JPEG can decode at a lower resolution.
                image.draft("L", (MAX_WORKING_SIZE, MAX_WORKING_SIZE))
                gray = _orient_as_grayscale(image)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except ImportError as error:
        raise UserError(
            f"{name} is a HEIC photo, which needs a decoder; run `pip install pi-heif`, "
            "or export it as JPEG"
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise UserError(
            f"{name} cannot be read as an image ({cause}); save it again as PNG or JPEG"
        ) from error
    return _downscale_image(gray, size)


def check_content(content: bytes, name: object) -> None:
    """Rejects a file whose `content`, or its start, is a failed download or a document."""
    for pattern, description in WRONG_CONTENT.items():
        if re.match(pattern, content):
            raise UserError(f"{name} is {description}")


def warn_if_color(source: Path, images: Iterable[Image.Image]) -> None:
    """Checks the pixels of `images`, since gray is often stored as RGB. Shrinks them in place."""
    for image in images:
        image.thumbnail((256, 256), Image.Resampling.NEAREST)
        if np.ptp(np.asarray(image.convert("RGBA"))[..., :3], axis=2).max() > MIN_COLOR_SPREAD:
            logger.warning(f"{source} has color images, which are converted to grayscale")
            return


def convert_to_grayscale(image: Union[Image.Image, np.ndarray]) -> Tuple[np.ndarray, float]:
    """Like `decode_image`, for a Pillow image or a uint8 array."""
    if not isinstance(image, Image.Image):
        pixels = np.asarray(image)
        has_image_shape = pixels.size and pixels.ndim > 1 and pixels.shape[2:] in [(), (3,), (4,)]
        if pixels.dtype != np.uint8 or not has_image_shape:
            raise UserError(
                f"the array is {pixels.dtype} {list(pixels.shape)}; "
                "expected uint8 [height, width], or RGB"
            )
        image = Image.fromarray(pixels)
    return _downscale_image(_orient_as_grayscale(image), max(image.size))


def infer_value_range(low: float, high: float) -> Optional[Tuple[float, float]]:
    """The values of black and white for pixels from `low` to `high`, whatever their dtype."""
    if -1.001 <= low < -0.9 and high <= 1.001:
        return -1, 1
    whites = [white for white in (1, 255, 4095, 65535) if high <= white + 0.001]
    return (0, whites[0]) if whites and low >= -0.001 else None


def _downscale_image(gray: Image.Image, original_size: int) -> Tuple[np.ndarray, float]:
    gray.thumbnail((MAX_WORKING_SIZE, MAX_WORKING_SIZE), Image.Resampling.BOX)
    return np.asarray(gray), original_size / max(gray.size)


def _orient_as_grayscale(image: Image.Image) -> Image.Image:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    gray = _flatten_to_grayscale(image)
    # Keep only that tag: some phones write invalid values for others, which Pillow rejects.
    gray.info.clear()
    if image.format != "TIFF":  # Pillow orients a TIFF on loading, but version 9 keeps the tag
        gray.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(gray)


def _flatten_to_grayscale(image: Any) -> Image.Image:
    image.load()
    if image.mode[0] in "IF":  # more than 8 bits, which `convert` would clip
        return _rescale_to_uint8(np.asarray(image, np.float32))
    if "transparency" in image.info:
        image = image.convert("RGBA")
    gray = image.convert("L")
    if "A" not in image.getbands():
        return gray.point(lambda value: 255 * value) if gray.getextrema() == (0, 1) else gray
    alpha = image.getchannel("A")
    counts = gray.histogram(alpha.point(lambda value: 255 * (value > 127)))
    # The background is white, unless the opaque pixels are all light.
    is_foreground_light = sum(counts[:128]) < 0.005 * sum(counts)
    return Image.composite(
        gray, Image.new("L", image.size, 0 if is_foreground_light else 255), alpha
    )


def _rescale_to_uint8(pixels: np.ndarray) -> Image.Image:
    low = float(pixels.min())
    high = float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("some pixels are NaN or infinite")
    value_range = infer_value_range(low, high)
    # Stretch an image that would be nearly black in its range.
    black, white = value_range if value_range and high > value_range[1] / 32 else (low, high)
    return Image.fromarray(np.uint8(np.rint((pixels - black) * (255 / ((white - black) or 1)))))
