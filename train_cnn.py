"""Trains the convolutional classifier, on MNIST or on your own data."""

from __future__ import annotations

from typing import Dict, Tuple

import numpy as np

from harness import fast_ops, training
from harness.preprocessing.config import ImageShape
from harness.tensorflow import tf
from mnist_cnn.augmentation.batches import augment_batch
from mnist_cnn.inference import Classifier
from mnist_cnn.model import deepnn
from mnist_cnn.monitoring import Monitor
from mnist_cnn.network import Model, describe_network
from mnist_cnn.recipes import RECIPES, Recipe


def bind_model(recipe: Recipe, class_count: int, image_shape: ImageShape) -> Model:
    """The only call of `deepnn`, so that training and inference have the same network."""

    def compute_logits(x: tf.Tensor, train: bool, dropout_seed: tf.Tensor = None) -> tf.Tensor:
        logits, _ = deepnn(
            recipe.scale_inputs(x),
            train=train,
            classes=class_count,
            image_shape=image_shape,
            init_mean=recipe.init_mean,
            init_stddev=recipe.init_stddev,
            keep_prob=recipe.keep_prob if train else 1.0,
            dropout_seed=dropout_seed,
        )
        return logits

    return compute_logits


def build_train_op(
    recipe: Recipe, inputs: training.InputPipeline
) -> Tuple[tf.Operation, Dict[str, tf.Tensor]]:
    """Builds one training step. Returns its op, and the scalar metrics to log."""
    model = bind_model(recipe, inputs.class_count, inputs.image_shape)
    x, y = augment_batch(recipe, inputs)
    logits = model(x, train=True, dropout_seed=inputs.get_seed("dropout"))

    with tf.name_scope("loss"):
        # Label smoothing (Szegedy et al., 2016).
        targets = (1 - recipe.label_smoothing) * y + recipe.label_smoothing / inputs.class_count
        # Logit adjustment (Menon et al., 2021): the loss lowers each class's logit by a multiple of
        # log(oversampling factor), so that a rare class is learned with a margin.
        margins = recipe.logit_adjustment * np.log(inputs.oversampling_factors, dtype=np.float32)
        losses = tf.nn.softmax_cross_entropy_with_logits_v2(labels=targets, logits=logits - margins)
        loss = tf.reduce_mean(losses)

    with tf.name_scope("accuracy"):  # without the synthetic images at the end of the batch
        predictions = tf.argmax(logits[: recipe.batch_size], 1, output_type=tf.int32)
        accuracy = tf.reduce_mean(tf.cast(tf.equal(predictions, inputs.labels), tf.float32))

    optimizer = training.Optimizer(recipe, training.schedule_learning_rate(recipe, inputs.progress))
    update = optimizer.minimize(loss, tf.trainable_variables())
    layer_updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)  # from tf.layers, if you add one
    return tf.group(update, *layer_updates), {"loss": loss, "accuracy": accuracy}


def run_training_loop(run: training.TrainingRun[Recipe]) -> None:
    inputs = run.create_inputs()
    train_op, metrics = build_train_op(run.recipe, inputs)
    monitor = Monitor(run)

    session = tf.Session(config=fast_ops.session_config())
    with session, training.open_loop(run, session) as loop:  # initializes or restores the variables
        for step in loop.iterate_steps():  # shows progress and saves checkpoints
            _, values = session.run([train_op, metrics], inputs.get_feed_dict(step))
            if loop.should_evaluate(count=20):
                values.update(monitor.compute_metrics(loop.read_weights()))
            loop.log_metrics(values)
        loop.save_final_weights(monitor.calibrate_weights(loop.read_weights()))


NETWORK = describe_network(__file__, RECIPES, bind_model)


def train(**options: object) -> Classifier:
    """Trains or resumes a run. The options are the flags, as in `train(epochs=1, data="mine/")`."""
    return training.complete_run(NETWORK, run_training_loop, options)


main = training.create_main(NETWORK, train, __doc__)

if __name__ == "__main__":
    main()
