"""The classifier's training batch: real images, synthetic ones, and a random affine transform."""

from __future__ import annotations

import math
from typing import Tuple

import numpy as np

from harness.tensorflow import tf
from harness.training import InputPipeline
from mnist_cnn.augmentation import synthetic
from mnist_cnn.augmentation.affine import apply_random_affine
from mnist_cnn.recipes import Recipe

Batch = Tuple["tf.Tensor", "tf.Tensor"]  # images in [0, 1], and their targets `[N, classes]`

MAX_POOL_SIZE = 5000  # synthetic images of each kind, generated once per run


def augment_batch(recipe: Recipe, inputs: InputPipeline) -> Batch:
    """Flattened images and their targets. The real images come first."""
    batches = [(inputs.images, inputs.y)]
    if recipe.synthetic_digit_ratio:
        batches.append(sample_synthetic_digits(recipe, inputs))
    if recipe.outlier_ratio:
        batches.append(sample_outliers(recipe, inputs))
    images = tf.concat([images for images, _ in batches], 0)
    y = tf.concat([y for _, y in batches], 0)

    if recipe.affine_strength:
        with tf.name_scope("affine"):
            decay = tf.minimum(1.0, (1 - inputs.progress) / (recipe.affine_decay_fraction or 1e-9))
            strength = recipe.affine_strength * decay
            images = apply_random_affine(
                images, strength, inputs.get_seed("affine"), recipe.reflect_borders
            )
    return tf.reshape(images, [-1, np.prod(inputs.image_shape)]), y


def sample_synthetic_digits(recipe: Recipe, inputs: InputPipeline) -> Batch:
    """Digits in styles that MNIST's American writers lack, such as a crossed 7."""
    count = math.ceil(recipe.synthetic_digit_ratio * recipe.batch_size)
    pool_size = min(MAX_POOL_SIZE, count * recipe.steps)
    pool, labels = synthetic.synthesize_digits(pool_size, np.random.RandomState(0))
    images, indices = _sample_pool(pool, count, inputs.get_seed("synthetic_digits"))
    return images, tf.one_hot(tf.gather(labels, indices), 10)


def sample_outliers(recipe: Recipe, inputs: InputPipeline) -> Batch:
    """Outlier exposure (Hendrycks et al., 2019): non-digits, with uniform targets."""
    count = math.ceil(recipe.outlier_ratio * recipe.batch_size)
    pool_size = min(MAX_POOL_SIZE, count * recipe.steps)
    pool = synthetic.synthesize_outliers(pool_size, np.random.RandomState(0))
    images, _ = _sample_pool(pool, count, inputs.get_seed("outliers"))
    return images, tf.fill([count, inputs.class_count], 1 / inputs.class_count)


def _sample_pool(pool: np.ndarray, count: int, seed: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
    indices = tf.random.stateless_uniform([count], seed, 0, len(pool), tf.int32)
    return tf.cast(tf.gather(pool[..., None], indices), tf.float32) / 255, indices
