"""The harness's description of the classifier, with the inference graph that a run stores."""

from functools import partial
from pathlib import Path
from typing import Callable, Mapping

import numpy as np

from harness.imaging.pixels import get_array_shape
from harness.preprocessing.config import ImageShape
from harness.runs.serialized_graph import Signature
from harness.runs.source import SHARED_FILES, read_source
from harness.tensorflow import tf
from harness.training import Network
from mnist_cnn import reporting
from mnist_cnn.calibration import scale_logits
from mnist_cnn.inference import TEMPERATURE, Classifier
from mnist_cnn.recipes import Recipe

Model = Callable[..., "tf.Tensor"]  # from `x`, `train` and a `dropout_seed` to logits
# Each run stores a copy of these and of its script, from which `compare` shows what was edited.
SOURCE_FILES = ["mnist_cnn/model.py", "mnist_cnn/augmentation/*.py", *SHARED_FILES]


def describe_network(
    script: str, recipes: Mapping[str, Recipe], bind_model: Callable[..., Model]
) -> Network[Recipe]:
    return Network(
        name="cnn",
        recipes=recipes,
        build_signature=partial(build_signature, bind_model),
        source=read_source(Path(script).parent, Path(script).name, *SOURCE_FILES),
        trained_class=Classifier,
        write_report=reporting.write_report,
        print_results=reporting.print_results,
    )


def build_signature(
    bind_model: Callable[..., Model], recipe: Recipe, class_count: int, image_shape: ImageShape
) -> Signature:
    images = tf.placeholder(tf.uint8, [None, *get_array_shape(image_shape)], name="images")
    x = tf.reshape(tf.cast(images, tf.float32) / 255, [-1, np.prod(image_shape)])
    logits = bind_model(recipe, class_count, image_shape)(x, train=False)
    temperature = tf.Variable(1.0, trainable=False, name=TEMPERATURE, use_resource=True)
    probabilities = tf.nn.softmax(scale_logits(logits, temperature), name="probabilities")
    return Signature({"images": images}, {"probabilities": probabilities}, {"deepnn": logits})
