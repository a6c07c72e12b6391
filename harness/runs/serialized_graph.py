"""The inference graph that a run stores, so that later edits to the model do not affect it.

In this graph each variable has become a placeholder, whose value comes from the checkpoint.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Dict, List, Sequence, Tuple

from google.protobuf.message import DecodeError

from harness import compat, fast_ops
from harness.errors import UserError
from harness.filesystem import read_json, write_bytes, write_json
from harness.runs.checkpoints import Shapes, Weights
from harness.runs.layers import find_empty_scopes, find_layers
from harness.tensorflow import tf

Tensors = Dict[str, "tf.Tensor"]
TensorNames = Dict[str, str]
UNOPTIMIZED_FILE = "plain.pb"
OPTIMIZED_FILE = "fast.pb"


@dataclass(frozen=True)
class Signature:
    """A model's named tensors."""

    inputs: Tensors
    outputs: Tensors
    # What each model function returns: `deepnn`, or `generator` and then `discriminator`.
    model_outputs: Tensors
    # If the first of those is an image, its values for black and white.
    output_range: Sequence[int] = ()


@dataclass(frozen=True)
class SerializedGraph:
    unoptimized: tf.GraphDef
    optimized: tf.GraphDef  # the same computation, with the graph rewrites of `fast_ops`
    inputs: TensorNames
    outputs: TensorNames
    model_outputs: TensorNames
    layers: TensorNames  # the output of each layer, by scope
    weight_shapes: Shapes
    output_range: Sequence[int]
    empty_scopes: Dict[str, str]  # see `find_empty_scopes`

    def write(self, directory: Path) -> None:
        graph_defs = {UNOPTIMIZED_FILE: self.unoptimized, OPTIMIZED_FILE: self.optimized}
        for name, graph_def in graph_defs.items():
            write_bytes(directory / name, graph_def.SerializeToString())
        tensors = {
            "inputs": self.inputs,
            "outputs": self.outputs,
            "last_layers": self.model_outputs,
            "layers": self.layers,
            "weights": self.weight_shapes,
            "output_range": self.output_range,
            "empty_scopes": self.empty_scopes,
        }
        write_json(directory / "tensors.json", tensors)

    @classmethod
    def read(cls, directory: Path) -> SerializedGraph:
        try:
            tensors = read_json(directory / "tensors.json")
            return cls(
                unoptimized=_read_graph_def(directory / UNOPTIMIZED_FILE),
                optimized=_read_graph_def(directory / OPTIMIZED_FILE),
                inputs=tensors["inputs"],
                outputs=tensors["outputs"],
                model_outputs=tensors["last_layers"],
                layers=tensors["layers"],
                weight_shapes=tensors["weights"],
                output_range=tensors.get("output_range", (0, 1)),
                empty_scopes=tensors.get("empty_scopes", compat.LEGACY_EMPTY_SCOPES),
            )
        except (FileNotFoundError, DecodeError, KeyError, TypeError) as error:
            raise UserError(f"{directory} is corrupt or missing; restore it from a copy") from error


def serialize_graph(build: Callable[[], Signature], optimize: bool = True) -> SerializedGraph:
    """Calls `build` in a new graph and, if `optimize`, once more with the graph rewrites."""
    with tf.Graph().as_default() as graph, fast_ops.enabled(False):
        signature = build()
        shapes = {variable.op.name: variable.shape.as_list() for variable in tf.global_variables()}
    model_outputs = list(signature.model_outputs.values())
    layers = find_layers(list(signature.inputs.values()), model_outputs[0])
    empty_scopes = find_empty_scopes(graph)
    unoptimized = _replace_variables(graph, [*signature.outputs.values(), *model_outputs])

    optimized = unoptimized
    if optimize:
        with tf.Graph().as_default() as graph, fast_ops.enabled():
            build()  # tensors keep their names, because each rewrite has a scope of its own
        optimized = _replace_variables(graph, [*signature.outputs.values(), *layers.values()])

    return SerializedGraph(
        unoptimized,
        optimized,
        _get_names(signature.inputs),
        _get_names(signature.outputs),
        _get_names(signature.model_outputs),
        _get_names(layers),
        {node.name: shapes[node.name] for node in unoptimized.node if node.name in shapes},
        signature.output_range,
        empty_scopes,
    )


def read_graph_key(directory: Path) -> Tuple[int, bytes]:
    """The version of the graph's TensorFlow, and the graph with its attributes in a fixed order."""
    from tensorboard.compat.proto.graph_pb2 import GraphDef  # it does not import TensorFlow

    try:
        graph_def = GraphDef.FromString((directory / UNOPTIMIZED_FILE).read_bytes())
    except (FileNotFoundError, DecodeError):  # it is then equal to no other
        return 0, bytes(directory)
    return graph_def.versions.producer, graph_def.SerializeToString(deterministic=True)


def freeze_weights(graph_def: tf.GraphDef, weights: Weights) -> tf.GraphDef:
    """A copy of `graph_def` in which the placeholders that `weights` names are constants."""
    frozen = tf.GraphDef()
    frozen.CopyFrom(graph_def)
    for node in frozen.node:
        if node.name in weights:
            node.op = "Const"
            del node.attr["shape"]
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(weights[node.name]))
    return frozen


def _get_names(tensors: Tensors) -> TensorNames:
    return {key: tensor.name for key, tensor in tensors.items()}


def _read_graph_def(path: Path) -> tf.GraphDef:
    graph_def = tf.GraphDef.FromString(path.read_bytes())
    if not graph_def.versions.producer:  # the last field in the file, so the file is truncated
        raise DecodeError
    return _strip_attributes(graph_def)


def _replace_variables(graph: tf.Graph, outputs: List[tf.Tensor]) -> tf.GraphDef:
    """The subgraph that computes `outputs`, with a placeholder for each variable."""
    graph_def = _strip_attributes(graph.as_graph_def())
    for node in graph_def.node:
        node.input[:] = [name for name in node.input if not name.startswith("^")]  # control inputs
        obsolete_keys = set()
        if node.op in ("VarHandleOp", "VariableV2"):
            node.op = "Placeholder"
            obsolete_keys = set(node.attr) - {"dtype", "shape"}
        elif node.op == "ReadVariableOp":
            node.op = "Identity"
            obsolete_keys = set(node.attr)
            node.attr["T"].CopyFrom(node.attr["dtype"])
        for key in obsolete_keys:
            del node.attr[key]
    return tf.graph_util.extract_sub_graph(graph_def, [tensor.op.name for tensor in outputs])


def _strip_attributes(graph_def: tf.GraphDef) -> tf.GraphDef:
    """Removes the attributes that have default values, or that this TensorFlow does not know.

    TensorFlow 2 has added attributes to old ops, and 1.15 rejects a graph that has them.
    """
    with tf.Graph().as_default():
        meta_graph = tf.train.export_meta_graph(graph_def=graph_def, strip_default_attrs=True)
    op_defs = meta_graph.meta_info_def.stripped_op_list.op
    known_keys = {op.name: {attribute.name for attribute in op.attr} for op in op_defs}
    for node in meta_graph.graph_def.node:
        for key in set(node.attr) - known_keys[node.op]:
            del node.attr[key]
    return meta_graph.graph_def
