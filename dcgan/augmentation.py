"""Differentiable augmentation (DiffAugment; Zhao et al., 2020), for small data sets.

It keeps the discriminator from memorizing the training images. Real and generated images get the
same kind of translation, so the generator does not learn to translate its own.
"""

from __future__ import annotations

from harness.tensorflow import tf


def translate_randomly(
    images: tf.Tensor, max_translation: int, seed: tf.Tensor, black: int = 0
) -> tf.Tensor:
    """Moves each `[28, 28, 1]` image by up to `max_translation` pixels per axis."""
    if not max_translation:
        return images
    shape = [2, tf.shape(images)[0], 1]
    offsets = tf.random.stateless_uniform(
        shape, seed, -max_translation, max_translation + 1, tf.int32
    )
    # One-hot matrices select the rows and the columns, so gradients reach the generator.
    rows, columns = tf.unstack(tf.one_hot(tf.range(28) + offsets, 28))
    pixels = images[..., 0] - black  # so that the padding is black
    return tf.matmul(rows @ pixels, columns, transpose_b=True)[..., None] + black
