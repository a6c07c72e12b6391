"""Helpers for the tests that use TensorFlow."""

import os
import signal

import numpy as np

from harness.tensorflow import tf
from harness.training.loop import TrainingLoop


def stop_after_step(monkeypatch, step):
    """Presses Ctrl-C during that step of the next run."""
    log_metrics = TrainingLoop.log_metrics

    def log_and_stop(self, metrics):
        log_metrics(self, metrics)
        if self.step == step:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(TrainingLoop, "log_metrics", log_and_stop)


def read_weights(run_path):
    reader = tf.train.load_checkpoint(str(run_path / "checkpoints"))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def get_shapes(variables):
    return {variable.op.name: variable.shape.as_list() for variable in variables}


def count_parameters(scope=None):
    return sum(np.prod(shape) for shape in get_shapes(tf.trainable_variables(scope)).values())


def run_saved_model(path, **inputs):
    with tf.Graph().as_default(), tf.Session() as session:
        model = tf.saved_model.loader.load(session, ["serve"], str(path))
        # Inside a function TensorFlow 2 leaves attributes that 1.15 does not know.
        assert not model.graph_def.library.function
        assert not [node.name for node in model.graph_def.node if "fast" in node.name]
        serving = model.signature_def["serving_default"]
        assert set(serving.inputs) == set(inputs)
        feed = {serving.inputs[key].name: value for key, value in inputs.items()}
        return session.run({key: info.name for key, info in serving.outputs.items()}, feed)
