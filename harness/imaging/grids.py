"""Arranges images in a grid."""

import math
from typing import Any

import numpy as np

# About what a screen holds, in images of 28 pixels.
MAX_GRID_COLUMNS = 50
MAX_GRID_ROWS = 64


def make_grid(images: Any, column_count: int) -> np.ndarray:
    """One image from `[N, height, width, ...]`, row by row. Unused cells are 0."""
    cells = _pad_to_multiple(np.asarray(images), column_count)
    _, height, width, *channels = cells.shape
    rows = cells.reshape(-1, column_count, height, width, *channels).swapaxes(1, 2)
    return rows.reshape(-1, column_count * width, *channels)


def make_class_grid(images: np.ndarray, class_count: int) -> np.ndarray:
    """A grid with one row per class, from images that cycle through the classes.

    A row that is too long for a screen wraps. If there are too many rows, they form several blocks
    side by side.
    """
    by_class = group_by_class(images, class_count)
    column_count = by_class.shape[1]
    if column_count > MAX_GRID_COLUMNS:
        column_count = min(column_count, math.ceil(math.sqrt(len(images) / 100)) * 10)
    rows = [make_grid(class_images, column_count) for class_images in by_class]
    if class_count <= MAX_GRID_ROWS:
        return make_grid(rows, 1)
    return make_grid(rows, math.ceil(class_count / math.sqrt(len(images))))


def group_by_class(images: np.ndarray, class_count: int) -> np.ndarray:
    """`[class_count, columns, ...]`, from images that cycle through the classes."""
    columns = _pad_to_multiple(images, class_count).reshape(-1, class_count, *images.shape[1:])
    return columns.swapaxes(0, 1)


def _pad_to_multiple(images: np.ndarray, multiple: int) -> np.ndarray:
    padding = np.zeros((-len(images) % multiple, *images.shape[1:]), images.dtype)
    return np.concatenate([images, padding])
