"""Selects a faster form of an op, with the same outputs and gradients up to rounding."""

from __future__ import annotations

from typing import Sequence

from harness.fast_ops import dense, fourier, labels, pooling, strided
from harness.fast_ops.switch import is_enabled
from harness.fast_ops.tensors import MIN_CHANNELS, get_shape, has_supported_attributes
from harness.tensorflow import tf


def faster(unoptimized: tf.Tensor) -> tf.Tensor:
    """A faster equivalent of `unoptimized`, the output of a matmul, convolution or max pool.

    The equivalent is built from the op's own inputs and attributes, so it follows any edit to a
    layer. Outside `enabled()`, or if no rewrite applies, the result is `unoptimized` itself.
    """
    if not is_enabled() or unoptimized.dtype != tf.float32:
        return unoptimized
    op = unoptimized.op
    with tf.name_scope("fast"):
        if op.type == "MatMul" and not (op.get_attr("transpose_a") or op.get_attr("transpose_b")):
            return dense.rewrite_matmul(*op.inputs)
        if op.type == "Conv2D" and has_supported_attributes(op):
            x, w = op.inputs
            return _rewrite_conv2d(x, w, op.get_attr("strides"))
        if op.type == "Conv2DBackpropInput" and has_supported_attributes(op):
            _, w, x = op.inputs
            return _rewrite_conv2d_transpose(
                x, w, get_shape(unoptimized)[1:3], op.get_attr("strides")
            )
        if op.type == "MaxPool" and has_supported_attributes(op) and pooling.is_applicable(op):
            return pooling.max_pool_2x2(op.inputs[0])
    return unoptimized


def _rewrite_conv2d(x: tf.Tensor, w: tf.Tensor, strides: Sequence[int]) -> tf.Tensor:
    features_and_labels = labels.split_labels(x)
    if features_and_labels:
        # A convolution is a sum over input channels, so the label channels are a separate term.
        x, y = features_and_labels
        w, w_labels = tf.split(w, [get_shape(x)[3], get_shape(y)[1]], axis=2)
        filters = labels.build_one_hot_filters(w)[:, :, None]
        tap_mask = tf.nn.conv2d(labels.build_ones_image(x), filters, strides, "SAME")
        return _rewrite_conv2d(x, w, strides) + labels.convolve_labels(y, w_labels, tap_mask)
    if fourier.is_applicable(x, w, strides):
        return fourier.conv2d(x, w)
    return tf.nn.conv2d(x, w, strides, "SAME")


def _rewrite_conv2d_transpose(
    x: tf.Tensor, w: tf.Tensor, output_size: Sequence[int], strides: Sequence[int]
) -> tf.Tensor:
    features_and_labels = labels.split_labels(x)
    if features_and_labels:
        x, y = features_and_labels
        w, w_labels = tf.split(w, [get_shape(x)[3], get_shape(y)[1]], axis=3)
        ones = labels.build_ones_image(x)
        filters = labels.build_one_hot_filters(w)[..., None]
        tap_mask = strided.conv2d_transpose_unoptimized(ones, filters, output_size, strides)
        label_term = labels.convolve_labels(y, tf.linalg.matrix_transpose(w_labels), tap_mask)
        return _rewrite_conv2d_transpose(x, w, output_size, strides) + label_term
    if get_shape(w)[2] >= MIN_CHANNELS and strided.is_applicable(w, strides, output_size):
        return strided.conv2d_transpose(x, w, strides)
    return strided.conv2d_transpose_unoptimized(x, w, output_size, strides)
