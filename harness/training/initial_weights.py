"""Initializes a run's variables. A random value depends only on the seed and the variable's name.

TensorFlow seeds a random op by its position in the graph, so adding one layer would otherwise
change the initial weights of all the later ones.
"""

from __future__ import annotations

from typing import Dict, Iterator

import numpy as np

from harness.runs.checkpoints import Scales, Weights
from harness.seeds import hash_name
from harness.tensorflow import tf

STATELESS_OPS = {
    "RandomStandardNormal": "stateless_normal",
    "RandomUniform": "stateless_uniform",
    "TruncatedNormal": "stateless_truncated_normal",
}


def initialize_variables(
    session: tf.Session, seed: int, scales: Scales, pretrained: Weights
) -> None:
    """Runs the initializers, and then applies `pretrained` or else `scales`, by variable name.

    A NaN in `pretrained` keeps its initial value.
    """
    variables = get_variables()
    replacements = {}
    for name, variable in variables.items():
        for index, op in enumerate(_iterate_random_ops(variable.initializer)):
            sample = getattr(tf.random, STATELESS_OPS[op.type])
            values = sample(
                op.inputs[0], [seed, hash_name(name) + index], dtype=op.outputs[0].dtype
            )
            replacements[op.outputs[0]] = values
    # The local variables are those of any metric from tf.metrics.
    initializers = [tf.global_variables_initializer(), tf.local_variables_initializer()]
    session.run(initializers, session.run(replacements))

    # TensorFlow starts RMSProp's mean square at 1, which makes the first hundred updates tiny.
    scales = {**scales, **{name: np.zeros(1) for name in variables if name.endswith("/RMSProp")}}
    weights = session.run(
        {name: variables[name] for name in variables.keys() & {*scales, *pretrained}}
    )
    for name, value in weights.items():
        if name in pretrained:
            weights[name] = np.where(np.isnan(pretrained[name]), value, pretrained[name])
        else:
            weights[name] = scales[name] * value
    assign_weights(session, weights)


def get_variables() -> Dict[str, tf.Variable]:
    """The default graph's variables, by name."""
    return {variable.op.name: variable for variable in tf.global_variables()}


def assign_weights(session: tf.Session, weights: Weights) -> None:
    """Sets each variable that `weights` names, without adding an op."""
    variables = get_variables()
    initializers = {variables[name].initializer: value for name, value in weights.items()}
    session.run(list(initializers), {op.inputs[1]: value for op, value in initializers.items()})


def _iterate_random_ops(op: tf.Operation) -> Iterator[tf.Operation]:
    if op.type in STATELESS_OPS:
        yield op
    for tensor in op.inputs:
        yield from _iterate_random_ops(tensor.op)
