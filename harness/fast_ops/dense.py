"""The matrix product of a dense layer."""

from __future__ import annotations

from typing import List

from harness.fast_ops.tensors import apply_with_gradients
from harness.tensorflow import tf


def rewrite_matmul(x: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
    """`x @ w`, with a gradient that has faster memory access."""

    def compute_gradients(dy: tf.Tensor, x: tf.Tensor, w: tf.Tensor) -> List[tf.Tensor]:
        # `dy @ wᵀ` equals `(w @ dyᵀ)ᵀ`, which transposes the small operand and not the weights.
        dx = tf.transpose(tf.matmul(w, dy, transpose_b=True))
        return [dx, tf.matmul(x, dy, transpose_a=True)]

    return apply_with_gradients(tf.matmul, compute_gradients, x, w)
