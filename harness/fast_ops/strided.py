"""Transposed convolutions, expressed with the forward kernel, which is the fastest."""

from __future__ import annotations

from typing import List, Sequence

import numpy as np

from harness.fast_ops.tensors import apply_with_gradients, get_shape
from harness.tensorflow import tf

MAX_DILATED_FILTER_SIZE = 8  # pixels; above it, TensorFlow's own filter gradient is faster


def is_applicable(w: tf.Tensor, strides: Sequence[int], size: Sequence[int]) -> bool:
    """Whether the filter and stride are square, and the stride divides the output `size`."""
    k_h, k_w = get_shape(w)[:2]
    stride = strides[1]
    is_square = strides == [1, stride, stride, 1] and k_h == k_w >= stride > 1
    return is_square and size[0] % stride == size[1] % stride == 0


def conv2d_transpose(x: tf.Tensor, w: tf.Tensor, strides: Sequence[int]) -> tf.Tensor:
    """The transposed convolution of `x` with `w`, `[k, k, out, in]`, as sub-pixel convolutions."""

    def compute_gradients(dy: tf.Tensor, x: tf.Tensor, w: tf.Tensor) -> List[tf.Tensor]:
        dx = tf.nn.conv2d(dy, w, strides, "SAME")
        if max(get_shape(x)[1:3]) > MAX_DILATED_FILTER_SIZE:
            return [dx, tf.nn.conv2d_backprop_filter(dy, get_shape(w), x, strides, "SAME")]
        return [dx, _compute_filter_gradient(dy, x, get_shape(w)[0], strides[1])]

    return apply_with_gradients(
        lambda x, w: _convolve_phases(x, w, strides[1]), compute_gradients, x, w
    )


def conv2d_transpose_unoptimized(
    x: tf.Tensor, w: tf.Tensor, output_size: Sequence[int], strides: Sequence[int]
) -> tf.Tensor:
    """TensorFlow's transposed convolution to `output_size`, (height, width), for any batch size."""
    image_shape = [*output_size, get_shape(w)[2]]
    y = tf.nn.conv2d_transpose(x, w, [tf.shape(x)[0], *image_shape], strides, "SAME")
    y.set_shape([get_shape(x)[0], *image_shape])
    return y


def _convolve_phases(x: tf.Tensor, w: tf.Tensor, stride: int) -> tf.Tensor:
    """The transposed convolution of `x`, by polyphase decomposition.

    Each output phase (a pixel's position modulo the stride) depends on every `stride`-th filter tap
    only, so it equals a forward convolution with those taps reversed.
    """
    kernel_size, _, out_channels, in_channels = get_shape(w)
    phases = []  # along one axis: the indices of the taps, and the padding
    for phase in range(stride):
        pad_after, first_tap = divmod(phase + (kernel_size - stride) // 2, stride)
        taps = np.arange(first_tap, kernel_size, stride)[::-1]
        phases.append((taps, [len(taps) - 1 - pad_after, pad_after]))
    w = tf.reshape(tf.linalg.matrix_transpose(w), [-1, in_channels, out_channels])
    outputs = [
        tf.nn.conv2d(
            x,
            tf.gather(w, np.add.outer(rows * kernel_size, columns)),
            [1, 1, 1, 1],
            [[0, 0], row_padding, column_padding, [0, 0]],
        )
        for rows, row_padding in phases
        for columns, column_padding in phases
    ]
    return tf.depth_to_space(tf.concat(outputs, 3), stride)


def _compute_filter_gradient(
    x: tf.Tensor, dy: tf.Tensor, kernel_size: int, stride: int
) -> tf.Tensor:
    """Sums `x * dy` over batch and pixels: a dilated convolution with the batch as its channels.

    The channels of `x` become its batch, so there must be several: for one image and a filter that
    is not a constant, oneDNN falls back to a kernel that is a hundred times slower.
    """
    pad_before = (kernel_size - stride) // 2
    padding = [pad_before, kernel_size - stride - pad_before]
    dw = tf.nn.conv2d(
        tf.transpose(x, [3, 1, 2, 0]),
        tf.transpose(dy, [1, 2, 0, 3]),
        [1, 1, 1, 1],
        [[0, 0], padding, padding, [0, 0]],
        dilations=[1, stride, stride, 1],
    )
    return tf.transpose(dw, [1, 2, 0, 3])
