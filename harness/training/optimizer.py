"""A recipe's optimizer, with its learning rate schedule and its weight decay."""

from __future__ import annotations

from typing import List

from harness.tensorflow import tf
from harness.training.recipe import BaseRecipe


def schedule_learning_rate(recipe: BaseRecipe, progress: tf.Tensor) -> tf.Tensor:
    """The learning rate when the fraction `progress` of the run is done."""
    warmup = progress / recipe.warmup_fraction if recipe.warmup_fraction else 1.0
    decay = (1 - progress) / recipe.decay_fraction if recipe.decay_fraction else 1.0
    return recipe.learning_rate * tf.minimum(1.0, tf.minimum(warmup, decay))


class Optimizer:
    def __init__(self, recipe: BaseRecipe, learning_rate: tf.Tensor) -> None:
        self._recipe = recipe
        self._learning_rate = learning_rate
        if recipe.optimizer == "adam":
            self._optimizer = tf.train.AdamOptimizer(
                learning_rate, recipe.adam_beta1, recipe.adam_beta2
            )
        elif recipe.optimizer == "rmsprop":
            self._optimizer = tf.train.RMSPropOptimizer(learning_rate)
        elif recipe.momentum:
            self._optimizer = tf.train.MomentumOptimizer(learning_rate, recipe.momentum)
        else:
            self._optimizer = tf.train.GradientDescentOptimizer(learning_rate)

    def minimize(self, loss: tf.Tensor, variables: List[tf.Variable]) -> tf.Operation:
        """One update of `variables`."""
        # Without the dependency, Adam could read beta1_power before an earlier update has set it.
        with tf.control_dependencies([loss]):
            # GATE_GRAPH: compute every gradient before changing any weight.
            gradients = self._optimizer.compute_gradients(
                loss, variables, gate_gradients=self._optimizer.GATE_GRAPH
            )
            decays = [
                self._decay_weights(variable, gradient)
                for gradient, variable in gradients
                if self._recipe.weight_decay and gradient is not None and variable.shape.ndims > 1
            ]
            with tf.control_dependencies(decays):
                return self._optimizer.apply_gradients(gradients)

    def _decay_weights(self, kernel: tf.Variable, gradient: tf.Tensor) -> tf.Operation:
        """Decoupled weight decay, as in AdamW (Loshchilov and Hutter, 2019)."""
        with tf.control_dependencies([gradient]):
            return kernel.assign_sub(self._learning_rate * self._recipe.weight_decay * kernel).op
