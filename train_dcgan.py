"""Trains the conditional DCGAN, on MNIST or on your own data."""

from __future__ import annotations

from functools import partial
from typing import Dict, Tuple, Union

from dcgan import initialization, reporting
from dcgan.augmentation import translate_randomly
from dcgan.ema import GeneratorEma
from dcgan.inference import Generator
from dcgan.losses import LOSSES, compute_gradient_penalty, sample_mismatched_labels
from dcgan.model import discriminator, generator, get_output_range, set_reuse
from dcgan.network import Models, describe_network
from dcgan.quality import QualityMonitor
from dcgan.recipes import NORMS, RECIPES, Recipe
from harness import fast_ops, training
from harness.imaging.pixels import convert_range
from harness.preprocessing.config import ImageShape
from harness.tensorflow import tf


def bind_models(recipe: Recipe, image_shape: ImageShape) -> Models:
    """Both models with their arguments, so that training and inference have the same networks."""
    G = partial(generator, image_shape=image_shape)
    D = partial(discriminator, norm=NORMS[recipe.discriminator_norm])
    return G, D


def build_train_op(
    recipe: Recipe, inputs: training.InputPipeline
) -> Tuple[tf.Operation, Dict[str, tf.Tensor]]:
    """Builds one training step: the discriminator's updates, and then the generator's.

    Returns the step's op, and the scalar metrics to log. A graph runs its ops in any order that
    their inputs allow, so each forward pass names the op that it must come `after`.
    """
    G, D = bind_models(recipe, inputs.image_shape)
    losses = LOSSES[recipe.loss]
    learning_rate = training.schedule_learning_rate(recipe, inputs.progress)
    d_optimizer = training.Optimizer(recipe, learning_rate * recipe.discriminator_lr_multiplier)
    g_optimizer = training.Optimizer(recipe, learning_rate)

    labels = recipe.select_labels(inputs.y)
    black, white = get_output_range(labels, channels=inputs.image_shape[2])

    def augment_images(images: tf.Tensor, stream: str) -> tf.Tensor:
        return translate_randomly(images, recipe.max_translation, inputs.get_seed(stream), black)

    def compute_logits(
        images: tf.Tensor, y: tf.Tensor, after: Union[tf.Operation, tf.Tensor]
    ) -> tf.Tensor:
        with tf.control_dependencies([after]):
            _, logits = D(images, y, reuse=bool(tf.trainable_variables("d_")))
        return logits

    # Real batches: one for each update of the discriminator.
    real_images = convert_range(inputs.images, (0, 1), (black, white))
    real_images = augment_images(real_images, "real_translation")
    real_batches = tf.split(real_images, recipe.discriminator_updates)
    label_batches = tf.split(labels, recipe.discriminator_updates)

    # Fake batch: G(z, y), for random latent vectors z and the labels of the first real batch.
    z_shape = [recipe.batch_size, recipe.z_dim]
    z = tf.random.stateless_uniform(z_shape, inputs.get_seed("z"), -1, 1)
    y = label_batches[0]
    fake = augment_images(G(z, y), "fake_translation")

    # (1) Update D, to score real images high and fake images low.
    previous_op = fake.op
    for index, (real, real_y) in enumerate(zip(real_batches, label_batches)):
        real_logits = compute_logits(real, real_y, after=previous_op)
        fake_logits = compute_logits(fake, y, after=real_logits)
        d_loss = tf.reduce_mean(losses.real(real_logits)) + tf.reduce_mean(losses.fake(fake_logits))
        if index == 0:  # logged before any update, and without the extra terms below
            metrics = {
                "d_loss": d_loss,
                "g_loss": tf.reduce_mean(losses.generator(fake_logits)),
                "D(x)": tf.reduce_mean(tf.sigmoid(real_logits)),
                "D(G(z))": tf.reduce_mean(tf.sigmoid(fake_logits)),
            }
        if index == 0 and recipe.wrong_labels:
            # Matching-aware discriminator (Reed et al., 2016): a real image with a mismatched
            # label is fake too.
            mismatched_y = sample_mismatched_labels(real_y, inputs.get_seed("mismatched_labels"))
            mismatched_logits = compute_logits(real, mismatched_y, after=fake_logits)
            mismatched_loss = tf.reduce_mean(losses.mismatched(mismatched_logits, real_logits))
            d_loss += recipe.wrong_labels * mismatched_loss
        if recipe.gradient_penalty:
            # Between the fake batch and the first real one, which have the same labels.
            critic = partial(compute_logits, y=y, after=d_loss)
            seed = inputs.get_seed(f"penalty_{index}")
            penalty = compute_gradient_penalty(critic, real_batches[0], fake, seed)
            d_loss += recipe.gradient_penalty * penalty
        previous_op = d_optimizer.minimize(d_loss, tf.trainable_variables("d_"))

    # (2) Update G, so that the updated D scores its images high. G never sees a real image.
    for index in range(recipe.generator_updates):
        if index > 0:  # G has changed, so the same z gives new images
            with tf.control_dependencies([previous_op]), set_reuse(True):
                fake = augment_images(G(z, y), "fake_translation")
        fake_logits = compute_logits(fake, y, after=previous_op)
        g_loss = tf.reduce_mean(losses.generator(fake_logits))
        previous_op = g_optimizer.minimize(g_loss, tf.trainable_variables("g_"))

    layer_updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)  # from tf.layers, if you add one
    return tf.group(previous_op, *layer_updates), metrics


def run_training_loop(run: training.TrainingRun[Recipe]) -> None:
    inputs = run.create_inputs()
    train_op, metrics = build_train_op(run.recipe, inputs)
    ema = GeneratorEma(run, inputs)
    monitor = QualityMonitor(run, ema)
    initial_scales = initialization.get_initial_scales(run.recipe, inputs.image_shape)

    session = tf.Session(config=fast_ops.session_config())
    with session, training.open_loop(run, session, initial_scales) as loop:
        if loop.step == 0:
            ema.update(session, 0)
            reporting.save_progress_grid(run, loop, ema)
        for step in loop.iterate_steps():  # shows progress and saves checkpoints
            _, values = session.run([train_op, metrics], inputs.get_feed_dict(step))
            ema.update(session, step)
            if monitor.is_due(step):
                values.update(monitor.evaluate(loop))
            loop.log_metrics(values)
            reporting.save_progress_grid(run, loop, ema)
        loop.save_final_weights(ema.compute_weights(loop))


NETWORK = describe_network(__file__, RECIPES, bind_models)


def train(**options: object) -> Generator:
    """Trains or resumes a run. The options are flags, as in `train(steps=500, data="mine/")`."""
    return training.complete_run(NETWORK, run_training_loop, options)


main = training.create_main(NETWORK, train, __doc__)

if __name__ == "__main__":
    main()
