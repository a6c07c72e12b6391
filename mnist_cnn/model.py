"""The first post's classifier: two convolutions and two dense layers.

Read `faster(op)` as `op`. It may substitute a faster op with the same result.
"""

from __future__ import annotations

from typing import Optional, Sequence, Tuple

from harness.fast_ops import faster
from harness.seeds import derive_seed
from harness.tensorflow import require_graph_mode, tf


def weight_variable(shape: Sequence[int], mean: float = 0.0, stddev: float = 0.1) -> tf.Variable:
    require_graph_mode()
    return tf.Variable(tf.truncated_normal(shape, mean, stddev), use_resource=True)


def bias_variable(shape: Sequence[int]) -> tf.Variable:
    return tf.Variable(tf.constant(0.1, shape=shape), use_resource=True)


def conv2d(x: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
    return faster(tf.nn.conv2d(x, w, [1, 1, 1, 1], "SAME"))


def max_pool_2x2(x: tf.Tensor) -> tf.Tensor:
    return faster(tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME"))


def dropout(x: tf.Tensor, keep_prob: tf.Tensor, seed: Optional[tf.Tensor]) -> tf.Tensor:
    """With a `seed` (two integers) a resumed run repeats the mask. Each call gets its own."""
    if seed is None:
        return tf.nn.dropout(x, rate=1 - keep_prob)
    with tf.name_scope("mask") as scope:
        mask = tf.random.stateless_uniform(tf.shape(x), derive_seed(seed, scope)) < keep_prob
    return x * tf.cast(mask, x.dtype) / keep_prob


def deepnn(
    x: tf.Tensor,
    *,
    train: bool = True,
    classes: int = 10,
    image_shape: Sequence[int] = (28, 28, 1),
    init_mean: float = 0.0,
    init_stddev: float = 0.1,
    keep_prob: Optional[float] = None,
    dropout_seed: Optional[tf.Tensor] = None,
) -> Tuple[tf.Tensor, tf.Tensor]:
    """From `[N, 784]` pixels in [0, 1] to logits `[N, classes]`, and dropout's `keep_prob`.

    `keep_prob` is a placeholder to feed, unless it is given here. The post's layers have no use for
    `train`. It is for one that you add and that differs in training, such as batch norm.
    The shapes in the comments are MNIST's.
    """
    height, width, channels = image_shape
    pooled_size = (height // 4) * (width // 4)  # 7 * 7

    # A convolution takes [batch, height, width, channels]. Grayscale is one channel.
    with tf.name_scope("reshape"):
        x_image = tf.reshape(x, [-1, height, width, channels])  # 28×28×1

    # 32 filters of 5×5. Each gives a feature map of one local pattern, such as an edge.
    with tf.name_scope("conv1"):
        w_conv1 = weight_variable([5, 5, channels, 32], init_mean, init_stddev)
        b_conv1 = bias_variable([32])
        h_conv1 = tf.nn.relu(conv2d(x_image, w_conv1) + b_conv1)  # 28×28×32

    # Max pooling keeps the largest activation of each 2×2 block, so a small shift matters less.
    with tf.name_scope("pool1"):
        h_pool1 = max_pool_2x2(h_conv1)  # 14×14×32

    # 64 filters combine those patterns into larger ones: corners, loops and ends of strokes.
    with tf.name_scope("conv2"):
        w_conv2 = weight_variable([5, 5, 32, 64], init_mean, init_stddev)
        b_conv2 = bias_variable([64])
        h_conv2 = tf.nn.relu(conv2d(h_pool1, w_conv2) + b_conv2)  # 14×14×64

    # Halves the height and width again.
    with tf.name_scope("pool2"):
        h_pool2 = max_pool_2x2(h_conv2)  # 7×7×64

    # A fully connected layer: each unit sees every feature map, and so the whole digit.
    with tf.name_scope("fc1"):
        w_fc1 = weight_variable([pooled_size * 64, 1024], init_mean, init_stddev)
        b_fc1 = bias_variable([1024])
        h_pool2_flat = tf.reshape(h_pool2, [-1, pooled_size * 64])
        h_fc1 = tf.nn.relu(faster(tf.matmul(h_pool2_flat, w_fc1)) + b_fc1)  # 1024

    # Dropout zeroes random units during training, which reduces overfitting.
    with tf.name_scope("dropout1"):
        keep = tf.placeholder(tf.float32) if keep_prob is None else keep_prob
        h_fc1_drop = dropout(h_fc1, keep, dropout_seed)

    # One logit per class. Softmax turns them into probabilities; the largest is the prediction.
    with tf.name_scope("fc2"):
        w_fc2 = weight_variable([1024, classes], init_mean, init_stddev)
        b_fc2 = bias_variable([classes])
        h_fc2 = tf.matmul(h_fc1_drop, w_fc2) + b_fc2  # classes

    return h_fc2, keep
