"""Converts an image of any mode and bit depth to upright 8-bit grayscale or RGB."""

from typing import Any, Optional, Tuple, Union

import numpy as np
from PIL import ExifTags, Image, ImageOps

from harness.errors import UserError

ImageLike = Union[Image.Image, np.ndarray]  # an array is uint8: grayscale, RGB or RGBA

MAX_WORKING_SIZE = 1400  # pixels; small handwriting on a full page is still 20 pixels high


def convert_to_grayscale(image: ImageLike) -> Tuple[np.ndarray, float]:
    """uint8 `[height, width]` within MAX_WORKING_SIZE, and the factor of the downscaling."""
    original = to_pillow_image(image)
    gray = convert_image(original, "L")
    if not has_transparency(original) and original.mode[0] not in "IF":
        gray = stretch_binary_image(gray)
    gray.thumbnail((MAX_WORKING_SIZE, MAX_WORKING_SIZE), Image.Resampling.BOX)
    return np.asarray(gray), max(original.size) / max(gray.size)


def convert_batch_to_grayscale(images: np.ndarray) -> np.ndarray:
    """`convert_to_grayscale` for each of `images`. Without a channel axis, it returns `images`."""
    if images.ndim < 4:
        return images
    _, height, width, channels = images.shape
    if channels == 4 or max(height, width) > MAX_WORKING_SIZE:
        return np.array([convert_to_grayscale(image)[0] for image in images])
    gray = np.empty(images.shape[:3], np.uint8)
    for start in range(0, len(images), 256):  # one tall image converts much faster than many
        column = Image.fromarray(images[start : start + 256].reshape(-1, width, 3))
        gray[start : start + 256] = np.asarray(column.convert("L")).reshape(-1, height, width)
    gray[(gray.min(axis=(1, 2)) == 0) & (gray.max(axis=(1, 2)) == 1)] *= 255
    return gray


def convert_image(image: Any, mode: str, background_level: Optional[int] = None) -> Image.Image:
    """An upright copy of a Pillow `image` in `mode`, which is "L", "RGB" or "RGBA".

    Without an alpha channel in `mode`, transparent pixels get the gray level `background_level`,
    by default that of `select_background_level`.
    """
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    image.load()
    if image.mode[0] in "IF":  # more than 8 bits, which `convert` would clip
        converted = _rescale_to_uint8(np.asarray(image, np.float32)).convert(mode)
    elif has_transparency(image) and mode != "RGBA":
        rgba = image.convert("RGBA")
        level = select_background_level(rgba) if background_level is None else background_level
        background = Image.new("L", image.size, level).convert(mode)
        converted = Image.composite(rgba.convert(mode), background, rgba.getchannel("A"))
    else:
        converted = image.convert(mode)
    # Keep only that tag: some phones write invalid values for others, which Pillow rejects.
    converted.info.clear()
    # Pillow orients a TIFF on loading, but version 9 keeps the tag.
    if orientation == 1 or image.format == "TIFF":
        return converted
    converted.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(converted)


def to_pillow_image(image: ImageLike) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    pixels = np.asarray(image)
    has_image_shape = pixels.size and pixels.ndim > 1 and pixels.shape[2:] in [(), (3,), (4,)]
    if pixels.dtype != np.uint8 or not has_image_shape:
        raise UserError(
            f"the array is {pixels.dtype} {list(pixels.shape)}; "
            "expected uint8 [height, width], or RGB"
        )
    return Image.fromarray(pixels)


def has_transparency(image: Image.Image) -> bool:
    return image.mode.endswith("A") or "transparency" in image.info


def select_background_level(rgba: Image.Image) -> int:
    """White, or black if the opaque pixels are all light."""
    is_opaque = rgba.getchannel("A").point(lambda value: 255 * (value > 127))
    counts = rgba.convert("L").histogram(is_opaque)
    return 0 if sum(counts[:128]) < 0.005 * sum(counts) else 255


def stretch_binary_image(image: Image.Image) -> Image.Image:
    """Maps a grayscale image whose values are 0 and 1 to black and white."""
    is_binary = image.mode == "L" and image.getextrema() == (0, 1)
    return image.point(lambda value: 255 * value) if is_binary else image


def infer_value_range(low: float, high: float) -> Optional[Tuple[float, float]]:
    """The values of black and white for pixels from `low` to `high`, whatever their dtype."""
    if -1.001 <= low < -0.9 and high <= 1.001:
        return -1, 1
    whites = [white for white in (1, 255, 4095, 65535) if high <= white + 0.001]
    return (0, whites[0]) if whites and low >= -0.001 else None


def _rescale_to_uint8(pixels: np.ndarray) -> Image.Image:
    low = float(pixels.min())
    high = float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("some pixels are NaN or infinite")
    value_range = infer_value_range(low, high)
    # Stretch an image that would be nearly black in its range.
    black, white = value_range if value_range and high > value_range[1] / 32 else (low, high)
    return Image.fromarray(np.uint8(np.rint((pixels - black) * (255 / ((white - black) or 1)))))
