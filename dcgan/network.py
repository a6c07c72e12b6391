"""The harness's description of the GAN, with the inference graph that a run stores."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Callable, List, Mapping, Tuple

from dcgan import reporting
from dcgan.inference import Generator
from dcgan.model import get_output_range
from dcgan.recipes import GanRunOptions, Recipe
from harness.errors import UserError
from harness.imaging.pixels import convert_range, get_array_shape
from harness.preprocessing.config import ImageShape
from harness.runs.serialized_graph import Signature
from harness.runs.source import SHARED_FILES, read_source
from harness.tensorflow import tf
from harness.training import Network

Models = Tuple[Callable, Callable]  # `generator` and `discriminator`, with their arguments bound
# Each run stores a copy of these and of its script, from which `compare` shows what was edited.
SOURCE_FILES = [
    "dcgan/model.py",
    "dcgan/losses.py",
    "dcgan/augmentation.py",
    "dcgan/initialization.py",
    "dcgan/ema.py",
    *SHARED_FILES,
]


def describe_network(
    script: str, recipes: Mapping[str, Recipe], bind_models: Callable[..., Models]
) -> Network[Recipe]:
    return Network(
        name="dcgan",
        recipes=recipes,
        build_signature=partial(build_signature, bind_models),
        source=read_source(Path(script).parent, Path(script).name, *SOURCE_FILES),
        trained_class=Generator,
        write_report=reporting.write_report,
        print_results=reporting.print_results,
        options_class=GanRunOptions,
    )


def build_signature(
    bind_models: Callable[..., Models], recipe: Recipe, class_count: int, image_shape: ImageShape
) -> Signature:
    generator, discriminator = bind_models(recipe, image_shape)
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
    output_range = get_output_range(y, channels=image_shape[2])
    pixels = tf.reshape(images, [-1, *get_array_shape(image_shape)])
    pixels = convert_range(pixels, output_range, (0, 1))
    return Signature(
        inputs={"z": z, "y": y},
        outputs={"images": tf.cast(pixels * 255 + 0.5, tf.uint8, name="images")},
        model_outputs={"generator": images, "discriminator": logits},
        output_range=output_range,
    )


def _check_prefix(variables: List[tf.Variable], network: str, prefix: str) -> None:
    for variable in variables:
        if not variable.name.startswith(prefix):
            raise UserError(
                f"the {network}'s optimizer would not train {variable.op.name}; "
                f"in dcgan/model.py, give its layer a name that starts with {prefix}"
            )
