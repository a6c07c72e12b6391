"""Temperature scaling (Guo et al., 2017), which makes a confidence a probability of being right."""

from __future__ import annotations

from typing import Callable

import numpy as np
from scipy import optimize, special

from harness.data.examples import Examples
from harness.fast_ops import session_config
from harness.tensorflow import tf
from mnist_cnn.augmentation.affine import apply_random_affine

LogitsFunction = Callable[[np.ndarray], np.ndarray]  # from uint8 `[N, 28, 28]` images

# Logits are scaled up only above this raw confidence, by one more multiple per ramp width.
SHARPENING_THRESHOLD = 0.45
SHARPENING_RAMP_WIDTH = 0.06
TEMPERATURE_BOUNDS = 0.3, 1e8  # a run that failed to learn has huge logits
MIN_IMAGE_COUNT = 1000  # a smaller data set is repeated
MAX_IMAGE_COUNT = 3000
MAX_IMAGES_PER_STEP = 100  # a run of a few steps gets a quick, rough fit
AFFINE_STRENGTH = 1.6  # stronger than in training, so that the network has not seen these images


def create_temperature_variable() -> tf.Variable:
    return tf.Variable(1.0, trainable=False, name="temperature", use_resource=True)


def scale_logits(logits: tf.Tensor, temperature: tf.Variable) -> tf.Tensor:
    """`logits / temperature`, except that a low confidence is never raised.

    The temperature is fitted on images that have a class, so it does not hold for outliers.
    """
    confidence = tf.reduce_max(tf.nn.softmax(logits), 1, keepdims=True)
    max_scale = 1 + tf.nn.relu(confidence - SHARPENING_THRESHOLD) / SHARPENING_RAMP_WIDTH
    return logits * tf.minimum(1 / temperature, max_scale)


def calibrate_temperature(compute_logits: LogitsFunction, train: Examples, steps: int) -> float:
    """Fits the temperature on transformed training images, so that none need be held out."""
    count = min(max(len(train), MIN_IMAGE_COUNT), MAX_IMAGE_COUNT, MAX_IMAGES_PER_STEP * steps)
    sample = train.sample(count)
    sample = sample.select(np.arange(count) % len(sample))
    with tf.Graph().as_default(), tf.Session(config=session_config()) as session:
        inputs = tf.placeholder(tf.float32, sample.images.shape)  # a constant is slow to fold
        transformed = apply_random_affine(inputs, AFFINE_STRENGTH, [0, 0])
        images = session.run(transformed, {inputs: sample.images})
    return fit_temperature(compute_logits(np.rint(images).astype(np.uint8)), sample.labels)


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The temperature that minimizes the cross-entropy of `logits` for `labels`."""

    def compute_loss(log_temperature: float) -> float:
        scaled_logits = logits.astype(float) / np.exp(log_temperature)
        return -special.log_softmax(scaled_logits, axis=1)[np.arange(len(labels)), labels].mean()

    bounds = np.log(TEMPERATURE_BOUNDS)
    return float(np.exp(optimize.minimize_scalar(compute_loss, bounds=bounds, method="bounded").x))
