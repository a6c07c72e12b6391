"""GAN inversion: finds the latent vector for a given image, by gradient descent on `z`."""

import numpy as np

from harness.imaging.pixels import convert_range
from harness.runs.loading import TrainedNetwork
from harness.tensorflow import tf

STEP_COUNT = 80
LEARNING_RATE = 0.15  # Adam's; it decays linearly to 0
BETA1 = 0.8
BETA2 = 0.99
# A large z may reconstruct the image well, but gives poor images for the other classes.
L2_PENALTY = 0.4


class Projector:
    """Adds the gradient of a reconstruction loss to a loaded generator's graph."""

    def __init__(self, generator: TrainedNetwork) -> None:
        self._session = generator.session
        self._image_shape = generator.image_shape
        self._z, self._y = generator.get_tensors(generator.graph.inputs).values()
        with self._session.graph.as_default() as graph:
            images = graph.get_tensor_by_name(generator.graph.model_outputs["generator"])
            images = convert_range(images, generator.graph.output_range, (0, 1))
            self._targets = tf.placeholder(tf.float32, [None, *generator.image_shape])
            # Averaged over the channels, so that color has the same balance with the penalty.
            error = tf.reduce_sum(tf.square(images - self._targets)) / generator.image_shape[2]
            loss = error + L2_PENALTY * tf.reduce_sum(self._z**2)
            (self._gradient,) = tf.gradients(loss, self._z)

    def project_images(self, images: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Runs Adam from z = 0, a class's most typical image, and clips z to [-1, 1]."""
        z, first_moment, second_moment = np.zeros((3, len(images), self._z.shape[1]), np.float32)
        feed = {self._targets: images.reshape(-1, *self._image_shape) / np.float32(255), self._y: y}
        for step in range(1, STEP_COUNT + 1):
            gradient = self._session.run(self._gradient, {self._z: z, **feed})
            first_moment += (1 - BETA1) * (gradient - first_moment)
            second_moment += (1 - BETA2) * (gradient**2 - second_moment)
            scale = np.sqrt(second_moment / (1 - BETA2**step) + 1e-12)
            direction = first_moment / (1 - BETA1**step) / scale
            z = np.clip(z - LEARNING_RATE * (1 - step / STEP_COUNT) * direction, -1, 1)
        return z
