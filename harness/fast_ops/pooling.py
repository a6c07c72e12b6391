"""2×2 max pooling, fused with the preceding ops. TensorFlow's own has a slow gradient."""

from __future__ import annotations

from typing import List, Optional

import numpy as np

from harness.fast_ops.tensors import (
    HWNC_TO_NHWC,
    apply_with_gradients,
    get_shape,
    has_supported_attributes,
    is_transposed_from_hwnc,
)
from harness.tensorflow import tf

WINDOW = [1, 2, 2, 1]


def is_applicable(op: tf.Operation) -> bool:
    """Whether the MaxPool `op` has 2×2 windows that tile its input exactly."""
    _, height, width, _ = get_shape(op.inputs[0])
    return op.get_attr("ksize") == op.get_attr("strides") == WINDOW and height % 2 == width % 2 == 0


def max_pool_2x2(x: tf.Tensor) -> tf.Tensor:
    """Pools `[N, height, width, channels]`: the elementwise maximum of the windows' corners."""
    pooled = _pool_to_hwnc(x)
    if pooled is None:
        return tf.nn.max_pool(x, WINDOW, WINDOW, "SAME")
    return tf.transpose(pooled, HWNC_TO_NHWC)


def _pool_to_hwnc(x: tf.Tensor) -> Optional[tf.Tensor]:
    """The pooled `x` in HWNC layout, or `None` if the corners are not cheap to extract."""
    _, height, width, channels = get_shape(x)
    if x.op.type == "Relu" and x.op.inputs[0].op.type in ("Add", "AddV2"):
        # A per-channel bias and a ReLU are monotonic, so they commute with the maximum.
        features, bias = x.op.inputs[0].op.inputs
        pooled = _pool_to_hwnc(features) if get_shape(bias) == get_shape(features)[3:] else None
        return None if pooled is None else tf.nn.relu(tf.nn.bias_add(pooled, bias))
    if is_transposed_from_hwnc(x):
        columns = tf.unstack(tf.reshape(x.op.inputs[0], [height * width // 2, 2, -1]), axis=1)
        top, bottom = tf.unstack(tf.reshape(_take_maximum(*columns), [height // 2, 2, -1]), axis=1)
    elif _is_grayscale_convolution(x.op):
        corners = _convolve_corners(*x.op.inputs)
        top = _take_maximum(*corners[:2])
        bottom = _take_maximum(*corners[2:])
    else:
        return None
    return tf.reshape(_take_maximum(top, bottom), [height // 2, width // 2, -1, channels])


def _take_maximum(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """`tf.maximum`, whose gradient goes to `b` where `b - a > 0`, which is one ReluGrad op."""

    def compute_gradients(dy: tf.Tensor, a: tf.Tensor, b: tf.Tensor) -> List[tf.Tensor]:
        db = tf.raw_ops.ReluGrad(gradients=dy, features=b - a)
        return [dy - db, db]

    return apply_with_gradients(tf.maximum, compute_gradients, a, b)


def _is_grayscale_convolution(op: tf.Operation) -> bool:
    """With more channels, oneDNN's convolution is faster than the product of the patches."""
    if op.type != "Conv2D" or not has_supported_attributes(op):
        return False
    return get_shape(op.inputs[0])[3] == 1 and op.get_attr("strides") == [1, 1, 1, 1]


def _convolve_corners(x: tf.Tensor, w: tf.Tensor) -> List[tf.Tensor]:
    """The convolution of `x` at each corner of the windows: four `[windows * N, channels]`.

    The four corners read one patch that is a pixel larger than the filter, so each corner is the
    product of that patch (im2col) with the filter, shifted and zero-padded.
    """
    _, height, width, _ = get_shape(x)
    k_h, k_w, _, channels = get_shape(w)
    x = tf.pad(x, [[0, 0], [(k_h - 1) // 2, k_h // 2], [(k_w - 1) // 2, k_w // 2], [0, 0]])
    indices = np.arange(np.prod(get_shape(x)[1:])).reshape(get_shape(x)[1:])
    tap_offsets = indices[: k_h + 1, : k_w + 1].ravel()
    window_offsets = indices[:height:2, :width:2, 0].ravel()
    pixels = tf.transpose(tf.reshape(x, [-1, indices.size]))
    patches = tf.gather(pixels, np.add.outer(tap_offsets, window_offsets))
    patches = tf.reshape(patches, [len(tap_offsets), -1])
    filters = [tf.pad(w, [[i, 1 - i], [j, 1 - j], [0, 0], [0, 0]]) for i, j in np.ndindex(2, 2)]
    return [tf.matmul(patches, tf.reshape(w, [-1, channels]), transpose_a=True) for w in filters]
