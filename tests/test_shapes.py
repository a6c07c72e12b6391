"""The quick check after an edit: `pytest tests/test_shapes.py`. It trains nothing.

A layer that you add may have any shape. If you resize one of the posts' layers, update `LAYERS`.
"""

from functools import lru_cache

import numpy as np
import pytest

from dcgan.model import Z_DIM, discriminator, generator
from harness.runs.layers import find_layers
from harness.tensorflow import tf
from mnist_cnn.model import deepnn

IMAGE_SHAPES = [(28, 28, 1), (32, 32, 3), (64, 64, 3)]
# Each layer's output shape for each of IMAGE_SHAPES. The first is the posts'.
LAYERS = {
    "deepnn": {
        "conv1": "28×28×32 32×32×32 64×64×32",
        "pool1": "14×14×32 16×16×32 32×32×32",
        "conv2": "14×14×64 16×16×64 32×32×64",
        "pool2": "7×7×64 8×8×64 16×16×64",
        "fc1": "1024 1024 1024",
        "fc2": "10 10 10",
    },
    "generator": {
        "yb": "1×1×10 1×1×10 1×1×10",
        "z_concat_y": f"{Z_DIM + 10} " * 3,
        "g_fully_connected1": "1024 1024 1024",
        "active1_concat_y": "1034 1034 1034",
        "g_fully_connected2": "6272 8192 32768",
        "h2_reshape": "7×7×128 8×8×128 16×16×128",
        "active2_concat_y": "7×7×138 8×8×138 16×16×138",
        "g_deconv2d3": "14×14×128 16×16×128 32×32×128",
        "active3_concat_y": "14×14×138 16×16×138 32×32×138",
        "g_deconv2d4": "28×28×1 32×32×3 64×64×3",
        "generate_image": "28×28×1 32×32×3 64×64×3",
    },
    "discriminator": {
        "image_concat_y": "28×28×11 32×32×13 64×64×13",
        "d_conv2d1": "14×14×11 16×16×11 32×32×11",
        "lrelu1": "14×14×11 16×16×11 32×32×11",
        "h1_concat_yb": "14×14×21 16×16×21 32×32×21",
        "d_conv2d2": "7×7×74 8×8×74 16×16×74",
        "lrelu2": "7×7×74 8×8×74 16×16×74",
        "reshape_lrelu2_to_2d": "3626 4736 18944",
        "lrelu2_concat_y": "3636 4746 18954",
        "d_fully_connected3": "1024 1024 1024",
        "lrelu3": "1024 1024 1024",
        "lrelu3_concat_y": "1034 1034 1034",
        "d_result_withouts_sigmoid": "1 1 1",
        "discriminator_result_with_sigmoid": "1 1 1",
    },
}


@lru_cache(maxsize=None)
def get_layer_shapes(network, batch_size, image_shape):
    """The shape of each layer's output and of each op's, by name."""

    def create_input(*shape):
        return tf.placeholder(tf.float32, [batch_size, *shape])

    with tf.Graph().as_default() as graph:
        if network == "deepnn":
            x = create_input(np.prod(image_shape))
            output, _ = deepnn(x, keep_prob=1.0, image_shape=image_shape)
        elif network == "generator":
            x = create_input(Z_DIM)
            output = generator(x, create_input(10), image_shape=image_shape)
        else:
            x = create_input(*image_shape)
            output, _ = discriminator(x, create_input(10))
    ops = {op.name: op.outputs[0] for op in graph.get_operations() if op.outputs}
    by_scope = {name.replace("/BiasAdd", ""): tensor for name, tensor in ops.items()}
    layers = find_layers([x], output) if network == "deepnn" else by_scope
    return {name: tensor.shape for name, tensor in layers.items()}


@pytest.mark.parametrize(("network", "layer"), [(n, layer) for n in LAYERS for layer in LAYERS[n]])
def test_layer_shape_matches_post(network, layer):
    for image_shape, text in zip(IMAGE_SHAPES, LAYERS[network][layer].split()):
        for batch_size in (1, 64, None):
            shapes = get_layer_shapes(network, batch_size, image_shape)
            if layer not in shapes:
                pytest.fail(f"{network} has no layer named {layer}", pytrace=False)
            actual = shapes[layer].as_list()
            expected = [batch_size, *map(int, text.split("×"))]
            if actual != expected:
                pytest.fail(f"{layer} has shape {actual}; expected {expected}", pytrace=False)
