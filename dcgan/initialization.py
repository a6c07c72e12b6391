"""Scales the initial weights of the post's layers, which lets a recipe use a high learning rate.

Adam changes each weight by about the learning rate per step. At 0.002, a few steps would overwrite
initial weights of 0.02, and with them the diversity of the random initialization.
"""

import numpy as np

from dcgan.recipes import Recipe
from harness.logs import logger
from harness.runs.checkpoints import Weights
from harness.tensorflow import tf

# `init_scale` applies to these. Batch norm follows each, so the scale does not change its output.
SCALED_LAYERS = (
    "g_fully_connected1",
    "g_fully_connected2",
    "g_deconv2d3",
    "d_conv2d2",
    "d_fully_connected3",
)
# `image_channel_init_scale` applies to this layer's first input channel, which is the image. Most
# of its pixels are 0, so the constant label channels would otherwise dominate.
IMAGE_INPUT_LAYER = "d_conv2d1"
# `output_init_scale` applies to this layer, whose random weights draw a checkerboard. Training can
# amplify that until tanh saturates, and the generator then gets no gradient.
OUTPUT_LAYER = "g_deconv2d4"


def get_initial_scales(recipe: Recipe) -> Weights:
    """The factor for each variable of the default graph that `recipe` scales, by name."""
    shapes = {variable.op.name: variable.shape for variable in tf.trainable_variables()}
    scales: Weights = {}
    if recipe.init_scale != 1:
        scales = {f"{layer}/weights": np.full(1, recipe.init_scale) for layer in SCALED_LAYERS}
    if recipe.output_init_scale != 1:
        scales[f"{OUTPUT_LAYER}/weights"] = np.full(1, recipe.output_init_scale)
    name = f"{IMAGE_INPUT_LAYER}/weights"
    if recipe.image_channel_init_scale != 1:
        channel_count = shapes[name][2] if name in shapes else 1
        scales[name] = np.ones([channel_count, 1])
        scales[name][0] = recipe.image_channel_init_scale
    for name in sorted(scales.keys() - shapes.keys()):
        logger.warning(f"dcgan/initialization.py scales {name}, which is not in the model")
    return scales
