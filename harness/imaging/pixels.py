"""The shapes and the value ranges of images.

A tensor is `[N, height, width, channels]`. A uint8 pixel array is like Pillow's, so a grayscale one
has no channel axis.
"""

from typing import Any, Sequence, Tuple

import numpy as np


def get_array_shape(image_shape: Sequence[int]) -> Tuple[int, ...]:
    """The shape of one image's pixel array, from its height, width and channels."""
    return tuple(image_shape[:2] if image_shape[2] == 1 else image_shape)


def convert_range(images: Any, source: Sequence[int], target: Sequence[int]) -> Any:
    """Maps an array or a tensor linearly. Each range is the values of black and white."""
    if tuple(source) == tuple(target):
        return images
    return (images - source[0]) / (source[1] - source[0]) * (target[1] - target[0]) + target[0]


def flatten_examples(batch: np.ndarray) -> np.ndarray:
    """`[N, ...]` to `[N, features]`. Unlike `reshape(N, -1)`, it accepts N = 0."""
    return batch.reshape(len(batch), int(np.prod(batch.shape[1:])))
