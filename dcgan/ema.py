"""An exponential moving average (EMA) of the generator's weights (Yazıcı et al., 2019).

GAN training oscillates around an equilibrium, and the average is closer to it than any one step.
"""

from __future__ import annotations

import numpy as np

from dcgan.inference import recalibrate_generator
from dcgan.recipes import Recipe
from harness.runs.checkpoints import Weights
from harness.runs.graph_runner import RECALIBRATION_BATCH_SIZE, GraphRunner
from harness.runs.loading import EMA_PREFIX
from harness.tensorflow import tf
from harness.training import InputPipeline, TrainingLoop, TrainingRun

UPDATE_INTERVAL_STEPS = 10  # an update reads and writes seven million weights


class GeneratorEma:
    """Keeps the EMA in the scope `average/`, and generates images with it.

    Its time constant is `recipe.ema_fraction` of the steps so far. If that is 0 there is no EMA,
    and the generator's own weights are used.
    """

    def __init__(self, run: TrainingRun[Recipe], inputs: InputPipeline) -> None:
        self._run = run
        self._runner = GraphRunner(run.graph.optimized)
        self._epoch_labels = inputs.examples.labels[inputs.epoch_indices]
        self._rate = tf.placeholder(tf.float32, [])  # 1 - decay
        self._averages = {}
        self._update_ops = []
        for source in tf.trainable_variables("g_") if run.recipe.ema_fraction else []:
            name = source.op.name
            average = tf.Variable(
                tf.zeros(source.shape), trainable=False, name=EMA_PREFIX + name, use_resource=True
            )
            self._averages[name] = average
            self._update_ops.append(average.assign_add(self._rate * (source - average)).op)

    def update(self, session: tf.Session, step: int) -> None:
        """Call this after every step, and with step 0 before the first."""
        recipe = self._run.recipe
        rate = UPDATE_INTERVAL_STEPS / max(UPDATE_INTERVAL_STEPS, recipe.ema_fraction * step)
        is_due = (recipe.steps - step) % UPDATE_INTERVAL_STEPS == 0  # includes the last step
        if is_due or rate == 1:
            session.run(self._update_ops, {self._rate: rate})

    def compute_weights(
        self, loop: TrainingLoop, batch_size: int = RECALIBRATION_BATCH_SIZE
    ) -> Weights:
        """The generator's weights for inference: the EMA, with batch norm recalibrated for it."""
        weights = {**loop.read_weights("g_"), **loop.session.run(self._averages)}
        graph = self._run.graph
        return recalibrate_generator(self._runner, graph, weights, self._epoch_labels, batch_size)

    def generate(self, weights: Weights, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """uint8 images from the run's inference graph."""
        graph = self._run.graph
        feed = {graph.inputs["z"]: z, graph.inputs["y"]: y}
        return self._runner.run_in_batches(graph.outputs["images"], weights, feed)
