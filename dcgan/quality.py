"""The quality curve: two metrics that are cheap enough to compute during training.

They use the features of an untrained `deepnn` with fixed random weights, so they need no trained
classifier and are comparable between all runs on the same data. docs/scores.md gives the method.
"""

from __future__ import annotations

import math
from typing import Callable

import numpy as np

from dcgan import metrics
from dcgan.ema import GeneratorEma
from dcgan.inference import sample_latents
from harness import fast_ops, run_files
from harness.imaging.pixels import get_array_shape
from harness.preprocessing.config import ImageShape
from harness.runs.checkpoints import Checkpoints, TrainingState
from harness.runs.metrics import REAL_METRICS, Row, get_series
from harness.tensorflow import tf
from harness.training import TrainingLoop, TrainingRun

SAMPLE_COUNT = 2000
REFERENCE_COUNT = 10_000
MIN_INTERVAL_STEPS = 50
MIN_RUN_STEPS = 20  # a shorter run is a smoke test, which an evaluation would only slow down


class QualityMonitor:
    """Compares samples, and as many real images, with a disjoint set of training images."""

    def __init__(self, run: TrainingRun, ema: GeneratorEma) -> None:
        self._run = run
        self._ema = ema
        self._real_scores: Row = {}  # empty if the run has no quality curve
        examples = run.dataset.train.sample(SAMPLE_COUNT + REFERENCE_COUNT)
        count = min(SAMPLE_COUNT, len(examples) // 2)
        self._real = examples.select(np.arange(count))
        self._reference = examples.select(np.arange(count, len(examples)))
        if run.recipe.steps >= MIN_RUN_STEPS and count > 1:
            self._extract_features = build_feature_extractor(run.dataset.preprocessing.image_shape)
            self._reference_features = self._extract_features(self._reference.images)
            scores = self._score_images(self._real.images)
            self._real_scores = {REAL_METRICS[name]: value for name, value in scores.items()}

    def is_due(self, step: int) -> bool:
        """True about ten times per run, and at the last step."""
        steps = self._run.recipe.steps
        interval = max(MIN_INTERVAL_STEPS, 10 * math.ceil(steps / 100))
        return bool(self._real_scores) and (step % interval == 0 or step == steps)

    def evaluate(self, loop: TrainingLoop) -> Row:
        """Each metric, and its value for real images. Saves the best generator so far."""
        recipe = self._run.recipe
        weights = self._ema.compute_weights(loop)
        z = sample_latents(np.random.RandomState(0), len(self._real), recipe.z_dim)
        y = recipe.select_labels(np.eye(len(self._real.class_names))[self._real.labels])
        scores = self._score_images(self._ema.generate(weights, z, y))
        distances = get_series(loop.metrics_log.rows, "frechet_distance").values()
        if loop.step < recipe.steps and scores["frechet_distance"] < min(
            distances, default=math.inf
        ):
            best = Checkpoints(self._run.stored.path, run_files.BEST_CHECKPOINT)
            best.save(TrainingState(loop.step), {**loop.read_weights(), **weights})
        return {**scores, **self._real_scores}

    def _score_images(self, images: np.ndarray) -> Row:
        features = self._extract_features(images)
        distance = metrics.compute_frechet_distance(features, self._reference_features)
        if len(self._real.class_names) == 1:
            return {"frechet_distance": distance}
        error = metrics.compute_nearest_neighbor_error(
            self._reference_features, self._reference.labels, features, self._real.labels
        )
        return {"frechet_distance": distance, "label_agreement": 1 - error}


def build_feature_extractor(image_shape: ImageShape) -> Callable[[np.ndarray], np.ndarray]:
    """A function from uint8 images to `[N, 256]`. It does not follow edits to `deepnn`."""
    random = np.random.RandomState(0)

    def sample_he_normal(*shape: int) -> np.ndarray:
        return random.normal(0, math.sqrt(2 / np.prod(shape[:-1])), shape).astype(np.float32)

    with tf.Graph().as_default():
        images = tf.placeholder(tf.uint8, [None, *get_array_shape(image_shape)])
        h = tf.reshape(tf.cast(images, tf.float32), [-1, *image_shape]) / 255
        for channels in [(image_shape[2], 32), (32, 64)]:
            h = fast_ops.faster(tf.nn.conv2d(h, sample_he_normal(5, 5, *channels), 1, "SAME"))
            h = tf.nn.relu(fast_ops.faster(tf.nn.max_pool(h, 2, 2, "SAME")))
        width = h.shape[1:].num_elements()
        features = tf.nn.relu(tf.reshape(h, [-1, width]) @ sample_he_normal(width, 256))
        session = tf.Session(config=fast_ops.session_config())
    return lambda pixels: fast_ops.run_in_batches(session, [features], {images: pixels})[0]
