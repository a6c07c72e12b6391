import numpy as np

import ops
from harness.runs.graph_runner import GraphRunner
from harness.runs.serialized_graph import Signature, serialize_graph
from harness.tensorflow import tf
from tests.support import sample_normal


def test_recalibration_gives_each_batch_norm_the_statistics_of_its_input():
    def build_signature():
        x = tf.placeholder(tf.float32, [None, 2, 2, 3], name="x")
        with tf.name_scope("outer"):  # which is in the ops' names, and not in the variables'
            h = 5 * ops.batch_norm_layer(x, is_train=False, name="first") + 2
            h = ops.batch_norm_layer(h, is_train=False, name="second")
        return Signature({"x": x}, {"h": h}, {"model": h})

    graph = serialize_graph(build_signature)
    weights = {name: np.full(3, "gamma" in name, np.float32) for name in graph.weight_shapes}
    x = 7 + 3 * sample_normal(50, 2, 2, 3)
    weights = GraphRunner(graph.optimized).recalibrate_batch_norm(weights, {"x:0": x})
    np.testing.assert_allclose(weights["first/moving_mean"], x.mean((0, 1, 2)), 1e-4)
    np.testing.assert_allclose(weights["first/moving_variance"], x.var((0, 1, 2)), 1e-4)
    np.testing.assert_allclose(weights["second/moving_mean"], 2, 1e-4)
    np.testing.assert_allclose(weights["second/moving_variance"], 25, 1e-4)
