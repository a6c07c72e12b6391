"""`--init-from`: the weights that a new run takes from another."""

import numpy as np

from harness.errors import format_list
from harness.logs import logger
from harness.preprocessing.config import ImageShape
from harness.runs.checkpoints import Shapes, Weights
from harness.runs.config import Config
from harness.runs.directory import Run, State
from harness.tensorflow import tf
from harness.training.initial_weights import get_variables
from harness.training.network import Network
from harness.training.recipe import BaseRecipe


def load_pretrained_weights(
    source_run: Run, network: Network, recipe: BaseRecipe, config: Config
) -> Weights:
    """The weights of `source_run` for the new run `config`, with NaN for each new class.

    Classes match by name, between images of the same kind. A variable whose shape differs is left
    out.
    """
    class_names = config.class_names
    source_names = source_run.config.class_names
    is_same_kind = source_run.config.preprocessing.kind == config.preprocessing.kind
    source_indices = {name: index for index, name in enumerate(source_names) if is_same_kind}
    image_shape = config.preprocessing.image_shape
    shapes = _get_variable_shapes(network, recipe, len(class_names), image_shape)
    larger_shapes = _get_variable_shapes(network, recipe, len(class_names) + 1, image_shape)

    _, saved = source_run.checkpoints.read(shapes)
    if source_run.state == State.TRAINING:
        with network.trained_class(source_run) as trained:
            saved.update({name: trained.weights[name] for name in shapes.keys() & trained.weights})
    weights = {}
    for name, value in saved.items():
        if value.ndim != len(shapes[name]):
            continue
        # An axis that grows with the class count ends with one entry per class.
        for axis in np.flatnonzero(np.not_equal(shapes[name], larger_shapes[name])):
            offset = max(0, value.shape[axis] - len(source_names))
            indices = [source_indices.get(name, len(source_names)) + offset for name in class_names]
            padded = np.concatenate([value, np.full_like(value.take([0], axis), np.nan)], axis)
            value = padded.take([*range(offset), *indices], axis, mode="clip")
        if list(value.shape) == shapes[name]:
            weights[name] = value

    new_classes = [name for name in class_names if name not in source_indices]
    new_parts = [f"class {name}" for name in new_classes if recipe.uses_labels]
    new_parts += dict.fromkeys(name.partition("/")[0] for name in shapes if name not in weights)
    note = f", with random initial weights for {format_list(new_parts)}" if new_parts else ""
    logger.info(f"Fine-tuning {source_run}{note}")
    return weights


def _get_variable_shapes(
    network: Network, recipe: BaseRecipe, class_count: int, image_shape: ImageShape
) -> Shapes:
    with tf.Graph().as_default():
        network.build_signature(recipe, class_count, image_shape)
        return {name: variable.shape.as_list() for name, variable in get_variables().items()}
