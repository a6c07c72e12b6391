"""Differentiates a run's stored graph with respect to its input, as FGSM and saliency maps need."""

import numpy as np

from harness.fast_ops import run_in_batches
from harness.runs.loading import TrainedNetwork
from harness.tensorflow import tf


class InputGradients:
    """`images` are uint8, or float from 0 to 1."""

    def __init__(self, classifier: TrainedNetwork) -> None:
        logits_name = classifier.graph.model_outputs["deepnn"]
        self._session = classifier.create_session(classifier.graph.unoptimized, [logits_name])
        with self._session.graph.as_default() as graph:
            # Feeding the cast of the uint8 input allows values between two gray levels.
            (cast,) = graph.get_tensor_by_name(classifier.graph.inputs["images"]).consumers()
            self._levels = cast.outputs[0]
            self._logits = graph.get_tensor_by_name(logits_name)
            self._labels = tf.placeholder(tf.int32, [None])
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
                labels=self._labels, logits=self._logits
            )
            self._gradients = 255 * tf.gradients(losses, self._levels)[0]
            self._gradients.set_shape(self._levels.shape)

    def compute_logits(self, images: np.ndarray) -> np.ndarray:
        return run_in_batches(self._session, [self._logits], self._get_feed_dict(images))[0]

    def compute_gradients(self, images: np.ndarray, classes: np.ndarray) -> np.ndarray:
        feed = {**self._get_feed_dict(images), self._labels: classes}
        return run_in_batches(self._session, [self._gradients], feed)[0]

    def _get_feed_dict(self, images: np.ndarray) -> dict:
        return {self._levels: images if images.dtype == np.uint8 else 255 * images}
