"""The posts' inference graphs, for runs in formats 1 and 2, which store no graph.

They are copies, because the model files may have been edited since such a run was trained. Each
builder returns three dictionaries of tensors: the inputs, the outputs and the model's own output.
"""

from __future__ import annotations

from typing import Dict, Tuple

from harness.fast_ops import faster
from harness.tensorflow import tf

Tensors = Dict[str, "tf.Tensor"]
# Formats 3 and 4 store a graph, but no trace of dropout, so the post's is assumed.
LEGACY_EMPTY_SCOPES = {"dropout1": "fc1/Relu"}


def build_classifier(class_count: int) -> Tuple[Tensors, Tensors, Tensors]:
    images = tf.placeholder(tf.uint8, [None, 28, 28], name="images")
    with tf.name_scope("reshape"):
        h = tf.cast(images, tf.float32)[..., None] / 255
    for index, channels in [(1, 32), (2, 64)]:
        with tf.name_scope(f"conv{index}"):
            h = tf.nn.conv2d(h, _create_variable(5, 5, h.shape[3], channels), 1, "SAME")
            h = tf.nn.relu(faster(h) + _create_variable(channels))
        with tf.name_scope(f"pool{index}"):
            h = faster(tf.nn.max_pool(h, 2, 2, "SAME"))
    with tf.name_scope("fc1"):
        h = tf.reshape(h, [-1, 3136])
        h = tf.nn.relu(h @ _create_variable(3136, 1024) + _create_variable(1024))
    with tf.name_scope("dropout1"):
        pass  # dropout has no ops at inference
    with tf.name_scope("fc2"):
        logits = h @ _create_variable(1024, class_count) + _create_variable(class_count)
    probabilities = tf.nn.softmax(logits, name="probabilities")
    return {"images": images}, {"probabilities": probabilities}, {"deepnn": logits}


def build_generator(class_count: int) -> Tuple[Tensors, Tensors, Tensors]:
    z = tf.placeholder(tf.float32, [None, 100], name="z")
    y = tf.placeholder(tf.float32, [None, class_count], name="y")

    def apply_dense(h: tf.Tensor, name: str, width: int) -> tf.Tensor:
        h = tf.concat([h, y], 1)
        with tf.name_scope(name):
            h = tf.matmul(h, _create_variable(h.shape[1], width, name="weights"))
            return tf.nn.bias_add(h, _create_variable(width, name="biases"))

    def apply_deconv(h: tf.Tensor, name: str, size: int, channels: int) -> tf.Tensor:
        labels = tf.tile(tf.reshape(y, [-1, 1, 1, class_count]), [1, size // 2, size // 2, 1])
        h = tf.concat([h, labels], 3)
        with tf.name_scope(name):
            kernel = _create_variable(5, 5, channels, h.shape[3], name="weights")
            h = tf.nn.conv2d_transpose(h, kernel, [tf.shape(h)[0], size, size, channels], 2)
            h.set_shape([None, size, size, channels])
            return tf.nn.bias_add(faster(h), _create_variable(channels, name="biases"))

    def apply_batch_norm_relu(h: tf.Tensor, name: str) -> tf.Tensor:
        with tf.name_scope(name):
            keys = ("moving_mean", "moving_variance", "beta", "gamma")
            variables = [_create_variable(h.shape[-1], name=key) for key in keys]
            return tf.nn.relu(tf.nn.batch_normalization(h, *variables, 1e-5))

    h = apply_batch_norm_relu(apply_dense(z, "g_fully_connected1", 1024), "g_bn1")
    h = apply_batch_norm_relu(apply_dense(h, "g_fully_connected2", 6272), "g_bn2")
    h = tf.reshape(h, [-1, 7, 7, 128])
    h = apply_batch_norm_relu(apply_deconv(h, "g_deconv2d3", 14, 128), "g_bn3")
    h = tf.sigmoid(apply_deconv(h, "g_deconv2d4", 28, 1), name="generate_image")
    images = tf.cast(tf.reshape(h, [-1, 28, 28]) * 255 + 0.5, tf.uint8, name="images")
    return {"z": z, "y": y}, {"images": images}, {"generator": h}


def _create_variable(*shape: int, name: str = "Variable") -> tf.Variable:
    return tf.Variable(tf.zeros(list(map(int, shape))), name=name, use_resource=True)


LEGACY_GRAPH_BUILDERS = {"cnn": build_classifier, "dcgan": build_generator}
