"""Trains the convolutional classifier, on MNIST or on your own data."""

from __future__ import annotations

from typing import Dict, Tuple

import numpy as np

from harness import cli, fast_ops, training
from harness.tensorflow import tf
from mnist_cnn import calibration, reporting, signature
from mnist_cnn.augmentation.batches import augment_batch
from mnist_cnn.inference import Classifier
from mnist_cnn.model import deepnn
from mnist_cnn.recipes import RECIPES, Recipe

DROPOUT_STREAM = 2  # see `InputPipeline.get_seed`


def build_train_op(
    recipe: Recipe, inputs: training.InputPipeline
) -> Tuple[tf.Operation, Dict[str, tf.Tensor]]:
    """Builds one training step. Returns its op, and the scalar metrics to log."""
    x, y = augment_batch(recipe, inputs)
    logits, _ = deepnn(
        x,
        train=True,
        classes=inputs.class_count,
        init_mean=recipe.init_mean,
        init_stddev=recipe.init_stddev,
        keep_prob=recipe.keep_prob,
        dropout_seed=inputs.get_seed(DROPOUT_STREAM),
    )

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

    optimizer = recipe.create_optimizer(recipe.get_learning_rate(inputs.progress))
    # GATE_GRAPH: compute every gradient before changing any weight.
    update = optimizer.minimize(loss, gate_gradients=optimizer.GATE_GRAPH)
    layer_updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)  # from tf.layers, if you add one
    return tf.group(update, *layer_updates), {"loss": loss, "accuracy": accuracy}


def train(**options: object) -> Classifier:
    """Trains or resumes a run. The options are the flags, as in `train(epochs=1, data="mine/")`."""
    with training.open_run("cnn", RECIPES, signature.build_signature, **options) as run:
        if run.stored_run.finished:
            return Classifier(run.stored_run)
        inputs = training.InputPipeline(run.dataset.train, run.recipe, run.seed)
        train_op, metrics = build_train_op(run.recipe, inputs)
        temperature = calibration.create_temperature_variable()
        compute_logits = signature.build_logits_function(run.inference_graph)

        with run.create_session() as session:  # initializes the variables, or restores them
            for step in run.iterate_steps():  # shows progress and saves checkpoints
                _, values = session.run([train_op, metrics], inputs.get_feed_dict(step))
                if run.should_evaluate(step, count=20):  # for the curves only
                    values.update(reporting.compute_test_metrics(run, compute_logits))
                run.log_metrics(step, values)
            if run.step == run.recipe.steps:  # False if Ctrl-C ended the loop
                # Temperature scaling (Guo et al., 2017) calibrates the probabilities.
                fitted_temperature = calibration.calibrate_temperature(
                    compute_logits, inputs.examples, run.step
                )
                temperature.load(fitted_temperature, session)

        classifier = Classifier(run.stored_run)
        reporting.write_report(run, classifier)
    return classifier


@cli.wrap_entry_point
def main(argv: cli.Arguments) -> None:
    options = training.parse_flags(argv, __doc__, "cnn", RECIPES)
    if options.pop("summary", False):
        return training.print_summary("cnn", RECIPES, signature.build_signature, options)
    fast_ops.configure_allocator()
    with train(**options) as classifier:
        reporting.print_results(classifier.run)


if __name__ == "__main__":
    main()
