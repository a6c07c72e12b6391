"""A network restored from a run for inference, and its export as a SavedModel."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Dict, Iterable, TypeVar

import numpy as np

from harness import fast_ops, outputs
from harness.errors import UserError
from harness.filesystem import PathLike, write_atomically, write_json
from harness.runs.checkpoints import Checkpoints
from harness.runs.directory import Run
from harness.runs.serialized_graph import TensorNames, freeze_weights
from harness.tensorflow import tf

# TensorFlow folds what depends only on constants, but a graph with large ones is slow to start.
MAX_CONSTANT_SIZE = 500_000  # elements
Self = TypeVar("Self", bound="TrainedNetwork")


class TrainedNetwork:
    """Owns its graph and its session, so that several can be open at once."""

    def __init__(self, run: Run, optimize: bool = True, directory: str = "checkpoints") -> None:
        self.run = run
        self.class_names = list(run.config.class_names)
        self.graph = run.read_graph()
        checkpoints = Checkpoints(run.path, directory)
        self.step = run.steps
        if not run.finished or directory != "checkpoints":
            self.step = checkpoints.read_state().step
        # Read once, because a run that is still training replaces its checkpoint.
        self.weights = checkpoints.read(self.graph.weight_shapes)
        for name, shape in self.graph.weight_shapes.items():
            if name not in self.weights or list(self.weights[name].shape) != shape:
                raise UserError(
                    f"the checkpoint of {run.path} has no {name} of shape {shape}; if an earlier "
                    "release trained an edited model, make that edit and use --init-from"
                )
        if self.step < run.steps:
            self.finalize_weights(checkpoints)
        with fast_ops.enabled(optimize):
            graph_def = self.graph.optimized if fast_ops.is_enabled() else self.graph.unoptimized
        tensors = [*self.graph.outputs.values(), *self.graph.layers.values()]
        self.session = self.create_session(graph_def, tensors, optimize)
        self._callables = fast_ops.CallableCache(self.session)

    def finalize_weights(self, checkpoints: Checkpoints) -> None:
        """Applies to the weights of a mid-run checkpoint what the end of training would."""

    def create_session(
        self, graph_def: tf.GraphDef, tensors: Iterable[str], optimize: bool = True
    ) -> tf.Session:
        """A session for the subgraph of `graph_def` that computes `tensors`, with its weights."""
        graph_def = extract_subgraph(graph_def, tensors)
        constants = {}
        with tf.Graph().as_default(), fast_ops.enabled(optimize):
            input_map = {}
            feed = {}
            for name, value in self.weights.items():
                # On one image, oneDNN's convolution is 100 times slower with a variable filter.
                if value.size <= MAX_CONSTANT_SIZE or value.ndim == 4:
                    constants[name] = value
                elif any(node.name == name for node in graph_def.node):
                    placeholder = tf.placeholder(value.dtype, value.shape)
                    feed[placeholder] = value
                    input_map[f"{name}:0"] = tf.Variable(placeholder, use_resource=True).value()
            tf.import_graph_def(freeze_weights(graph_def, constants), input_map, name="")
            session = tf.Session(config=fast_ops.session_config())
            session.run(tf.global_variables_initializer(), feed)
        return session

    def export(self, out: PathLike) -> None:
        """Writes a SavedModel without graph rewrites, and the class names, to a new directory."""
        from tensorflow.core.protobuf import saved_model_pb2

        out = Path(out)
        outputs.check_directory(out)
        graph_def = extract_subgraph(self.graph.unoptimized, self.graph.outputs.values())
        model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
        frozen = freeze_weights(graph_def, self.weights)
        meta_graph = model.meta_graphs.add(graph_def=frozen)
        meta_graph.meta_info_def.tags.append("serve")
        inputs = self.get_tensors(self.graph.inputs)
        if not self.class_names:  # an unconditional generator's empty `y` has a default
            del inputs["y"]
        with self.session.graph.as_default():
            signature = tf.saved_model.predict_signature_def(
                inputs, self.get_tensors(self.graph.outputs)
            )
        meta_graph.signature_def["serving_default"].CopyFrom(signature)
        # Python writes the files: TensorFlow 2 cannot create a non-ASCII directory on Windows.
        with write_atomically(out) as temp_path:
            (temp_path / "variables").mkdir(parents=True)
            (temp_path / "saved_model.pb").write_bytes(model.SerializeToString())
            write_json(temp_path / "assets.extra" / "class_names.json", self.class_names)

    def close(self) -> None:
        self.session.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def get_tensors(self, names: TensorNames) -> Dict[str, tf.Tensor]:
        return {key: self.session.graph.get_tensor_by_name(name) for key, name in names.items()}

    def run_graph(self, fetches: TensorNames, **inputs: np.ndarray) -> Dict[str, np.ndarray]:
        """Evaluates `fetches` in batches, for `inputs` that are named as in the signature."""
        placeholders = self.get_tensors(self.graph.inputs)
        feed = {placeholders[key]: value for key, value in inputs.items()}
        tensors = list(self.get_tensors(fetches).values())
        return dict(zip(fetches, fast_ops.run_in_batches(self._callables, tensors, feed)))


def to_image_batch(images: np.ndarray) -> np.ndarray:
    """`images` as uint8 `[N, 28, 28]`. One `[28, 28]` image becomes a batch of one."""
    images = np.asarray(images)
    if images.shape == (28, 28):
        images = images[None]
    if images.dtype != np.uint8 or images.shape[1:] != (28, 28):
        raise UserError(
            f"images are {images.dtype} {list(images.shape)}; expected uint8 [N, 28, 28], 0 to 255"
        )
    return images


def extract_subgraph(graph_def: tf.GraphDef, tensors: Iterable[str]) -> tf.GraphDef:
    return tf.graph_util.extract_sub_graph(graph_def, [name.partition(":")[0] for name in tensors])
