"""A model's layers, with their output shapes and parameter counts."""

from __future__ import annotations

from typing import Callable, Dict, Mapping

from harness.runs.layers import find_layers
from harness.runs.loading import extract_subgraph
from harness.runs.serialized_graph import Signature
from harness.tensorflow import tf


def count_parameters(graph_def: tf.GraphDef, tensors: Mapping[str, str]) -> Dict[str, int]:
    """For each of `tensors`, the trainable parameters that it uses and no earlier one does."""
    sizes = {
        variable.op.name: variable.shape.num_elements() for variable in tf.trainable_variables()
    }
    return {
        key: sum(sizes.pop(node.name, 0) for node in extract_subgraph(graph_def, [name]).node)
        for key, name in tensors.items()
    }


def print_layers(build: Callable[[], Signature]) -> None:
    with tf.Graph().as_default() as graph:
        signature = build()
        inputs = list(signature.inputs.values())
        graph_def = graph.as_graph_def()
        for model, output in signature.model_outputs.items():
            layers = find_layers(inputs, output)
            tensors = {"": inputs[0].name, **{name: t.name for name, t in layers.items()}}
            counts = count_parameters(graph_def, tensors)
            print(f"{model:30}{'Output shape':16}{'Parameters':>12}")
            for name, tensor in layers.items():
                shape = "×".join(map(str, tensor.shape.as_list()[1:]))
                print(f"  {name:28}{shape:16}{counts[name]:12,}")
            print(f"  {'Total':44}{sum(counts.values()) - counts['']:12,}")
            inputs = [output]  # the discriminator follows the generator
