"""Tensor helpers for the graph rewrites. Images are NHWC unless stated, and padding is SAME."""

from __future__ import annotations

from typing import Any, Callable, List

import numpy as np

from harness.tensorflow import tf

# Below this channel count, TensorFlow's own convolution kernels are faster than the rewrites.
MIN_CHANNELS = 32
HWNC_TO_NHWC = [2, 0, 1, 3]
NHWC_TO_HWNC = [1, 2, 0, 3]


def get_shape(x: tf.Tensor) -> List[Any]:
    """The static shape of `x`, with `None` for an unknown dimension."""
    return x.shape.as_list()


def has_supported_attributes(op: tf.Operation) -> bool:
    """Whether a convolution or pool is NHWC, SAME and undilated, with static image shapes."""
    layout = [op.get_attr("padding"), op.get_attr("data_format")]
    is_dilated = "Conv" in op.type and op.get_attr("dilations") != [1, 1, 1, 1]
    tensors = [*op.inputs, *op.outputs]
    is_static = all(x.shape.ndims and None not in get_shape(x)[1:] for x in tensors)
    return layout == [b"SAME", b"NHWC"] and is_static and not is_dilated


def is_transposed_from_hwnc(x: tf.Tensor) -> bool:
    """Whether `x` is the NHWC transpose of an HWNC tensor, as a rewrite's output may be."""
    return x.op.type == "Transpose" and np.array_equal(
        tf.get_static_value(x.op.inputs[1]), HWNC_TO_NHWC
    )


def transpose_to_hwnc(x: tf.Tensor) -> tf.Tensor:
    """`[N, height, width, channels]` to `[height, width, N, channels]`."""
    return x.op.inputs[0] if is_transposed_from_hwnc(x) else tf.transpose(x, NHWC_TO_HWNC)


def apply_with_gradients(
    forward: Callable[..., tf.Tensor], gradients: Callable[..., List[tf.Tensor]], *inputs: tf.Tensor
) -> tf.Tensor:
    """`forward(*inputs)`, whose gradients are `gradients(dy, *inputs)`, one per input."""

    @tf.custom_gradient
    def apply_forward(*inputs: tf.Tensor) -> Any:
        return forward(*inputs), lambda dy: gradients(dy, *inputs)

    return apply_forward(*inputs)
