"""A network restored from a run for inference, and its export as a SavedModel."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Dict, Iterable, List, TypeVar

import numpy as np

from harness import fast_ops, outputs, run_files
from harness.data.examples import normalize_class_name
from harness.errors import UserError, format_list
from harness.filesystem import PathLike, write_atomically, write_json
from harness.runs.checkpoints import Checkpoints, Weights
from harness.runs.directory import Run
from harness.runs.serialized_graph import TensorNames, freeze_weights
from harness.tensorflow import tf

# TensorFlow folds what depends only on constants, but a graph with large ones is slow to start.
MAX_CONSTANT_SIZE = 500_000  # elements
EMA_PREFIX = "average/"  # of the variable that has another's exponential moving average
Self = TypeVar("Self", bound="TrainedNetwork")


class TrainedNetwork:
    """Owns its graph and its session, so that several can be open at once."""

    default_weights: Weights = {}  # for the variables that only a final checkpoint has

    def __init__(
        self, run: Run, optimize: bool = True, directory: str = run_files.CHECKPOINTS
    ) -> None:
        self.run = run
        self.class_names = list(run.config.class_names)
        self.preprocessing = run.config.preprocessing
        self.image_shape = self.preprocessing.image_shape
        self.graph = run.read_graph()
        self.checkpoints = Checkpoints(run.path, directory)
        shapes = self.graph.weight_shapes
        is_final = run.finished and directory == run_files.CHECKPOINTS
        step, saved = self.checkpoints.read([*shapes, *(EMA_PREFIX + name for name in shapes)])
        self.step = run.steps if is_final else step
        saved = {**self.default_weights, **saved}
        self.weights = {name: saved[name] for name in shapes if name in saved}
        for name, shape in shapes.items():
            if name not in self.weights or list(self.weights[name].shape) != shape:
                raise UserError(
                    f"the checkpoint of {run.path} has no {name} of shape {shape}; if an earlier "
                    "release trained an edited model, make that edit and use --init-from"
                )
        if self.step < run.steps:
            averages = {name: saved.get(EMA_PREFIX + name, saved[name]) for name in shapes}
            self.weights = self.finalize_weights(averages)
        with fast_ops.enabled(optimize):
            graph_def = self.graph.optimized if fast_ops.is_enabled() else self.graph.unoptimized
        tensors = [*self.graph.outputs.values(), *self.graph.layers.values()]
        self._sessions: List[tf.Session] = []
        self.session = self.create_session(graph_def, tensors, optimize)
        self._callables = fast_ops.CallableCache(self.session)

    def finalize_weights(self, weights: Weights) -> Weights:
        """The `weights` of a mid-run checkpoint, as the end of training would leave them."""
        return weights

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
        self._sessions.append(session)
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
        inputs = {
            key: tensor
            for key, tensor in self.get_tensors(self.graph.inputs).items()
            if tensor.op.type != "PlaceholderWithDefault"
        }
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
        for session in self._sessions:
            session.close()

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

    def find_class_indices(self, labels: Any) -> List[int]:
        """The index in `class_names` of a label, or of each of several. 3 means "3"."""
        indices = {name: index for index, name in enumerate(self.class_names)}
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            labels = [labels]
        try:
            return [indices[normalize_class_name(label)] for label in labels]
        except KeyError as error:
            choices = format_list(self.class_names, 62)
            raise UserError(
                f"{self.run.path} has no class {error}; choose from {choices}"
            ) from None

    def to_image_batch(self, images: np.ndarray, allow_float: bool = False) -> np.ndarray:
        """Validates `images`. One image becomes a batch of one."""
        images = np.asarray(images)
        shape = self.preprocessing.array_shape
        if images.shape == shape:
            images = images[None]
        is_float = allow_float and images.dtype.kind == "f" and np.all(abs(images - 0.5) < 0.501)
        if not (images.dtype == np.uint8 or is_float) or images.shape[1:] != shape:
            raise UserError(
                f"images are {images.dtype} {list(images.shape)}; expected uint8 "
                f"[N, {format_list(shape)}], 0 to 255" + ", or float, 0 to 1" * allow_float
            )
        return images


def broadcast_classes(classes: List[int], image_count: int) -> np.ndarray:
    if len(classes) not in (1, image_count):
        raise UserError(f"there are {image_count:,} images; pass one label, or one for each")
    return np.resize(np.array(classes, int), image_count)


def extract_subgraph(graph_def: tf.GraphDef, tensors: Iterable[str]) -> tf.GraphDef:
    return tf.graph_util.extract_sub_graph(graph_def, [name.partition(":")[0] for name in tensors])
