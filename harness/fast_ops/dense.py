"""The matrix product of a dense layer."""

from __future__ import annotations

from typing import List

from harness.fast_ops.tensors import apply_with_gradients, get_shape
from harness.tensorflow import tf

# Rows that are a multiple of 4 KiB apart map to the same CPU cache sets, which can halve the speed
# of a product. One cache line of zeros after each row avoids that, and changes no sum.
CRITICAL_STRIDE = 1024  # in float32 elements
ROW_PADDING = [[0, 0], [0, 16]]
MIN_BATCH_SIZE = 64  # below this, the padded copy of the weights costs about as much as it saves


def rewrite_matmul(unoptimized: tf.Tensor) -> tf.Tensor:
    """The equivalent of `unoptimized`, which is `x @ w`, with faster memory access."""
    x, w = unoptimized.op.inputs
    batch_size, width = get_shape(unoptimized)
    is_large_batch = batch_size and batch_size >= MIN_BATCH_SIZE
    should_pad = is_large_batch and width and width % CRITICAL_STRIDE == 0

    def pad_rows(matrix: tf.Tensor) -> tf.Tensor:
        return tf.pad(matrix, ROW_PADDING) if should_pad else matrix

    def compute_gradients(dy: tf.Tensor, *_: tf.Tensor) -> List[tf.Tensor]:
        # `dy @ wᵀ` equals `(w @ dyᵀ)ᵀ`, which transposes the small operand and not the weights.
        dx = tf.transpose(tf.matmul(padded_w, pad_rows(dy), transpose_b=True))
        return [dx, tf.matmul(x, dy, transpose_a=True)]

    padded_w = pad_rows(w)
    y = tf.matmul(x, padded_w)
    return apply_with_gradients(
        lambda *_: y[:, :width] if should_pad else y, compute_gradients, x, w
    )
