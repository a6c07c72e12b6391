"""Temperature scaling (Guo et al., 2017), which makes a confidence a probability of being right."""

from __future__ import annotations

from typing import Callable

import numpy as np
from scipy import optimize, special

from harness.data.dataset import Dataset
from harness.fast_ops import session_config
from harness.tensorflow import tf
from mnist_cnn.augmentation.affine import apply_random_affine
from mnist_cnn.recipes import Recipe

LogitsFunction = Callable[[np.ndarray], np.ndarray]  # from uint8 images

# Logits are scaled up only above this raw confidence, by one more multiple per ramp width.
SHARPENING_THRESHOLD = 0.45
SHARPENING_RAMP_WIDTH = 0.06
TEMPERATURE_BOUNDS = 0.3, 1e8  # a run that failed to learn has huge logits
MIN_VALIDATION_COUNT = 500
MIN_IMAGE_COUNT = 1000  # a smaller data set is repeated
MAX_IMAGE_COUNT = 3000
MAX_IMAGES_PER_STEP = 100  # a run of a few steps gets a quick, rough fit
AFFINE_STRENGTH = 1.6  # stronger than in training, so that the network has not seen these images


def scale_logits(logits: tf.Tensor, temperature: tf.Variable) -> tf.Tensor:
    """`logits / temperature`, except that a low confidence is never raised.

    The temperature is fitted on images that have a class, so it does not hold for outliers.
    """
    confidence = tf.reduce_max(tf.nn.softmax(logits), 1, keepdims=True)
    max_scale = 1 + tf.nn.relu(confidence - SHARPENING_THRESHOLD) / SHARPENING_RAMP_WIDTH
    return logits * tf.minimum(1 / temperature, max_scale)


def calibrate_temperature(
    compute_logits: LogitsFunction, dataset: Dataset, recipe: Recipe
) -> float:
    """Fits the temperature on the validation split, or on distorted training images.

    The latter serve for handwriting, where users' own images are harder than held-out ones, and
    for a run with a small validation split or none.
    """
    val = dataset.val
    if dataset.preprocessing.kind == "plain" and val and len(val) >= MIN_VALIDATION_COUNT:
        val = val.sample(MAX_IMAGE_COUNT)
        return fit_temperature(compute_logits(val.images), val.labels)
    train = dataset.train
    count = min(
        max(len(train), MIN_IMAGE_COUNT), MAX_IMAGE_COUNT, MAX_IMAGES_PER_STEP * recipe.steps
    )
    sample = train.sample(count)
    sample = sample.select(np.arange(count) % len(sample))
    with tf.Graph().as_default(), tf.Session(config=session_config()) as session:
        # A constant would be slow to fold.
        inputs = tf.placeholder(tf.float32, [count, *np.atleast_3d(sample.images[0]).shape])
        transformed = apply_random_affine(inputs, AFFINE_STRENGTH, [0, 0], recipe.reflect_borders)
        images = session.run(transformed, {inputs: sample.images.reshape(inputs.shape)})
    images = np.rint(images).astype(np.uint8).reshape(sample.images.shape)
    return fit_temperature(compute_logits(images), sample.labels)


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The temperature that minimizes the cross-entropy of `logits` for `labels`."""

    def compute_loss(log_temperature: float) -> float:
        scaled_logits = logits.astype(float) / np.exp(log_temperature)
        return -special.log_softmax(scaled_logits, axis=1)[np.arange(len(labels)), labels].mean()

    bounds = np.log(TEMPERATURE_BOUNDS)
    return float(np.exp(optimize.minimize_scalar(compute_loss, bounds=bounds, method="bounded").x))
