"""Morphological operations and shape measurements, for masks and grayscale images."""

from typing import Tuple

import numpy as np
from scipy import ndimage

MAX_TINY_IMAGE_SIZE = 32  # pixels; an image this small contains nothing but strokes


def label_components(mask: np.ndarray) -> Tuple[np.ndarray, int]:
    """An array of 8-connected component ids, from 1, and their count."""
    return ndimage.label(mask, np.ones((3, 3), bool))


def find_bounding_slices(mask: np.ndarray) -> Tuple[slice, ...]:
    return ndimage.find_objects(mask.astype(np.uint8))[0]


def measure_extent(mask: np.ndarray) -> int:
    """The longer side of the bounding box of `mask`, in pixels."""
    return max(mask[find_bounding_slices(mask)].shape)


def measure_stroke_width(mask: np.ndarray) -> float:
    """Twice the area over the perimeter. Counting pixel edges overestimates a curve by 4/π."""
    steps = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    steps += np.count_nonzero(get_border_pixels(mask))
    return float(2 * np.count_nonzero(mask) / (max(int(steps), 1) * np.pi / 4))


def get_border_pixels(images: np.ndarray) -> np.ndarray:
    sides = images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]
    return np.concatenate(sides, axis=-1)


def erode_image(image: np.ndarray, width: int) -> np.ndarray:
    """The minimum over a square around each pixel. An even `width` is rounded up."""
    return ndimage.minimum_filter(image, width | 1, mode="nearest")


def find_horizontal_runs(mask: np.ndarray) -> Tuple[Tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The rows and columns of the pixels of `mask`, and the index of each one's horizontal run."""
    pixels = np.flatnonzero(mask)
    rows, columns = np.divmod(pixels, mask.shape[1])
    return (rows, columns), np.cumsum(np.diff(pixels + rows, prepend=-2) != 1) - 1
