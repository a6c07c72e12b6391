"""Differentiable augmentation (DiffAugment; Zhao et al., 2020), for small data sets.

It keeps the discriminator from memorizing the training images. Real and generated images get the
same kind of translation, so the generator does not learn to translate its own.
"""

from __future__ import annotations

from harness.tensorflow import tf


def translate_randomly(
    images: tf.Tensor, max_translation: int, seed: tf.Tensor, black: int = 0
) -> tf.Tensor:
    """Moves each of `[N, size, size, channels]` by up to `max_translation` pixels per axis."""
    if not max_translation:
        return images
    shape = [2, tf.shape(images)[0], 1]
    offsets = tf.random.stateless_uniform(
        shape, seed, -max_translation, max_translation + 1, tf.int32
    )
    # One-hot matrices select the rows and the columns, so gradients reach the generator.
    size = int(images.shape[1])
    rows, columns = tf.unstack(tf.one_hot(tf.range(size) + offsets, size))
    channels = tf.unstack(images - black, axis=3)  # so that the padding is black
    translated = [tf.matmul(rows @ channel, columns, transpose_b=True) for channel in channels]
    return tf.stack(translated, 3) + black
