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

# `init_scale` applies to the weights of every layer but the three below. A normalization follows
# each of the post's other layers, so the scale does not change their outputs.
LOGIT_LAYER = "d_result_withouts_sigmoid"
# `image_channel_init_scale` applies to this layer's first input channels, which are the image.
# Most of MNIST's pixels are 0, so the constant label channels would otherwise dominate.
IMAGE_INPUT_LAYER = "d_conv2d1"
# `output_init_scale` applies to this layer, whose random weights draw a checkerboard. Training can
# amplify that until tanh saturates, and the generator then gets no gradient.
OUTPUT_LAYER = "g_deconv2d4"


def get_initial_scales(recipe: Recipe, image_shape: ImageShape) -> Scales:
    """The factor for each layer's weights in the default graph, by variable name."""
    scales = {}
    for variable in tf.trainable_variables(".*/weights"):
        layer = variable.op.name.partition("/")[0]
        exceptions = {OUTPUT_LAYER: recipe.output_init_scale, LOGIT_LAYER: 1}
        scale = np.full(1, exceptions.get(layer, recipe.init_scale))
        if layer == IMAGE_INPUT_LAYER:
            scale = np.ones([variable.shape[-2], 1])
            scale[: image_shape[2]] = recipe.image_channel_init_scale
        scales[variable.op.name] = scale
    factors = [recipe.init_scale, recipe.image_channel_init_scale, recipe.output_init_scale]
    for layer in (IMAGE_INPUT_LAYER, OUTPUT_LAYER, LOGIT_LAYER):
        if set(factors) != {1} and f"{layer}/weights" not in scales:
            logger.warning(f"dcgan/initialization.py names {layer}, which is not in the model")
    return scales
