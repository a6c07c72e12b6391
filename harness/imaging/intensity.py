"""Thresholds and statistics of gray levels."""

from typing import Any, Tuple

import numpy as np

BLACK_LEVEL = 16  # a pixel below this gray level is black
BRIGHT_LEVEL = 128
MAX_DIM_LEVEL = 64  # data with no brighter pixel has a range of its own, such as 0 to 16
MAX_BLANK_RANGE = 8  # gray levels
STROKE_CORE_QUANTILE = 0.75  # the intensity quantile that represents the center of a stroke


def get_quantile(values: np.ndarray, fraction: float) -> float:
    """Like `np.quantile` without interpolation, and ten times as fast on a small array."""
    rank = int(fraction * (values.size - 1) + 0.5)
    return float(np.partition(values, rank, axis=None)[rank])


def are_blank(images: np.ndarray) -> np.ndarray:
    """For each grayscale image, whether its gray levels span at most MAX_BLANK_RANGE."""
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


def rescale_intensity(pixels: np.ndarray, white_level: int) -> np.ndarray:
    """Maps `white_level` to 255, unless the uint8 `pixels` are too bright to have that range."""
    if white_level == 255 or pixels.max() > MAX_DIM_LEVEL:
        return pixels
    return np.rint(pixels * np.float32(255 / white_level)).clip(0, 255).astype(np.uint8)
