"""A trained generator."""

from pathlib import Path
from typing import Any, Dict, Iterable, List, Optional, Tuple

import numpy as np
from scipy.special import expit

from dcgan.discriminator_scoring import DiscriminatorScorer
from dcgan.projection import Projector
from harness.data.examples import MAX_IMAGES, normalize_class_name
from harness.errors import UserError, format_list
from harness.fast_ops import iterate_batches
from harness.filesystem import PathLike
from harness.logs import logger
from harness.runs.checkpoints import Checkpoints
from harness.runs.directory import Run, resolve_run
from harness.runs.loading import TrainedNetwork, to_image_batch

REFERENCE_BATCH_SIZE = 200  # samples whose statistics the discriminator's batch norm uses
LATENT_BATCH_SIZE = 2000  # all latent vectors at once would take more memory than the images
RECALIBRATION_BATCH_SIZE = 500
BEST_CHECKPOINT = "best"  # also the name of its directory
Labels = Optional[Iterable[object]]


def load(run: Optional[PathLike] = None, checkpoint: str = "last") -> "Generator":
    """The generator of the run directory `run`, by default the newest finished one in runs/.

    The run may be unfinished. `checkpoint="best"` selects the checkpoint with the lowest
    Fréchet distance, or the last one if none is clearly better.
    """
    if checkpoint not in ("last", BEST_CHECKPOINT):
        raise UserError(f"checkpoint is {checkpoint!r}; expected 'last' or 'best'")
    resolved = resolve_run(run, "dcgan")
    if checkpoint == BEST_CHECKPOINT:
        if Checkpoints(resolved.path, BEST_CHECKPOINT).find_latest():
            return Generator(resolved, directory=BEST_CHECKPOINT)
        logger.info(f"No earlier checkpoint of {resolved.path} is clearly better than its last")
    return Generator(resolved)


class Generator(TrainedNetwork):
    """Images are uint8 `[N, 28, 28]`. Labels are class names (3 means "3"); None means all.

    An unconditional generator has no `class_names`, and takes None for labels.
    """

    # Built on first use.
    _projector: Optional[Projector] = None
    _scorer: Optional[DiscriminatorScorer] = None

    def __init__(self, run: Run, optimize: bool = True, directory: str = "checkpoints") -> None:
        super().__init__(run, optimize, directory)
        self.z_dim = int(self.get_tensors(self.graph.inputs)["z"].shape[1])
        if run.config.settings["unconditional"]:
            self.class_names = []

    def finalize_weights(self, checkpoints: Checkpoints) -> None:
        """Takes the EMA weights, and recalibrates each batch norm in turn on one large batch."""
        for name, value in checkpoints.read(f"average/{name}" for name in self.weights).items():
            self.weights[name.partition("/")[2]] = value
        with self.create_session(self.graph.unoptimized, self.graph.outputs.values()) as session:
            z, y = map(session.graph.get_tensor_by_name, self.graph.inputs.values())
            z_dim, class_count = int(z.shape[1]), int(y.shape[1])
            feed = {
                z: sample_latents(np.random.RandomState(0), RECALIBRATION_BATCH_SIZE, z_dim),
                y: np.resize(np.eye(class_count), (RECALIBRATION_BATCH_SIZE, class_count)),
            }
            for op in session.graph.get_operations():
                scope, _, name = op.name.partition("/")
                if name == "batchnorm/mul_1":  # tf.nn.batch_normalization's op on its input
                    values = session.run(op.inputs[0], feed).reshape(-1, op.inputs[0].shape[-1])
                    for key, value in [("mean", values.mean(0)), ("variance", values.var(0))]:
                        self.weights[f"{scope}/moving_{key}"] = value
                        feed[f"{scope}/moving_{key}:0"] = value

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
        images = np.empty((count, 28, 28), np.uint8)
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
        """`[N]`: the sigmoid of each logit. With a cross-entropy loss, it is P(real | label)."""
        return expit(self.compute_discriminator_logits(*self._prepare_inputs(images, labels)))

    def compute_discriminator_logits(self, images: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`[N]`: the discriminator's raw outputs for one-hot labels `y`, `[N, classes]`."""
        if self._scorer is None:
            classes = np.resize(self.get_class_indices(None), REFERENCE_BATCH_SIZE)
            samples = self.sample(count=REFERENCE_BATCH_SIZE)
            self._scorer = DiscriminatorScorer(self, samples, self.encode_labels(classes))
        return self._scorer.compute_logits(images, y)

    def close(self) -> None:
        super().close()
        if self._scorer:
            self._scorer.session.close()

    def get_class_indices(self, labels: Labels) -> List[int]:
        """Each label's index in `class_names`."""
        indices = {name: index for index, name in enumerate(self.class_names)}
        if labels is None:
            return list(indices.values()) or [0]
        if not indices:
            raise UserError(f"{self.run.path} is unconditional, so it takes no labels")
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            labels = [labels]
        try:
            return [indices[normalize_class_name(label)] for label in labels]
        except KeyError as error:
            choices = format_list(self.class_names, 62)
            raise UserError(
                f"{self.run.path} has no class {error}; choose from {choices}"
            ) from None

    def encode_labels(self, classes: Iterable[int]) -> np.ndarray:
        """The one-hot `y` for class indices."""
        return np.eye(len(self.class_names) or 1, len(self.class_names))[np.array(classes, int)]

    def _prepare_inputs(self, images: np.ndarray, labels: Labels) -> Tuple[np.ndarray, np.ndarray]:
        images = to_image_batch(images)
        classes = self.get_class_indices(labels)
        if len(classes) != 1 and (labels is None or len(classes) != len(images)):
            raise UserError(f"there are {len(images):,} images; give one label, or one for each")
        return images, self.encode_labels(np.resize(classes, len(images)))

    def _run_generator(self, fetches: Dict[str, str], z: np.ndarray, y: Any) -> dict:
        y = np.empty((len(z), 0)) if y is None else y
        class_count = len(self.class_names)
        if np.shape(z) != (len(y), self.z_dim) or np.shape(y)[1:] != (class_count,):
            raise UserError(
                f"z and y have shapes {np.shape(z)} and {np.shape(y)}; "
                f"expected [N, {self.z_dim}] and [N, {class_count}]"
            )
        return self.run_graph(fetches, z=z, y=y)


def list_saved_grids(run: Run) -> Dict[int, Path]:
    """The sample grids that training saved, by step, in order."""
    files = [file for file in run.path.glob("samples/step_*.png") if file.stem[5:].isdecimal()]
    return dict(sorted((int(file.stem[5:]), file) for file in files))


def sample_latents(random: np.random.RandomState, count: int, z_dim: int) -> np.ndarray:
    return random.uniform(-1, 1, (count, z_dim))


def _create_random_state(seed: int) -> np.random.RandomState:
    if not 0 <= seed < 2**32:
        raise UserError(f"seed is {seed}; expected 0 to {2**32 - 1}")
    return np.random.RandomState(seed)
