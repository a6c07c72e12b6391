"""The second post's conditional DCGAN. Every layer's input includes the one-hot label `y`.

The shapes in the comments are MNIST's.
"""

from __future__ import annotations

from typing import Any, Callable, ContextManager, Sequence, Tuple

from harness.tensorflow import tf
from ops import batch_norm_layer, conv2d, conv_cond_concat, deconv2d, fully_connected, lrelu

BATCH_SIZE = 64
Z_DIM = 100


def get_output_range(y: tf.Tensor, channels: int = 1) -> Tuple[int, int]:
    """The generator's values for black and white. With `--unconditional`, `y` has width 0."""
    return (0, 1) if int(y.shape[1]) and channels == 1 else (-1, 1)


def generator(
    z: tf.Tensor, y: tf.Tensor, train: bool = True, image_shape: Sequence[int] = (28, 28, 1)
) -> tf.Tensor:
    """From latent vectors `[N, 100]` and labels `[N, classes]` to images `[N, 28, 28, 1]`."""
    height, width, channels = image_shape
    yb = tf.reshape(y, [-1, 1, 1, y.shape[1]], name="yb")
    z = tf.concat([z, y], 1, name="z_concat_y")

    # Mixes the latent vector, which determines the style, with the label.
    h1 = fully_connected(z, 1024, "g_fully_connected1")  # 1024
    h1 = tf.nn.relu(batch_norm_layer(h1, is_train=train, name="g_bn1"))
    h1 = tf.concat([h1, y], 1, name="active1_concat_y")

    # Projects to 128 feature maps of 7×7.
    h2 = fully_connected(h1, 128 * (height // 4) * (width // 4), "g_fully_connected2")
    h2 = tf.nn.relu(batch_norm_layer(h2, is_train=train, name="g_bn2"))
    h2 = tf.reshape(h2, [-1, height // 4, width // 4, 128], name="h2_reshape")  # 7×7×128
    h2 = conv_cond_concat(h2, yb, name="active2_concat_y")

    # A transposed convolution with stride 2 upsamples: each position adds a 5×5 patch.
    h3 = deconv2d(h2, [None, height // 2, width // 2, 128], name="g_deconv2d3")  # 14×14×128
    h3 = tf.nn.relu(batch_norm_layer(h3, is_train=train, name="g_bn3"))
    h3 = conv_cond_concat(h3, yb, name="active3_concat_y")

    # Upsamples again, to the image itself.
    h4 = deconv2d(h3, [None, height, width, channels], name="g_deconv2d4")  # 28×28×1
    # The post's sigmoid. Without labels it has tanh, which also suits color.
    activation = tf.nn.sigmoid if get_output_range(y, channels) == (0, 1) else tf.nn.tanh
    return activation(h4, name="generate_image")


def discriminator(
    image: tf.Tensor, y: tf.Tensor, reuse: bool = False, norm: Callable = batch_norm_layer
) -> Tuple[tf.Tensor, tf.Tensor]:
    """sigmoid(logit) and the logit, both `[N, 1]`, which are high for a real image of class `y`.

    Under a cross-entropy loss, the first is a probability.
    """
    with set_reuse(reuse):
        yb = tf.reshape(y, [-1, 1, 1, y.shape[1]], name="yb")
        x = conv_cond_concat(image, yb, name="image_concat_y")

        # Detects local patterns. A stride of 2 downsamples, instead of pooling.
        h1 = lrelu(conv2d(x, 11, name="d_conv2d1"), name="lrelu1")  # 14×14×11
        h1 = conv_cond_concat(h1, yb, name="h1_concat_yb")

        # Combines them into larger ones.
        h2 = conv2d(h1, 74, name="d_conv2d2")  # 7×7×74
        h2 = lrelu(norm(h2, name="d_bn2"), name="lrelu2")
        h2 = tf.reshape(h2, [-1, h2.shape[1:].num_elements()], name="reshape_lrelu2_to_2d")  # 3626
        h2 = tf.concat([h2, y], 1, name="lrelu2_concat_y")

        # A fully connected layer sees the whole image together with its label.
        h3 = fully_connected(h2, 1024, name="d_fully_connected3")  # 1024
        h3 = lrelu(norm(h3, name="d_bn3"), name="lrelu3")
        h3 = tf.concat([h3, y], 1, name="lrelu3_concat_y")

        # The logit: positive for real, and negative for fake.
        h4 = fully_connected(h3, 1, name="d_result_withouts_sigmoid")  # 1
        return tf.nn.sigmoid(h4, name="discriminator_result_with_sigmoid"), h4


def sampler(z: tf.Tensor, y: tf.Tensor, train: bool = False, **options: Any) -> tf.Tensor:
    """The generator on its existing variables, by default with batch norm in inference mode."""
    with set_reuse(True):
        return generator(z, y, train=train, **options)


def set_reuse(reuse: bool) -> ContextManager[tf.VariableScope]:
    """The current scope, with reuse that ends with the block and leaves op names as they are."""
    return tf.variable_scope(tf.get_variable_scope(), reuse=reuse, auxiliary_name_scope=False)
