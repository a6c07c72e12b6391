"""Finds the layers of an unoptimized graph, so that those of an edited model can be shown too."""

from __future__ import annotations

from typing import Dict, List, Optional

from harness.tensorflow import tf

LAYER_OP_TYPES = ("AvgPool", "Conv2D", "DepthwiseConv", "MatMul", "MaxPool")


def find_layers(
    inputs: List[tf.Tensor], output: tf.Tensor, empty_scopes: Optional[Dict[str, str]] = None
) -> Dict[str, tf.Tensor]:
    """Each layer's output, in order, by scope.

    A layer starts at a convolution, a matmul or a pooling op. It includes the ops after that, such
    as a bias, batch norm and an activation, until its output is flattened or concatenated.

    If `empty_scopes`, from `find_empty_scopes`, is given, every top-level scope is a layer too.
    """
    layers: Dict[str, tf.Tensor] = {}
    layer_by_op = dict.fromkeys((tensor.op for tensor in inputs), "")  # ops downstream of inputs
    used_scopes = set()  # those that have named a convolution, a matmul or a pooling op
    for op in output.graph.get_operations():  # in the order of the model's lines
        sources = [tensor for tensor in op.inputs if tensor.op in layer_by_op]
        if not sources or op.type == "Shape" or not op.outputs:
            continue
        name = layer_by_op[sources[0].op]
        scope, is_scoped, _ = op.name.partition("/")
        if op.type.startswith(LAYER_OP_TYPES):
            name = op.name if scope in used_scopes else scope
            used_scopes.add(scope)
        elif empty_scopes is not None and is_scoped:
            name = name if name.startswith(f"{scope}/") else scope
        elif op.type == "ConcatV2" or _is_flattening(op, sources[0]):
            name = ""
        layer_by_op[op] = name
        if name:
            layers[name] = op.outputs[0]
        for scope, previous_op in (empty_scopes or {}).items():
            if previous_op == op.name:
                layers[scope] = op.outputs[0]
        if op is output.op:
            break
    return layers


def find_empty_scopes(graph: tf.Graph) -> Dict[str, str]:
    """Maps each top-level scope without ops, such as dropout at inference, to the preceding op."""
    op_names = {op.name.lower(): op.name for op in graph.get_operations()}
    used_scopes = {name.partition("/")[0] for name in op_names}
    empty_scopes = {}
    previous_op = ""
    # TensorFlow has no public list of scopes. This has every op and scope, lowercase and in order.
    for name in graph._names_in_use:
        previous_op = op_names.get(name, previous_op)
        if "/" not in name and name not in used_scopes:
            empty_scopes[name] = previous_op
    return empty_scopes


def _is_flattening(op: tf.Operation, source: tf.Tensor) -> bool:
    """A Squeeze only undoes the reshape in batch norm."""
    return op.type != "Squeeze" and (op.outputs[0].shape.ndims or 0) < (source.shape.ndims or 0)
