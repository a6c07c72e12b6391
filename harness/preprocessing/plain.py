"""Preprocesses plain images, such as photos: converts, crops and resizes them."""

import numpy as np
from PIL import Image

from harness.imaging.conversion import convert_image, stretch_binary_image
from harness.imaging.intensity import BRIGHT_LEVEL, get_quantile, rescale_intensity
from harness.imaging.morphology import get_border_pixels
from harness.preprocessing.config import PreprocessingConfig

REDUCING_GAP = 3  # Pillow's faster two-step downscaling, which looks the same from this value on


def preprocess_plain_image(image: Image.Image, config: PreprocessingConfig) -> np.ndarray:
    """uint8 of `config.array_shape`, from a Pillow image of any mode and size."""
    image = convert_image(image, config.pillow_mode, config.background_level)
    if config.white_level != 255:
        image = Image.fromarray(rescale_intensity(np.asarray(image), config.white_level))
    elif not config.decodes_to_grayscale:
        image = stretch_binary_image(image)
    pixels = np.asarray(_resize_to_square(image, config))
    return _invert_light_background(pixels) if config.dark_background else pixels


def _resize_to_square(image: Image.Image, config: PreprocessingConfig) -> Image.Image:
    size = (config.image_size, config.image_size)
    if image.size == size:
        return image
    if not config.center_crop:
        return image.resize(size, Image.Resampling.LANCZOS)
    side = min(image.size)
    left = (image.width - side) // 2
    top = (image.height - side) // 2
    square = image.crop((left, top, left + side, top + side))
    return square.resize(size, Image.Resampling.LANCZOS, reducing_gap=REDUCING_GAP)


def _invert_light_background(gray: np.ndarray) -> np.ndarray:
    background_level = get_quantile(get_border_pixels(gray), 0.5)
    corners = gray[[0, 0, -1, -1], [0, -1, 0, -1]]
    if min(background_level, corners.min()) <= BRIGHT_LEVEL:
        return gray
    return np.rint(255 * (1 - gray / background_level).clip(0)).astype(np.uint8)
