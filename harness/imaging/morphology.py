"""Morphological operations and shape measurements, for masks and grayscale images."""

from typing import Any, Tuple

import numpy as np
from PIL import Image
from scipy import ndimage

BLACK_LEVEL = 16  # a pixel below this gray level is black
MAX_BLANK_RANGE = 8  # gray levels
STROKE_CORE_QUANTILE = 0.75  # the intensity quantile that represents the center of a stroke
MAX_TINY_IMAGE_SIZE = 32  # pixels; an image this small contains nothing but strokes
THUMBNAIL_SIZE = 128  # pixels along the longer side, enough to analyze the layout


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


def resize_image(image: np.ndarray, size: int, method: Image.Resampling) -> np.ndarray:
    """Resizes `image` to `size` pixels on its longer side, keeping its aspect ratio."""
    height, width = (max(1, round(length * size / max(image.shape))) for length in image.shape)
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


def get_quantile(values: np.ndarray, fraction: float) -> float:
    """Like `np.quantile` without interpolation, and ten times as fast on a small array."""
    rank = int(fraction * (values.size - 1) + 0.5)
    return float(np.partition(values, rank, axis=None)[rank])


def erode_image(image: np.ndarray, width: int) -> np.ndarray:
    """The minimum over a square around each pixel. An even `width` is rounded up."""
    return ndimage.minimum_filter(image, width | 1, mode="nearest")


def find_horizontal_runs(mask: np.ndarray) -> Tuple[Tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The rows and columns of the pixels of `mask`, and the index of each one's horizontal run."""
    pixels = np.flatnonzero(mask)
    rows, columns = np.divmod(pixels, mask.shape[1])
    return (rows, columns), np.cumsum(np.diff(pixels + rows, prepend=-2) != 1) - 1


def are_blank(images: np.ndarray) -> np.ndarray:
    """For each image, whether its gray levels span at most MAX_BLANK_RANGE."""
    return images.max(axis=(-2, -1)) - images.min(axis=(-2, -1)) <= MAX_BLANK_RANGE


def compute_otsu_threshold(values: np.ndarray) -> int:
    """The gray level that best splits `values` into two classes (Otsu, 1979)."""
    counts = np.bincount(values.ravel(), minlength=256)
    below = counts.cumsum()
    total = (counts * np.arange(256.0)).cumsum()
    above = below[-1] - below
    dark = total / np.maximum(below, 1)
    light = (total[-1] - total) / np.maximum(above, 1)
    return int(np.argmax((light - dark) ** 2 * below * above))


def apply_ramp(value: float, ends: Tuple[float, float]) -> float:
    """Linear from 0 at `ends[0]` to 1 at `ends[1]`, and clipped. Either end may be the larger."""
    return min(1.0, max(0.0, (value - ends[0]) / (ends[1] - ends[0])))


def measure_roughness(gray: np.ndarray, where: Any = True) -> float:
    """The mean absolute residual of a plane fitted to the pixels in the mask `where`."""
    mask = np.broadcast_to(where, gray.shape)
    terms = np.column_stack([np.argwhere(mask), np.ones(mask.sum())])
    return float(np.abs(gray[mask] - terms @ np.linalg.lstsq(terms, gray[mask], None)[0]).mean())
