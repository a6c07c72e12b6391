"""The inference graph that a classifier run stores: from images to probabilities."""

from typing import Callable

import numpy as np

from harness.imaging.pixels import get_array_shape
from harness.preprocessing.config import ImageShape
from harness.runs.serialized_graph import Signature
from harness.tensorflow import tf
from mnist_cnn.calibration import TEMPERATURE, scale_logits
from mnist_cnn.recipes import Recipe

Model = Callable[..., "tf.Tensor"]  # from `x`, `train` and a `dropout_seed` to logits


def build_signature(
    bind_model: Callable[..., Model], recipe: Recipe, class_count: int, image_shape: ImageShape
) -> Signature:
    images = tf.placeholder(tf.uint8, [None, *get_array_shape(image_shape)], name="images")
    x = tf.reshape(tf.cast(images, tf.float32) / 255, [-1, np.prod(image_shape)])
    logits = bind_model(recipe, class_count, image_shape)(x, train=False)
    temperature = tf.Variable(1.0, trainable=False, name=TEMPERATURE, use_resource=True)
    probabilities = tf.nn.softmax(scale_logits(logits, temperature), name="probabilities")
    return Signature({"images": images}, {"probabilities": probabilities}, {"deepnn": logits})
