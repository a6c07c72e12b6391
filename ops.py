"""The GAN's layers. The post imports this file with `from ops import *` and does not show it.

Read `faster(op)` as `op`. It may substitute a faster op with the same result.
"""

from __future__ import annotations

from typing import Sequence

from harness.fast_ops import faster
from harness.tensorflow import require_graph_mode, tf

BATCH_NORM_DECAY = 0.9
BATCH_NORM_EPSILON = 1e-5


def weight(
    name: str, shape: Sequence[int], stddev: float = 0.02, trainable: bool = True
) -> tf.Variable:
    """A variable with a normal initializer of mean 0 and standard deviation `stddev`."""
    require_graph_mode()
    initializer = tf.random_normal_initializer(stddev=stddev)
    return tf.get_variable(
        name, shape, initializer=initializer, trainable=trainable, use_resource=True
    )


def bias(
    name: str, shape: Sequence[int], bias_start: float = 0.0, trainable: bool = True
) -> tf.Variable:
    """A variable with the constant initial value `bias_start`."""
    require_graph_mode()
    initializer = tf.constant_initializer(bias_start)
    return tf.get_variable(
        name, shape, initializer=initializer, trainable=trainable, use_resource=True
    )


def fully_connected(
    value: tf.Tensor, output_shape: int, name: str = "fully_connected"
) -> tf.Tensor:
    """A dense layer, from `[N, inputs]` to `[N, output_shape]`."""
    with tf.variable_scope(name):
        weights = weight("weights", [_get_channel_count(value), output_shape])
        biases = bias("biases", [output_shape])
        return tf.nn.bias_add(faster(tf.matmul(value, weights)), biases)


def conv2d(
    value: tf.Tensor,
    output_dim: int,
    k_h: int = 5,
    k_w: int = 5,
    strides: Sequence[int] = (1, 2, 2, 1),
    name: str = "conv2d",
) -> tf.Tensor:
    """A convolution to `output_dim` channels. The default strides halve the height and width."""
    value = tf.convert_to_tensor(value)
    with tf.variable_scope(name):
        weights = weight("weights", [k_h, k_w, _get_channel_count(value), output_dim])
        biases = bias("biases", [output_dim])
        return tf.nn.bias_add(faster(tf.nn.conv2d(value, weights, list(strides), "SAME")), biases)


def deconv2d(
    value: tf.Tensor,
    output_shape: Sequence,
    k_h: int = 5,
    k_w: int = 5,
    strides: Sequence[int] = (1, 2, 2, 1),
    name: str = "deconv2d",
) -> tf.Tensor:
    """A transposed convolution to `[N, height, width, channels]`, where N is that of `value`."""
    value = tf.convert_to_tensor(value)
    _, height, width, channels = output_shape
    with tf.variable_scope(name):
        weights = weight("weights", [k_h, k_w, channels, _get_channel_count(value)])
        biases = bias("biases", [channels])
        shape = [tf.shape(value)[0], height, width, channels]
        output = tf.nn.conv2d_transpose(value, weights, shape, list(strides), "SAME")
        output.set_shape([value.shape[0], height, width, channels])
        return tf.nn.bias_add(faster(output), biases)


def lrelu(x: tf.Tensor, leak: float = 0.2, name: str = "lrelu") -> tf.Tensor:
    """Leaky ReLU: `x` where it is positive, `leak * x` elsewhere."""
    return tf.identity(tf.nn.leaky_relu(x, leak), name=name)


def conv_cond_concat(value: tf.Tensor, cond: tf.Tensor, name: str = "concat") -> tf.Tensor:
    """Appends `cond`, `[N, 1, 1, classes]`, to an image as constant channels."""
    value = tf.convert_to_tensor(value)
    if not _get_channel_count(cond):  # an unconditional model
        return value
    _, height, width, _ = value.shape.as_list()
    return tf.concat([value, tf.tile(cond, [1, height, width, 1])], 3, name=name)


def batch_norm_layer(
    value: tf.Tensor, is_train: bool = True, name: str = "batch_norm"
) -> tf.Tensor:
    """Normalizes each channel of `[N, channels]` or `[N, height, width, channels]`.

    If `is_train`, it uses the batch's mean and variance, and each evaluation of its output updates
    the moving statistics, so no `UPDATE_OPS` are needed. Otherwise it uses the moving statistics.
    """
    value = tf.convert_to_tensor(value)
    shape = [_get_channel_count(value)]
    with tf.variable_scope(name):
        beta = bias("beta", shape)
        gamma = bias("gamma", shape, 1.0)
        moving_mean = bias("moving_mean", shape, trainable=False)
        moving_variance = bias("moving_variance", shape, 1.0, trainable=False)
        if not is_train:
            return tf.nn.batch_normalization(
                value, moving_mean, moving_variance, beta, gamma, BATCH_NORM_EPSILON
            )

        is_flat = value.shape.ndims == 2
        image = tf.reshape(value, [-1, 1, 1, *shape]) if is_flat else value
        image, mean, variance = tf.nn.fused_batch_norm(
            image, gamma, beta, epsilon=BATCH_NORM_EPSILON
        )
        updates = [
            moving.assign_sub((1 - BATCH_NORM_DECAY) * (moving - batch))
            for moving, batch in [(moving_mean, mean), (moving_variance, variance)]
        ]
        with tf.control_dependencies(updates):
            return tf.squeeze(image, [1, 2]) if is_flat else tf.identity(image)


def layer_norm(value: tf.Tensor, name: str = "layer_norm") -> tf.Tensor:
    """Normalizes each example by its own mean and variance (Ba et al., 2016). Not in the post."""
    shape = [_get_channel_count(value)]
    with tf.variable_scope(name):
        beta = bias("beta", shape)
        gamma = bias("gamma", shape, 1.0)
        axes = list(range(1, value.shape.ndims))
        centered = value - tf.reduce_mean(value, axes, keepdims=True)
        variance = tf.reduce_mean(tf.square(centered), axes, keepdims=True)
        return centered * tf.rsqrt(variance + BATCH_NORM_EPSILON) * gamma + beta


def _get_channel_count(value: tf.Tensor) -> int:
    return int(value.shape[-1])
