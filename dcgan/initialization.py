"""Scales the initial weights of the post's layers, which lets a recipe use a high learning rate.

Adam changes each weight by about the learning rate per step. At 0.002, a few steps would overwrite
initial weights of 0.02, and with them the diversity of the random initialization.
"""

import numpy as np

from dcgan.recipes import Recipe
from harness.logs import logger
from harness.preprocessing.config import ImageShape
from harness.runs.checkpoints import Scales
from harness.tensorflow import tf

# `init_scale` applies to the weights of every layer but these two and `d_conv2d1`. A normalization
# follows each of the post's other layers, so the scale does not change their outputs.
OUTPUT_LAYERS = ("g_deconv2d4", "d_result_withouts_sigmoid")
# `image_channel_init_scale` applies to this layer's first input channels, which are the image.
# Most of MNIST's pixels are 0, so the constant label channels would otherwise dominate.
IMAGE_INPUT_LAYER = "d_conv2d1"
# `output_init_scale` applies to this layer's gamma, and so to the input of `g_deconv2d4`. At full
# scale, one Adam step there shifts every pixel by most of tanh's range, which draws color casts and
# checkerboards. The discriminator's batch norm hides both, and a saturated tanh has no gradient.
OUTPUT_NORM_LAYER = "g_bn3"


def get_initial_scales(recipe: Recipe, image_shape: ImageShape) -> Scales:
    """The factor for each layer's weights in the default graph, by variable name."""
    scales = {f"{OUTPUT_NORM_LAYER}/gamma": np.full(1, recipe.output_init_scale)}
    for variable in tf.trainable_variables(".*/weights"):
        layer = variable.op.name.partition("/")[0]
        scale = np.full(1, 1 if layer in OUTPUT_LAYERS else recipe.init_scale)
        if layer == IMAGE_INPUT_LAYER:
            scale = np.ones([variable.shape[-2], 1])
            scale[: image_shape[2]] = recipe.image_channel_init_scale
        scales[variable.op.name] = scale
    factors = {
        **dict.fromkeys(OUTPUT_LAYERS, recipe.init_scale),
        IMAGE_INPUT_LAYER: recipe.image_channel_init_scale,
        OUTPUT_NORM_LAYER: recipe.output_init_scale,
    }
    for layer, factor in factors.items():
        if factor != 1 and not tf.trainable_variables(f"{layer}/"):
            logger.warning(f"dcgan/initialization.py names {layer}, which is not in the model")
    return scales
