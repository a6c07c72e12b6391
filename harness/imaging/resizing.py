"""Resizes images, and converts between an image and its thumbnail."""

from typing import Tuple

import numpy as np
from PIL import Image

THUMBNAIL_SIZE = 128  # pixels along the longer side, enough to analyze the layout


def resize_image(image: np.ndarray, size: int, method: Image.Resampling) -> np.ndarray:
    """Resizes `image` to `size` pixels on its longer side, keeping its aspect ratio."""
    shape = image.shape[:2]
    height, width = (max(1, round(length * size / max(shape))) for length in shape)
    return np.asarray(Image.fromarray(image).resize((width, height), method))


def make_thumbnail(image: np.ndarray) -> np.ndarray:
    """Subsamples without averaging, so that a thin stroke keeps its intensity."""
    step = get_thumbnail_stride(image.shape)
    return image[::step, ::step]


def get_thumbnail_stride(shape: Tuple[int, ...]) -> int:
    return -(-max(shape) // THUMBNAIL_SIZE)


def upsample_thumbnail(thumbnail: np.ndarray, shape: Tuple[int, ...]) -> np.ndarray:
    """Upsamples a thumbnail to `shape`, that of its source image."""
    step = get_thumbnail_stride(shape)
    return thumbnail.repeat(step, 1).repeat(step, 0)[: shape[0], : shape[1]]
