"""The quality curve: two metrics that are cheap enough to compute during training.

They use the features of an untrained `deepnn` with fixed random weights, so they need no trained
classifier and are comparable between all runs on the same data. docs/scores.md gives the method.
"""

from __future__ import annotations

import math
import shutil
from typing import Callable

import numpy as np

from dcgan import metrics
from dcgan.inference import BEST_CHECKPOINT, sample_latents
from harness import fast_ops
from harness.runs.checkpoints import Checkpoints, TrainingState
from harness.runs.metrics import Row
from harness.tensorflow import tf
from harness.training import TrainingRun

SampleFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]  # z and y to uint8 images

SAMPLE_COUNT = 2000
REFERENCE_COUNT = 10_000
MIN_BATCH_SIZE = 100  # batch norm needs this many samples, even if fewer are scored
MIN_INTERVAL_STEPS = 50
MIN_RUN_STEPS = 20  # a shorter run is a smoke test, which an evaluation would only slow down
CLEARLY_LOWER_RATIO = 0.8  # between two distances


class QualityMonitor:
    """Compares samples, and as many real images, with a disjoint set of training images."""

    def __init__(self, run: TrainingRun, sample: SampleFunction) -> None:
        self._run = run
        self._sample = sample
        self._real_scores: Row = {}
        examples = run.dataset.train.sample(SAMPLE_COUNT + REFERENCE_COUNT)
        count = min(SAMPLE_COUNT, len(examples) // 2)
        self._real = examples.select(np.arange(count))
        self._reference = examples.select(np.arange(count, len(examples)))

    def is_due(self, step: int) -> bool:
        """True about ten times per run, and at the last step."""
        steps = self._run.recipe.steps
        interval = max(MIN_INTERVAL_STEPS, 10 * math.ceil(steps / 100))
        is_measurable = steps >= MIN_RUN_STEPS and len(self._real) > 1
        return is_measurable and (step % interval == 0 or step == steps)

    def evaluate(self, session: tf.Session) -> Row:
        """Each metric, and its value for real images. Saves the best generator so far."""
        if not self._real_scores:
            self._extract_features = build_feature_extractor()
            self._reference_features = self._extract_features(self._reference.images)
            scores = self._score_images(self._real.images)
            self._real_scores = {f"real_{name}": value for name, value in scores.items()}
        labels = np.resize(self._real.labels, max(len(self._real), MIN_BATCH_SIZE))
        z = sample_latents(np.random.RandomState(0), len(labels), self._run.recipe.z_dim)
        y = self._run.recipe.select_labels(np.eye(len(self._real.class_names))[labels])
        scores = self._score_images(self._sample(z, y)[: len(self._real)])
        self._update_best_checkpoint(session, scores["frechet_distance"])
        return {**scores, **self._real_scores}

    def _score_images(self, images: np.ndarray) -> Row:
        features = self._extract_features(images)
        distance = metrics.compute_frechet_distance(features, self._reference_features)
        if self._run.recipe.unconditional or len(self._real.class_names) == 1:
            return {"frechet_distance": distance}
        error = metrics.compute_nearest_neighbor_error(
            self._reference_features, self._reference.labels, features, self._real.labels
        )
        return {"frechet_distance": distance, "label_agreement": 1 - error}

    def _update_best_checkpoint(self, session: tf.Session, distance: float) -> None:
        """At the end, the best checkpoint stays only if it is clearly better than the last."""
        run = self._run
        best = Checkpoints(run.stored_run.path, BEST_CHECKPOINT)
        lowest = min([math.inf, *run.metrics_log.get_series("frechet_distance").values()])
        if run.step < run.recipe.steps and distance < lowest:
            names = {
                *run.inference_graph.weight_shapes,
                *(f"average/{n}" for n in run.inference_graph.weight_shapes),
            }
            variables = [v for v in tf.global_variables() if v.op.name in names]
            best.save(session, TrainingState(run.step), variables)
        elif run.step == run.recipe.steps and lowest > CLEARLY_LOWER_RATIO * distance:
            shutil.rmtree(best.directory, ignore_errors=True)


def build_feature_extractor() -> Callable[[np.ndarray], np.ndarray]:
    """A function from uint8 images to `[N, 256]`. It does not follow edits to `deepnn`."""
    random = np.random.RandomState(0)

    def sample_he_normal(*shape: int) -> np.ndarray:
        return random.normal(0, math.sqrt(2 / np.prod(shape[:-1])), shape).astype(np.float32)

    with tf.Graph().as_default():
        images = tf.placeholder(tf.uint8, [None, 28, 28])
        h = tf.cast(images, tf.float32)[..., None] / 255
        for channels in [(1, 32), (32, 64)]:
            h = fast_ops.faster(tf.nn.conv2d(h, sample_he_normal(5, 5, *channels), 1, "SAME"))
            h = tf.nn.relu(fast_ops.faster(tf.nn.max_pool(h, 2, 2, "SAME")))
        features = tf.nn.relu(tf.reshape(h, [-1, 3136]) @ sample_he_normal(3136, 256))
        session = tf.Session(config=fast_ops.session_config())
    return lambda pixels: fast_ops.run_in_batches(session, [features], {images: pixels})[0]
