"""A trained generator."""

from pathlib import Path
from typing import Any, Dict, Iterable, List, Optional, Tuple

import numpy as np
from scipy.special import expit

from dcgan.discriminator_scoring import DiscriminatorScorer
from dcgan.projection import Projector
from harness import run_files
from harness.data.examples import MAX_IMAGES
from harness.errors import UserError
from harness.fast_ops import iterate_batches
from harness.filesystem import PathLike
from harness.logs import logger
from harness.runs.checkpoints import Checkpoints, Weights
from harness.runs.directory import Run, resolve_run
from harness.runs.graph_runner import RECALIBRATION_BATCH_SIZE, GraphRunner
from harness.runs.loading import TrainedNetwork, broadcast_classes
from harness.runs.serialized_graph import SerializedGraph

REFERENCE_BATCH_SIZE = 200  # samples whose statistics the discriminator's batch norm uses
LATENT_BATCH_SIZE = 2000  # all latent vectors at once would take more memory than the images
Labels = Optional[Iterable[object]]


def load(run: Optional[PathLike] = None, checkpoint: str = "last") -> "Generator":
    """The generator of the run directory `run`, by default the newest finished one in runs/.

    The run may be unfinished. `checkpoint="best"` selects the checkpoint with the lowest
    Fréchet distance, or the last one if none is clearly better.
    """
    if checkpoint not in ("last", "best"):
        raise UserError(f"checkpoint is {checkpoint!r}; expected 'last' or 'best'")
    resolved = resolve_run(run, "dcgan")
    if checkpoint == "best":
        if Checkpoints(resolved.path, run_files.BEST_CHECKPOINT).find_latest_step():
            return Generator(resolved, directory=run_files.BEST_CHECKPOINT)
        logger.info(f"No earlier checkpoint of {resolved.path} is clearly better than its last")
    return Generator(resolved)


class Generator(TrainedNetwork):
    """Images are uint8 `[N, size, size]`, and `[..., 3]` for color.

    Labels are class names (3 means "3"); None means all. An unconditional generator has no
    `class_names`, and takes None for labels.
    """

    # Built on first use.
    _projector: Optional[Projector] = None
    _scorer: Optional[DiscriminatorScorer] = None

    def __init__(
        self, run: Run, optimize: bool = True, directory: str = run_files.CHECKPOINTS
    ) -> None:
        super().__init__(run, optimize, directory)
        self.z_dim = int(self.get_tensors(self.graph.inputs)["z"].shape[1])
        if run.config.settings["unconditional"]:
            self.class_names = []

    def finalize_weights(self, weights: Weights) -> Weights:
        """Without the run's data, batch norm is recalibrated on equally many of each class."""
        runner = GraphRunner(self.graph.optimized)
        return recalibrate_generator(runner, self.graph, weights, np.arange(len(self.class_names)))

    def sample(
        self, labels: Labels = None, seed: int = 0, count: Optional[int] = None
    ) -> np.ndarray:
        """One image per label, or `count` images that cycle through `labels`."""
        classes = self.get_class_indices(labels)
        count = len(classes) if count is None else count
        if not 0 <= count <= MAX_IMAGES or (count and not classes):
            raise UserError(f"expected at least one label, and a count of at most {MAX_IMAGES:,}")
        cycle = np.resize(np.array(classes, np.int32), count)
        random = _create_random_state(seed)
        images = np.empty((count, *self.preprocessing.array_shape), np.uint8)
        for batch in iterate_batches(count, LATENT_BATCH_SIZE):
            y = self.encode_labels(cycle[batch])
            images[batch] = self.generate(sample_latents(random, len(y), self.z_dim), y)
        return images

    def interpolate(
        self, labels: Labels = None, seed: int = 0, steps: int = 10, loop: bool = False
    ) -> np.ndarray:
        """Interpolates from each label to the next, with `steps` images per segment.

        Between two classes z is fixed, and so is the style. Where a label repeats, z is
        interpolated; a single label gives three such segments. `loop` returns to the start.
        """
        classes = self.get_class_indices(labels)
        if not classes or steps < 1:
            raise UserError("expected at least one label, and at least one step")
        keyframes = classes * 4 if len(classes) == 1 else classes
        z_indices = np.cumsum([0, *np.equal(keyframes[:-1], keyframes[1:])])
        z = sample_latents(_create_random_state(seed), len(keyframes), self.z_dim)[z_indices]
        y = self.encode_labels(keyframes)

        frame_count = len(keyframes) * steps if loop else (len(keyframes) - 1) * steps + 1
        start, offsets = np.divmod(np.arange(frame_count), steps)
        end = (start + 1) % len(keyframes)
        t = (offsets / steps)[:, None]
        z = (1 - t) * z[start] + t * z[end]
        y = (1 - t) * y[start] + t * y[end]
        # A blend of independent latent vectors has a standard deviation scaled by hypot(t, 1 - t).
        is_blend = (z_indices[start] != z_indices[end])[:, None]
        return self.generate(z / np.where(is_blend, np.hypot(t, 1 - t), 1), y)

    def generate(self, z: np.ndarray, y: Optional[np.ndarray] = None) -> np.ndarray:
        """Images for latent vectors `[N, z_dim]` and one-hot labels `[N, classes]`."""
        return self._run_generator(self.graph.outputs, z, y)["images"]

    def layers(self, z: np.ndarray, y: Optional[np.ndarray] = None) -> Dict[str, np.ndarray]:
        """The output of each of the generator's layers, in order, by scope."""
        return self._run_generator(self.graph.layers, z, y)

    def project(self, images: np.ndarray, labels: Labels = None) -> np.ndarray:
        """float32 `[N, z_dim]`: the latent vector that best reconstructs each image."""
        images, y = self._prepare_inputs(images, labels)
        self._projector = self._projector or Projector(self)
        z = np.empty((len(images), self.z_dim), np.float32)
        for batch in iterate_batches(len(images)):
            z[batch] = self._projector.project_images(images[batch], y[batch])
        return z

    def discriminate(self, images: np.ndarray, labels: Labels = None) -> np.ndarray:
        """`[N]`: the sigmoid of each logit. Only under a cross-entropy loss is it a probability."""
        return expit(self.compute_discriminator_logits(*self._prepare_inputs(images, labels)))

    def compute_discriminator_logits(self, images: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`[N]`: the discriminator's raw outputs for one-hot labels `y`, `[N, classes]`."""
        return self._get_scorer().compute_logits(images, y)

    def extract_discriminator_features(self, images: np.ndarray) -> np.ndarray:
        """The output of the discriminator's last hidden layer, `[N, 1024]`.

        The discriminator gets zeros for the label. With the true one, a linear probe would only
        read that label back.
        """
        images = self.to_image_batch(images)
        return self._get_scorer().extract_features(
            images, np.zeros((len(images), len(self.class_names)))
        )

    def get_class_indices(self, labels: Labels) -> List[int]:
        """Each label's index in `class_names`."""
        if labels is None:
            return list(range(len(self.class_names))) or [0]
        if not self.class_names:
            raise UserError(f"{self.run.path} is unconditional, so it takes no labels")
        return self.find_class_indices(labels)

    def encode_labels(self, classes: Iterable[int]) -> np.ndarray:
        """The one-hot `y` for class indices."""
        return np.eye(len(self.class_names) or 1, len(self.class_names))[np.array(classes, int)]

    def _get_scorer(self) -> DiscriminatorScorer:
        if self._scorer is None:
            classes = np.resize(self.get_class_indices(None), REFERENCE_BATCH_SIZE)
            samples = self.sample(count=REFERENCE_BATCH_SIZE)
            self._scorer = DiscriminatorScorer(self, samples, self.encode_labels(classes))
        return self._scorer

    def _prepare_inputs(self, images: np.ndarray, labels: Labels) -> Tuple[np.ndarray, np.ndarray]:
        images = self.to_image_batch(images)
        if labels is None and len(self.class_names) < 2:
            return images, self.encode_labels([0] * len(images))
        classes = [] if labels is None else self.get_class_indices(labels)
        return images, self.encode_labels(broadcast_classes(classes, len(images)))

    def _run_generator(self, fetches: Dict[str, str], z: np.ndarray, y: Any) -> dict:
        y = np.empty((len(z), 0)) if y is None else y
        class_count = len(self.class_names)
        if np.shape(z) != (len(y), self.z_dim) or np.shape(y)[1:] != (class_count,):
            raise UserError(
                f"z and y have shapes {np.shape(z)} and {np.shape(y)}; "
                f"expected [N, {self.z_dim}] and [N, {class_count}]"
            )
        return self.run_graph(fetches, z=z, y=y)


def recalibrate_generator(
    runner: GraphRunner,
    graph: SerializedGraph,
    weights: Weights,
    labels: np.ndarray,
    batch_size: int = RECALIBRATION_BATCH_SIZE,
) -> Weights:
    """Recalibrates batch norm on a fixed batch that has the class proportions of `labels`."""
    z, y = map(runner.session.graph.get_tensor_by_name, graph.inputs.values())
    classes = np.sort(labels)[np.arange(batch_size) * len(labels) // batch_size]
    feed = {
        z.name: sample_latents(np.random.RandomState(0), batch_size, int(z.shape[1])),
        y.name: classes[:, None] == np.arange(int(y.shape[1])),
    }
    return runner.recalibrate_batch_norm(weights, feed)


def list_saved_grids(run: Run) -> Dict[int, Path]:
    """The sample grids that training saved, by step, in order."""
    files = (run.path / run_files.GRIDS).glob("step_*.png")
    return dict(sorted((int(file.stem[5:]), file) for file in files if file.stem[5:].isdecimal()))


def sample_latents(random: np.random.RandomState, count: int, z_dim: int) -> np.ndarray:
    return random.uniform(-1, 1, (count, z_dim))


def _create_random_state(seed: int) -> np.random.RandomState:
    if not 0 <= seed < 2**32:
        raise UserError(f"seed is {seed}; expected 0 to {2**32 - 1}")
    return np.random.RandomState(seed)
