"""A model's layers, with their output shapes and parameter counts."""

from typing import Dict

import numpy as np

from harness.runs.graph_runner import GraphRunner
from harness.runs.layers import find_layers
from harness.runs.loading import extract_subgraph
from harness.runs.serialized_graph import SerializedGraph, TensorNames


def count_parameters(graph: SerializedGraph, tensors: TensorNames) -> Dict[str, int]:
    """For each of `tensors`, the parameters that it uses and no earlier one does."""
    shapes = graph.weight_shapes
    sizes = {name: int(np.prod(shapes[name])) for name in shapes if "/moving_" not in name}
    return {
        key: sum(
            sizes.pop(node.name, 0) for node in extract_subgraph(graph.unoptimized, [name]).node
        )
        for key, name in tensors.items()
    }


def print_layers(graph: SerializedGraph) -> None:
    get_tensor = GraphRunner(graph.unoptimized).session.graph.get_tensor_by_name
    inputs = list(map(get_tensor, graph.inputs.values()))
    for model, output_name in graph.model_outputs.items():
        layers = find_layers(inputs, get_tensor(output_name))
        tensors = {"": inputs[0].name, **{name: tensor.name for name, tensor in layers.items()}}
        counts = count_parameters(graph, tensors)
        print(f"{model:30}{'Output shape':16}{'Parameters':>12}")
        for name, tensor in layers.items():
            shape = "×".join(map(str, tensor.shape.as_list()[1:]))
            print(f"  {name:28}{shape:16}{counts[name]:12,}")
        print(f"  {'Total':44}{sum(counts.values()) - counts['']:12,}")
        inputs = [get_tensor(output_name)]  # each model's input is the previous one's output
