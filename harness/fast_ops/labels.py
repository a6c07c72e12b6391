"""Convolutions of the spatially constant channels that hold the GAN's labels."""

from __future__ import annotations

from typing import Optional, Tuple

import numpy as np

from harness.fast_ops.tensors import get_shape
from harness.tensorflow import tf


def split_labels(x: tf.Tensor) -> Optional[Tuple[tf.Tensor, tf.Tensor]]:
    """The features and the `[N, classes]` labels, if `x` is an output of `conv_cond_concat`."""
    if x.op.type != "ConcatV2" or len(x.op.inputs) != 3:
        return None
    features, label_channels, axis = x.op.inputs
    if label_channels.op.type != "Tile" or tf.get_static_value(axis) != 3:
        return None
    labels, multiples = label_channels.op.inputs
    if get_shape(labels)[1:3] != [1, 1]:
        return None
    if not np.array_equal(tf.get_static_value(multiples), [1, *get_shape(features)[1:3], 1]):
        return None
    return features, tf.squeeze(labels, [1, 2])


def convolve_labels(labels: tf.Tensor, w: tf.Tensor, tap_mask: tf.Tensor) -> tf.Tensor:
    """The label channels' term of a convolution's output, `[N, height, width, channels]`.

    A constant channel contributes its value times the sum of the filter taps inside the image.

    Args:
        labels: `[N, classes]`.
        w: the filter's label channels, `[k_h, k_w, classes, channels]`.
        tap_mask: `[1, height, width, k_h * k_w]`, 1 where a tap contributes to an output pixel.
    """
    _, height, width, tap_count = get_shape(tap_mask)
    _, _, class_count, channels = get_shape(w)
    tap_sums = tf.matmul(tf.reshape(tap_mask, [-1, tap_count]), tf.reshape(w, [tap_count, -1]))
    tap_sums = tf.transpose(tf.reshape(tap_sums, [-1, class_count, channels]), [1, 0, 2])
    y = tf.matmul(labels, tf.reshape(tap_sums, [class_count, -1]))
    return tf.reshape(y, [-1, height, width, channels])


def build_ones_image(x: tf.Tensor) -> tf.Tensor:
    """One single-channel image of ones, with the height and width of `x`."""
    return tf.ones([1, *get_shape(x)[1:3], 1])


def build_one_hot_filters(w: tf.Tensor) -> tf.Tensor:
    """`[k_h, k_w, k_h * k_w]`: for each tap of `w`, a filter that is 1 at that tap only."""
    k_h, k_w = get_shape(w)[:2]
    return tf.constant(np.eye(k_h * k_w, dtype=np.float32).reshape(k_h, k_w, -1))
