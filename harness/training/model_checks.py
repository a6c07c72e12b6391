"""Checks an edited model by running its serialized graph on random inputs and weights."""

from __future__ import annotations

import re
import traceback
from contextlib import contextmanager
from typing import Callable, Dict, Iterator, List, Optional, Sequence

import numpy as np

from harness.errors import UserError
from harness.logs import logger
from harness.runs.directory import Run
from harness.runs.graph_runner import GraphRunner
from harness.runs.serialized_graph import SerializedGraph
from harness.seeds import hash_name
from harness.tensorflow import tf

PROBE_BATCH_SIZE = 4
RELATIVE_TOLERANCE = 0.01
RANGE_TOLERANCE = 1e-3  # tanh may exceed 1 by a rounding error


@contextmanager
def reject_keras_layers() -> Iterator[None]:
    """Keras layers neither share variables nor update batch norm in a TensorFlow 1 graph."""
    error = UserError(
        "the model has a Keras layer, which does not work in these graphs; "
        "use ops.fully_connected, ops.conv2d, ops.deconv2d or ops.batch_norm_layer"
    )

    def create_variable(next_creator: Callable, **kwargs: object) -> tf.Variable:
        callers = " ".join(
            frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None)
        )
        # tf.layers, which TensorFlow 1.15 has, is built on Keras but does work.
        if re.search(r"\bkeras\.", callers) and "python.layers." not in callers:
            raise error
        return next_creator(**kwargs)

    try:
        with tf.variable_creator_scope(create_variable):
            yield
    except AttributeError as cause:  # tf.layers with Keras 3
        if "Keras" in str(cause):
            raise error from cause
        raise


def check_model(graph: SerializedGraph) -> None:
    """Rejects a reshape that mixes examples, and layers that stay in training mode."""
    name = next(iter(graph.model_outputs))
    remedy = "if you changed a layer's width, change it in the reshape after that layer too"
    try:
        results = _run_probe(graph, [PROBE_BATCH_SIZE, PROBE_BATCH_SIZE, PROBE_BATCH_SIZE // 2])
    except tf.errors.InvalidArgumentError as error:
        raise UserError(f"the model fails at {error.node_def.name}; {remedy}") from error
    first, repeated, half_batch = (outputs[name] for outputs in results)
    if len(first) != PROBE_BATCH_SIZE:
        raise UserError(f"{name} has {len(first)} outputs for {PROBE_BATCH_SIZE} inputs; {remedy}")
    low, high = graph.output_range or (-np.inf, np.inf)
    if first.min() < low - RANGE_TOLERANCE or first.max() > high + RANGE_TOLERANCE:
        raise UserError(
            f"{name} outputs {first.min():.2f} to {first.max():.2f}, outside its declared "
            f"range of {low} to {high}; make its last activation match `get_output_range`"
        )
    is_deterministic = _are_close(first[0], repeated[0])
    if not (is_deterministic or graph.output_range):  # a generator may add noise to its images
        raise UserError(
            f"{name}'s output is random at inference; make the layer that you added depend on "
            "`train`, as in `dropout(h, 0.75 if train else 1.0, dropout_seed)`"
        )
    if is_deterministic and not _are_close(first[0], half_batch[0]):
        raise UserError(
            f"{name}'s output for one input depends on the rest of its batch; pass `train` on to "
            "the layer that you added, as in `ops.batch_norm_layer(h, is_train=train)`"
        )


def check_model_unchanged(run: Run, current: SerializedGraph) -> None:
    """Rejects `current`, the graph of the model files, if it is not the model of `run`."""
    remedy = "undo the edit to the model, or pass another --out"
    saved_shapes = run.checkpoints.read_shapes()
    for name, shape in current.weight_shapes.items():
        if saved_shapes.get(name, shape) != shape:
            raise UserError(
                f"{name} has shape {saved_shapes[name]} in the checkpoint of {run.path} and "
                f"{shape} in the model; {remedy}"
            )
    # A run without a stored graph gets the post's, which is not its own if the shapes differ.
    stored = run.read_graph()
    is_own_graph = run.config.has_graph or stored.weight_shapes.items() <= saved_shapes.items()
    if is_own_graph and not is_equivalent(stored, current):
        raise UserError(f"the model's outputs differ from those of {run.path}; {remedy}")


def is_equivalent(stored: SerializedGraph, current: SerializedGraph) -> bool:
    """Compares outputs, because the nodes differ between TensorFlow versions."""
    if not stored.weight_shapes.items() <= current.weight_shapes.items():
        return False
    expected, repeated = _run_probe(stored, [PROBE_BATCH_SIZE] * 2)
    (actual,) = _run_probe(current, [PROBE_BATCH_SIZE])
    if all(_are_close(expected[name], actual[name]) for name in expected):
        return True
    is_stochastic = not all(_are_close(expected[name], repeated[name]) for name in expected)
    if is_stochastic:
        logger.warning("The model is stochastic, so only its shapes were checked for edits")
    return is_stochastic


def _are_close(expected: np.ndarray, actual: np.ndarray) -> bool:
    return bool(np.abs(expected - actual).max() <= RELATIVE_TOLERANCE * np.abs(expected).max())


def _run_probe(graph: SerializedGraph, batch_sizes: List[int]) -> List[Dict[str, np.ndarray]]:
    """The model's outputs for each of `batch_sizes`, which take prefixes of one random batch."""
    weights = {}
    for name, shape in graph.weight_shapes.items():
        values = _generate_values(name, shape)
        # A kernel is scaled by its fan-in. A vector is positive, since it may be a variance.
        is_kernel = len(shape) > 1
        weights[name] = values / np.prod(shape[:-1]) ** 0.5 if is_kernel else abs(values) / 4

    runner = GraphRunner(graph.unoptimized)
    feed = {}
    for key, name in graph.inputs.items():
        tensor = runner.session.graph.get_tensor_by_name(name)
        values = _generate_values(key, tensor.shape.as_list())
        feed[name] = 128 + 63 * values if tensor.dtype == tf.uint8 else values
    return [
        runner.run(graph.model_outputs, weights, {name: feed[name][:size] for name in feed})
        for size in batch_sizes
    ]


def _generate_values(name: str, shape: Sequence[Optional[int]]) -> np.ndarray:
    """Pseudorandom float32 values in [-2, 2] that depend on `name` alone."""
    values = np.random.RandomState(hash_name(name)).uniform(-2, 2, 10_007)
    sizes = [PROBE_BATCH_SIZE if size is None else size for size in shape]
    return np.resize(np.float32(values), int(np.prod(sizes))).reshape(sizes)
