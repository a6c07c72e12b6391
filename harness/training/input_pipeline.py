"""The inputs of a training step.

A step's batch and its random numbers depend only on the seed and the step number, so a resumed run
repeats an uninterrupted one exactly.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Dict, Mapping, Optional

import numpy as np

from harness.data.examples import Examples
from harness.seeds import derive_seed, hash_name
from harness.tensorflow import tf
from harness.training.recipe import BaseRecipe


class InputPipeline:
    """The placeholders of a training graph, and their values for each step.

    Attributes:
        images: float32 `[N, *image_shape]` in [0, 1]. N covers all the batches of one step.
        labels: int32 `[N]`.
        y: the one-hot labels, `[N, class_count]`.
        progress: the fraction of the run that is done, a scalar in (0, 1).
    """

    def __init__(
        self,
        examples: Examples,
        recipe: BaseRecipe,
        seed: int,
        seed_offsets: Optional[Mapping[str, int]] = None,
    ) -> None:
        self.examples = examples
        self.image_shape = np.atleast_3d(examples.images[0]).shape
        self.class_count = len(examples.class_names)
        self.oversampling_factors = np.ones(self.class_count, int)
        if recipe.repeat_rare_classes:
            self.oversampling_factors = compute_oversampling_factors(examples)
        # The index of each example, as often as it occurs in an epoch.
        self.epoch_indices = np.arange(len(examples)).repeat(
            self.oversampling_factors[examples.labels]
        )
        self._seed = seed
        self._seed_offsets = seed_offsets or {}
        self._should_flip = recipe.horizontal_flip
        self._image_count = recipe.batch_size * recipe.batches_per_step

        with tf.name_scope("inputs"):
            self.step = tf.placeholder(tf.int64, [], name="step")
            self._pixels = tf.placeholder(
                tf.uint8, [self._image_count, *self.image_shape], name="pixels"
            )
            self.labels = tf.placeholder(tf.int32, [self._image_count], name="labels")
            self.images = tf.cast(self._pixels, tf.float32) / 255
            self.y = tf.one_hot(self.labels, self.class_count)
            # Taken at mid-step, so that neither the first nor the last learning rate is 0.
            self.progress = (tf.cast(self.step, tf.float32) - 0.5) / recipe.steps

    def get_seed(self, stream: str) -> tf.Tensor:
        """This step's seed for a stateless random op. Each use needs its own `stream` name."""
        offset = self._seed_offsets.get(stream, 0)  # only a run of a legacy format has any
        run_seed = tf.constant(offset << 32 | self._seed, tf.int64)
        return derive_seed(tf.stack([run_seed, self.step]), stream)

    def get_feed_dict(self, step: int) -> Dict[tf.Tensor, object]:
        positions = get_batch_indices(len(self.epoch_indices), self._image_count, self._seed, step)
        indices = self.epoch_indices[positions]
        pixels = self.examples.images[indices].reshape(-1, *self.image_shape)
        if self._should_flip:
            random = np.random.RandomState([self._seed, step, hash_name("flip")])
            is_flipped = random.rand(len(pixels)) < 0.5
            pixels[is_flipped] = pixels[is_flipped, :, ::-1]
        return {self.step: step, self._pixels: pixels, self.labels: self.examples.labels[indices]}


def compute_oversampling_factors(examples: Examples) -> np.ndarray:
    """For each class, the mean class size over its own size, rounded down and at least 1."""
    class_sizes = np.bincount(examples.labels, minlength=len(examples.class_names))
    return np.maximum(1, len(examples) // len(class_sizes) // np.maximum(class_sizes, 1))


def get_batch_indices(example_count: int, batch_size: int, seed: int, step: int) -> np.ndarray:
    """The step's slice of consecutive shuffled epochs, so that every batch is full."""
    positions = np.arange((step - 1) * batch_size, step * batch_size)
    epochs, offsets = np.divmod(positions, example_count)
    return np.concatenate(
        [
            _get_permutation(example_count, seed, epoch)[offsets[epochs == epoch]]
            for epoch in np.unique(epochs)
        ]
    )


@lru_cache(maxsize=4)
def _get_permutation(example_count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.RandomState([seed, epoch]).permutation(example_count)
