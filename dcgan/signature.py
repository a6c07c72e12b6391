"""The inference graph that a GAN run stores: from `z` and `y` to images, and on to logits."""

from __future__ import annotations

from typing import List

from dcgan.model import discriminator, generator, get_output_range
from dcgan.recipes import Recipe
from harness.errors import UserError
from harness.imaging.ranges import convert_range
from harness.runs.serialized_graph import Signature
from harness.tensorflow import tf


def build_signature(recipe: Recipe, class_count: int) -> Signature:
    z = tf.placeholder(tf.float32, [None, recipe.z_dim], name="z")
    if recipe.unconditional:
        y = tf.placeholder_with_default(z[:, :0], [None, 0], name="y")
    else:
        y = tf.placeholder(tf.float32, [None, class_count], name="y")
    images = generator(z, y, train=False)
    g_variables = tf.trainable_variables()
    _check_prefix(g_variables, "generator", "g_")
    _, logits = discriminator(images, y)  # for `discriminate`, and to detect an edit
    _check_prefix(tf.trainable_variables()[len(g_variables) :], "discriminator", "d_")
    return Signature(
        inputs={"z": z, "y": y},
        outputs={"images": convert_to_pixels(images, y)},
        model_outputs={"generator": images, "discriminator": logits},
        output_range=get_output_range(y),
    )


def convert_to_pixels(images: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """The generator's output for `y` as uint8 `[N, 28, 28]`."""
    images = convert_range(tf.reshape(images, [-1, 28, 28]), get_output_range(y), (0, 1))
    return tf.cast(images * 255 + 0.5, tf.uint8, name="images")


def _check_prefix(variables: List[tf.Variable], network: str, prefix: str) -> None:
    for variable in variables:
        if not variable.name.startswith(prefix):
            raise UserError(
                f"the {network}'s optimizer would not train {variable.op.name}; "
                f"in dcgan/model.py, give its layer a name that starts with {prefix}"
            )
