"""Runs an inference graph on weights that are fed, so that they can change between calls."""

from __future__ import annotations

import copy
from typing import Any, Dict, Iterator, Tuple

import numpy as np

from harness import fast_ops
from harness.runs.checkpoints import Weights
from harness.tensorflow import tf

Feed = Dict[str, np.ndarray]  # by tensor name
RECALIBRATION_BATCH_SIZE = 500


class GraphRunner:
    def __init__(self, graph_def: tf.GraphDef) -> None:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(copy.deepcopy(graph_def), name="")  # it modifies its argument
            self._batch_norms = {
                scope: (values, *tf.nn.moments(values, list(range(values.shape.ndims - 1))))
                for scope, values in _iterate_batch_norms(graph)
            }
            self.session = tf.Session(config=fast_ops.session_config())
        self._node_names = {node.name for node in graph_def.node}

    def run(self, fetches: Any, weights: Weights, feed: Feed) -> Any:
        weight_feed = {f"{name}:0": weights[name] for name in self._node_names & weights.keys()}
        return self.session.run(fetches, {**weight_feed, **feed})

    def run_in_batches(self, fetch: str, weights: Weights, feed: Feed) -> np.ndarray:
        batches = fast_ops.iterate_batches(len(next(iter(feed.values()))))
        feeds = ({name: rows[batch] for name, rows in feed.items()} for batch in batches)
        return np.concatenate([self.run(fetch, weights, batch_feed) for batch_feed in feeds])

    def recalibrate_batch_norm(self, weights: Weights, feed: Feed) -> Weights:
        """`weights`, with each batch norm's statistics replaced by those of the batch `feed`.

        The moving statistics lag the weights in a short run, and do not fit an average of weights.
        """
        weights = dict(weights)
        feed = dict(feed)
        for scope, fetches in self._batch_norms.items():  # each depends on the earlier ones
            values, mean, variance = self.run(fetches, weights, feed)
            feed[fetches[0].name] = values  # so that the earlier layers do not run again
            weights.update({f"{scope}/moving_mean": mean, f"{scope}/moving_variance": variance})
        return weights


def _iterate_batch_norms(graph: tf.Graph) -> Iterator[Tuple[str, tf.Tensor]]:
    """The variable scope and the input of each `tf.nn.batch_normalization` with moving statistics.

    That function multiplies the input by its scale in `mul_1`, and the mean in `mul_2`.
    """
    for op in graph.get_operations():
        if op.name.endswith("batchnorm/mul_2"):
            mean = op.inputs[0].op
            while mean.type == "Identity":
                mean = mean.inputs[0].op
            scope, _, name = mean.name.rpartition("/")
            if name == "moving_mean":
                yield scope, graph.get_operation_by_name(f"{op.name[:-1]}1").inputs[0]
