"""The inference graph that a classifier run stores: from images to probabilities."""

import copy

from harness import fast_ops
from harness.runs.serialized_graph import SerializedGraph, Signature
from harness.tensorflow import tf
from mnist_cnn.calibration import LogitsFunction, create_temperature_variable, scale_logits
from mnist_cnn.model import deepnn
from mnist_cnn.recipes import Recipe


def build_signature(recipe: Recipe, class_count: int) -> Signature:
    images = tf.placeholder(tf.uint8, [None, 28, 28], name="images")
    x = tf.reshape(tf.cast(images, tf.float32) / 255, [-1, 784])
    logits, _ = deepnn(x, train=False, classes=class_count, keep_prob=1.0)
    calibrated_logits = scale_logits(logits, create_temperature_variable())
    return Signature(
        inputs={"images": images},
        outputs={"probabilities": tf.nn.softmax(calibrated_logits, name="probabilities")},
        model_outputs={"deepnn": logits},
    )


def build_logits_function(graph: SerializedGraph) -> LogitsFunction:
    """Runs the inference `graph` in the default session, on the variables being trained."""
    weights = {v.name: v.value() for v in tf.global_variables() if v.op.name in graph.weight_shapes}
    names = [graph.inputs["images"], graph.model_outputs["deepnn"]]
    images, logits = tf.import_graph_def(
        copy.deepcopy(graph.optimized), weights, names, "inference"
    )
    return lambda x: fast_ops.run_in_batches(tf.get_default_session(), [logits], {images: x})[0]
