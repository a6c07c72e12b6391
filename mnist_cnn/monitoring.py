"""Runs a classifier's inference graph on the weights that are being trained."""

from functools import partial
from typing import Dict

import numpy as np
from scipy.special import log_softmax

from harness.runs.checkpoints import Weights
from harness.runs.graph_runner import RECALIBRATION_BATCH_SIZE, GraphRunner
from harness.training import TrainingRun
from mnist_cnn.calibration import calibrate_temperature
from mnist_cnn.inference import TEMPERATURE
from mnist_cnn.recipes import Recipe

CURVE_IMAGE_COUNT = 1024  # behind each point of the curves


class Monitor:
    def __init__(self, run: TrainingRun[Recipe]) -> None:
        self._run = run
        self._runner = GraphRunner(run.graph.optimized)
        self._split_name = "val" if run.dataset.val else "test"
        self._examples = (run.dataset.val or run.dataset.test).sample(CURVE_IMAGE_COUNT)
        images = run.dataset.train.sample(RECALIBRATION_BATCH_SIZE).images
        self._recalibration_feed = {run.graph.inputs["images"]: images}

    def compute_metrics(self, weights: Weights) -> Dict[str, float]:
        """The loss and the accuracy on validation images or, without any, on test images."""
        labels = self._examples.labels
        weights = self._runner.recalibrate_batch_norm(weights, self._recalibration_feed)
        logits = self._compute_logits(weights, self._examples.images).astype(float)
        with np.errstate(invalid="ignore"):  # a NaN is reported as divergence
            log_probabilities = log_softmax(logits, axis=1)
        smoothing = self._run.recipe.label_smoothing  # as in the training loss
        losses = -(1 - smoothing) * log_probabilities[np.arange(len(labels)), labels]
        losses -= smoothing * log_probabilities.mean(axis=1)
        return {
            f"{self._split_name}_loss": float(losses.mean()),
            f"{self._split_name}_accuracy": float(np.mean(logits.argmax(axis=1) == labels)),
        }

    def calibrate_weights(self, weights: Weights) -> Weights:
        """`weights` for inference: with any batch norm recalibrated, and with a temperature."""
        weights = self._runner.recalibrate_batch_norm(weights, self._recalibration_feed)
        compute_logits = partial(self._compute_logits, weights)
        temperature = calibrate_temperature(compute_logits, self._run.dataset, self._run.recipe)
        return {**weights, TEMPERATURE: np.array(temperature, np.float32)}

    def _compute_logits(self, weights: Weights, images: np.ndarray) -> np.ndarray:
        graph = self._run.graph
        feed = {graph.inputs["images"]: images}
        return self._runner.run_in_batches(graph.model_outputs["deepnn"], weights, feed)
