"""Scores images with a trained discriminator, independently of each other.

In training its batch norm uses batch statistics, so a batch of one would always get the same score.
Here they are frozen at those of one reference batch (reference batch norm; Salimans et al., 2016).
"""

import copy

import numpy as np

from harness.errors import UserError
from harness.fast_ops import run_in_batches
from harness.imaging.pixels import convert_range, flatten_examples
from harness.runs.layers import find_layers
from harness.runs.loading import TrainedNetwork
from harness.tensorflow import tf

MEAN_INPUT_INDEX = 3  # of a FusedBatchNorm op. The variance follows it


class DiscriminatorScorer:
    """`images` (uint8) and their one-hot labels `y` are the reference batch."""

    def __init__(self, network: TrainedNetwork, images: np.ndarray, y: np.ndarray) -> None:
        self._graph = network.graph
        if "discriminator" not in self._graph.model_outputs:
            raise UserError(
                f"{network.run.path} has a legacy format that stores no discriminator; "
                "train a new run, or pass this one to --init-from"
            )
        logits_name = self._graph.model_outputs["discriminator"]
        graph_def = copy.deepcopy(self._graph.unoptimized)
        nodes = [n for n in graph_def.node if "BatchNorm" in n.op and n.name.startswith("d_")]
        with network.create_session(graph_def, [logits_name]) as session:
            fetches = [(f"{node.name}:1", f"{node.name}:2") for node in nodes]  # mean, variance
            statistics = session.run(fetches, self._get_feed_dict(images, y))
        for node, values in zip(nodes, statistics):
            node.attr["is_training"].b = False
            for index, value in enumerate(values, MEAN_INPUT_INDEX):
                with tf.Graph().as_default():
                    constant = tf.constant(value, name=f"{node.name}/frozen_{index}").op.node_def
                graph_def.node.append(constant)
                node.input[index] = constant.name
        self._session = network.create_session(graph_def, [logits_name])
        self._logits = self._session.graph.get_tensor_by_name(logits_name)
        inputs = self._session.graph.get_tensor_by_name(self._graph.model_outputs["generator"])
        *_, self._features, _ = inputs, *find_layers([inputs], self._logits).values()

    def compute_logits(self, images: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The discriminator's outputs before the sigmoid, `[N]`."""
        (logits,) = run_in_batches(self._session, [self._logits], self._get_feed_dict(images, y))
        return logits[:, 0]

    def extract_features(self, images: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The last hidden layer's output, flattened."""
        feed = self._get_feed_dict(images, y)
        return flatten_examples(run_in_batches(self._session, [self._features], feed)[0])

    def _get_feed_dict(self, images: np.ndarray, y: np.ndarray) -> dict:
        """The stored discriminator's input is the generator's output, so `images` replace that."""
        images = images[..., None] if images.ndim == 3 else images
        pixels = convert_range(np.float32(images), (0, 255), self._graph.output_range)
        return {self._graph.model_outputs["generator"]: pixels, self._graph.inputs["y"]: y}
