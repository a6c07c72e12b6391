"""A run's initial weights: random ones or, with `--init-from`, those of a finished run."""

from __future__ import annotations

from typing import Callable, List

import numpy as np

from harness.errors import format_list
from harness.logs import logger
from harness.runs.checkpoints import Checkpoints, Shapes, Weights, assign_weights
from harness.runs.directory import Run
from harness.tensorflow import tf


def load_pretrained_weights(
    source: Run, build: Callable[[int], object], class_names: List[str]
) -> Weights:
    """The weights of `source`, with classes matched by name and NaN for each new class.

    `build(class_count)` builds the new run's model. A variable whose shape differs is left out.
    """
    source_names = source.config.class_names
    shapes = _get_variable_shapes(build, len(class_names))
    larger_shapes = _get_variable_shapes(build, len(class_names) + 1)
    weights = {}
    for name, value in Checkpoints(source.path).read(shapes).items():
        # An axis that grows with the class count ends with one entry per class.
        for axis in np.flatnonzero(np.not_equal(shapes[name], larger_shapes[name])):
            offset = value.shape[axis] - len(source_names)
            indices = [
                offset + source_names.index(class_name) if class_name in source_names else -1
                for class_name in class_names
            ]
            padded = np.concatenate([value, np.full_like(value.take([0], axis), np.nan)], axis)
            value = padded.take([*range(offset), *indices], axis)
        if list(value.shape) == shapes[name]:
            weights[name] = value

    new_parts = [f"class {name}" for name in class_names if name not in source_names]
    new_parts += dict.fromkeys(name.partition("/")[0] for name in shapes if name not in weights)
    note = f", with random initial weights for {format_list(new_parts)}" if new_parts else ""
    logger.info(f"Fine-tuning {source}{note}")
    return weights


def initialize_variables(session: tf.Session, scales: Weights, pretrained: Weights) -> None:
    """Runs the initializers, and then applies `pretrained` or else `scales`, by variable name."""
    # The local variables are those of any metric from tf.metrics.
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    names = {*scales, *pretrained}
    weights = session.run({v.op.name: v for v in tf.global_variables() if v.op.name in names})
    for name, value in weights.items():
        if name in pretrained:
            weights[name] = np.where(np.isnan(pretrained[name]), value, pretrained[name])
        else:
            weights[name] = scales[name] * value
    assign_weights(session, weights)


def _get_variable_shapes(build: Callable[[int], object], class_count: int) -> Shapes:
    with tf.Graph().as_default():
        build(class_count)
        return {variable.op.name: variable.shape.as_list() for variable in tf.global_variables()}
