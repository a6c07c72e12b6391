"""Data augmentation: random affine transforms of the training images."""

from __future__ import annotations

import numpy as np

from harness.tensorflow import tf

# Standard deviations at strength 1.
SCALE_STDDEV = 0.07
SHEAR_STDDEV = 0.1
TRANSLATION_STDDEV = 0.8  # pixels


def apply_random_affine(
    images: tf.Tensor, strength: tf.Tensor, seed: tf.Tensor, reflect_borders: bool = False
) -> tf.Tensor:
    """Applies an independent random affine transform to each of `[N, size, size, channels]`.

    Beyond its border an image is black or, with `reflect_borders`, its own mirror image.
    """
    count, size, _, _ = images.shape.as_list()
    y, x = np.indices((size, size), np.float32).reshape(2, -1)
    center = (size - 1) / 2
    noise = strength * tf.random.stateless_normal([2, count, 3], seed)

    def transform_axis(along: np.ndarray, across: np.ndarray, parameters: tf.Tensor) -> tf.Tensor:
        basis = [
            SCALE_STDDEV * (along - center),
            SHEAR_STDDEV * (across - center),
            np.full(size * size, TRANSLATION_STDDEV),
        ]
        positions = along + tf.matmul(parameters, np.array(basis, np.float32))
        return size - 1 - abs(size - 1 - abs(positions)) if reflect_borders else positions

    pixels = _sample_bilinear(
        images, transform_axis(y, x, noise[0]), transform_axis(x, y, noise[1])
    )
    return tf.reshape(pixels, images.shape)


def _sample_bilinear(images: tf.Tensor, y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """Bilinear interpolation at `[N, points]` positions, with 0 outside the image."""
    count, size, _, channels = images.shape.as_list()
    padded_size = size + 3
    pixels = tf.reshape(tf.pad(images, [[0, 0], [1, 2], [1, 2], [0, 0]]), [-1, channels])
    y, x = (tf.clip_by_value(position + 1, 0.0, size + 1.0) for position in (y, x))
    top = tf.floor(y)
    left = tf.floor(x)
    corner = tf.cast(top * padded_size + left, tf.int32) + padded_size**2 * tf.range(count)[:, None]

    def interpolate_row(start: tf.Tensor) -> tf.Tensor:
        first = tf.gather(pixels, start)
        return first + (x - left)[..., None] * (tf.gather(pixels, start + 1) - first)

    upper = interpolate_row(corner)
    return upper + (y - top)[..., None] * (interpolate_row(corner + padded_size) - upper)
