"""Data augmentation: random affine transforms of the training images."""

from __future__ import annotations

import numpy as np

from harness.tensorflow import tf

# Standard deviations at strength 1.
SCALE_STDDEV = 0.07
SHEAR_STDDEV = 0.1
TRANSLATION_STDDEV = 0.8  # pixels


def apply_random_affine(images: tf.Tensor, strength: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Applies an independent random affine transform to each of `[N, 28, 28]` images."""
    count = images.shape.as_list()[0]
    y, x = np.indices((28, 28), np.float32).reshape(2, 784)
    noise = strength * tf.random.stateless_normal([2, count, 3], seed)

    def transform_axis(along: np.ndarray, across: np.ndarray, parameters: tf.Tensor) -> tf.Tensor:
        basis = [
            SCALE_STDDEV * (along - 13.5),
            SHEAR_STDDEV * (across - 13.5),
            np.full(784, TRANSLATION_STDDEV),
        ]
        return along + tf.matmul(parameters, np.array(basis, np.float32))

    return tf.reshape(
        _sample_bilinear(images, transform_axis(y, x, noise[0]), transform_axis(x, y, noise[1])),
        [-1, 28, 28],
    )


def _sample_bilinear(images: tf.Tensor, y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """Bilinear interpolation at `[N, points]` positions, with 0 outside the image."""
    count = images.shape.as_list()[0]
    pixels = tf.reshape(tf.pad(images, [[0, 0], [1, 2], [1, 2]]), [-1])  # 31×31 each
    y, x = (tf.clip_by_value(position + 1, 0.0, 29.0) for position in (y, x))
    top = tf.floor(y)
    left = tf.floor(x)
    corner = tf.cast(top * 31 + left, tf.int32) + 31 * 31 * tf.range(count)[:, None]

    def interpolate_row(start: tf.Tensor) -> tf.Tensor:
        first = tf.gather(pixels, start)
        return first + (x - left) * (tf.gather(pixels, start + 1) - first)

    upper = interpolate_row(corner)
    return upper + (y - top) * (interpolate_row(corner + 31) - upper)
