"""An exponential moving average (EMA) of the generator's weights (Yazıcı et al., 2019).

GAN training oscillates around an equilibrium, and the average is closer to it than any one step.
"""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from dcgan.inference import sample_latents
from dcgan.model import BATCH_SIZE, generator, sampler
from dcgan.recipes import Recipe
from dcgan.signature import convert_to_pixels
from harness.runs.checkpoints import assign_weights
from harness.tensorflow import tf
from harness.training import InputPipeline

UPDATE_INTERVAL_STEPS = 10  # an update reads and writes seven million weights
MAX_SAMPLE_BATCH_SIZE = 200
RECALIBRATION_BATCH_COUNT = 60  # enough to replace batch norm's moving statistics


class GeneratorEma:
    """A copy of the generator, in the scope `average/`, whose weights are the EMA.

    The EMA's time constant is `recipe.ema_fraction` of the steps so far. If that is 0 there is no
    copy, and `sample` runs the generator itself.
    """

    def __init__(self, recipe: Recipe, inputs: InputPipeline) -> None:
        self._recipe = recipe
        self._inputs = inputs
        self._z = tf.placeholder(tf.float32, [None, recipe.z_dim], name="z")
        self._y = tf.placeholder(
            tf.float32, [None, 0 if recipe.unconditional else inputs.class_count], name="y"
        )
        if recipe.ema_fraction:
            with tf.variable_scope("average", custom_getter=_get_untrainable_variable):
                self._images = convert_to_pixels(generator(self._z, self._y), self._y)
        else:
            self._images = convert_to_pixels(sampler(self._z, self._y, train=True), self._y)

        sources = {f"average/{variable.name}": variable for variable in tf.global_variables("g_")}
        self._pairs = [(ema, sources[ema.name]) for ema in tf.global_variables("average/")]
        self._rate = tf.placeholder(tf.float32, [])  # 1 - decay
        self._update_ops = [
            ema.assign_add(self._rate * (source - ema)).op for ema, source in self._pairs
        ]

    def update(self, session: tf.Session, step: int) -> None:
        """Call this after every step, and with step 0 before the first."""
        rate = UPDATE_INTERVAL_STEPS / max(UPDATE_INTERVAL_STEPS, self._recipe.ema_fraction * step)
        is_due = (self._recipe.steps - step) % UPDATE_INTERVAL_STEPS == 0  # includes the last step
        if self._pairs and (is_due or rate == 1):
            session.run(self._update_ops, {self._rate: rate})

    def sample(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """uint8 `[N, 28, 28]` images from the default session, which is left unchanged.

        Batch norm uses batch statistics here, because the moving statistics lag the weights.
        """
        session = tf.get_default_session()
        statistics = session.run({v.op.name: v for v in tf.global_variables(".*/moving_")})
        # The batches are equal in size, since a small last one would have noisy statistics.
        batches = np.array_split(np.arange(len(z)), math.ceil(len(z) / MAX_SAMPLE_BATCH_SIZE))
        images = [session.run(self._images, {self._z: z[i], self._y: y[i]}) for i in batches]
        assign_weights(session, statistics)
        return np.concatenate(images)

    def copy_to_generator(self, session: tf.Session) -> None:
        """Recalibrates batch norm for the EMA weights, and copies both into the generator."""
        if not self._pairs:
            return
        random = np.random.RandomState(0)
        labels = self._inputs.examples.labels[self._inputs.epoch_indices]
        for _ in range(min(RECALIBRATION_BATCH_COUNT, 5 * self._recipe.steps)):
            y = np.eye(self._inputs.class_count)[random.choice(labels, BATCH_SIZE)]
            z = sample_latents(random, BATCH_SIZE, self._recipe.z_dim)
            session.run(self._images, {self._z: z, self._y: self._recipe.select_labels(y)})
        assign_weights(session, session.run({source.op.name: ema for ema, source in self._pairs}))


def _get_untrainable_variable(getter: Callable, *args: Any, **kwargs: Any) -> tf.Variable:
    return getter(*args, **{**kwargs, "trainable": False})
