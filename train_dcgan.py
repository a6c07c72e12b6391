"""Trains the conditional DCGAN, on MNIST or on your own data."""

from __future__ import annotations

from functools import partial
from typing import Dict, Tuple, Union

from dcgan import ema, initialization, quality, reporting, signature
from dcgan.augmentation import translate_randomly
from dcgan.inference import Generator
from dcgan.losses import LOSSES, compute_gradient_penalty, sample_mismatched_labels
from dcgan.model import discriminator, generator, get_output_range, sampler
from dcgan.recipes import RECIPES, Recipe
from harness import cli, fast_ops, training
from harness.imaging.ranges import convert_range
from harness.tensorflow import tf

# One id per stateless random op, for `InputPipeline.get_seed`. Update i uses PENALTY_STREAM + i.
LATENT_STREAM, LABEL_STREAM, REAL_STREAM, FAKE_STREAM, PENALTY_STREAM = range(1, 6)


def build_train_op(
    recipe: Recipe, inputs: training.InputPipeline
) -> Tuple[tf.Operation, Dict[str, tf.Tensor]]:
    """Builds one training step: the discriminator's updates, and then the generator's.

    Returns the step's op, and the scalar metrics to log. A graph runs its ops in any order that
    their inputs allow, so each forward pass names the op that it must come `after`.
    """
    losses = LOSSES[recipe.loss]
    learning_rate = recipe.get_learning_rate(inputs.progress)
    d_optimizer = recipe.create_optimizer(learning_rate * recipe.discriminator_lr_multiplier)
    g_optimizer = recipe.create_optimizer(learning_rate)

    labels = recipe.select_labels(inputs.y)
    black, white = get_output_range(labels)

    def augment_images(images: tf.Tensor, stream: int) -> tf.Tensor:
        return translate_randomly(images, recipe.max_translation, inputs.get_seed(stream), black)

    # Real batches: one for each update of the discriminator.
    real_images = convert_range(inputs.images[..., None], (0, 1), (black, white))
    real_images = augment_images(real_images, REAL_STREAM)
    real_batches = tf.split(real_images, recipe.discriminator_updates)
    label_batches = tf.split(labels, recipe.discriminator_updates)

    # Fake batch: G(z, y), for random latent vectors z and the labels of the first real batch.
    z_shape = [recipe.batch_size, recipe.z_dim]
    z = tf.random.stateless_uniform(z_shape, inputs.get_seed(LATENT_STREAM), -1, 1)
    y = label_batches[0]
    fake = augment_images(generator(z, y), FAKE_STREAM)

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
            mismatched_y = sample_mismatched_labels(real_y, inputs.get_seed(LABEL_STREAM))
            mismatched_logits = compute_logits(real, mismatched_y, after=fake_logits)
            mismatched_loss = tf.reduce_mean(losses.mismatched(mismatched_logits, real_logits))
            d_loss += recipe.wrong_labels * mismatched_loss
        if recipe.gradient_penalty:
            # Between the fake batch and the first real one, which have the same labels.
            critic = partial(compute_logits, y=y, after=d_loss)
            seed = inputs.get_seed(PENALTY_STREAM + index)
            penalty = compute_gradient_penalty(critic, real_batches[0], fake, seed)
            d_loss += recipe.gradient_penalty * penalty
        previous_op = minimize_loss(d_optimizer, d_loss, prefix="d_")

    # (2) Update G, so that the updated D scores its images high. G never sees a real image.
    for index in range(recipe.generator_updates):
        if index > 0:  # G has changed, so the same z gives new images
            with tf.control_dependencies([previous_op]):
                fake = augment_images(sampler(z, y, train=True), FAKE_STREAM)
        fake_logits = compute_logits(fake, y, after=previous_op)
        g_loss = tf.reduce_mean(losses.generator(fake_logits))
        previous_op = minimize_loss(g_optimizer, g_loss, prefix="g_")

    layer_updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)  # from tf.layers, if you add one
    return tf.group(previous_op, *layer_updates), metrics


def compute_logits(
    images: tf.Tensor, y: tf.Tensor, after: Union[tf.Operation, tf.Tensor]
) -> tf.Tensor:
    """One forward pass of the discriminator, which starts once `after` has run."""
    with tf.control_dependencies([after]):
        _, logits = discriminator(images, y, reuse=bool(tf.trainable_variables("d_")))
    return logits


def minimize_loss(optimizer: tf.train.Optimizer, loss: tf.Tensor, prefix: str) -> tf.Operation:
    """One update of one network: the variables whose names start with `prefix`."""
    variables = tf.trainable_variables(prefix)
    # Without the dependency, Adam could read beta1_power before the previous update has written it.
    with tf.control_dependencies([loss]):
        # GATE_GRAPH: compute every gradient before changing any weight.
        return optimizer.minimize(loss, var_list=variables, gate_gradients=optimizer.GATE_GRAPH)


def train(**options: object) -> Generator:
    """Trains or resumes a run. The options are flags, as in `train(steps=500, data="mine/")`."""
    with training.open_run("dcgan", RECIPES, signature.build_signature, **options) as run:
        if run.stored_run.finished:
            return Generator(run.stored_run)
        inputs = training.InputPipeline(run.dataset.train, run.recipe, run.seed)
        train_op, metrics = build_train_op(run.recipe, inputs)
        generator_ema = ema.GeneratorEma(run.recipe, inputs)
        monitor = quality.QualityMonitor(run, generator_ema.sample)
        initial_scales = initialization.get_initial_scales(run.recipe)

        with run.create_session(initial_scales) as session:  # initializes or restores
            if run.step == 0:
                generator_ema.update(session, 0)
                reporting.save_grid(run, generator_ema.sample)
            for step in run.iterate_steps():  # shows progress and saves checkpoints
                _, values = session.run([train_op, metrics], inputs.get_feed_dict(step))
                generator_ema.update(session, step)
                if monitor.is_due(step):
                    values.update(monitor.evaluate(session))
                run.log_metrics(step, values)
                if reporting.should_save_grid(run):
                    reporting.save_grid(run, generator_ema.sample)
            if run.step == run.recipe.steps:  # False if Ctrl-C ended the loop
                generator_ema.copy_to_generator(session)

        trained = Generator(run.stored_run)
        reporting.write_report(run, trained)
    return trained


@cli.wrap_entry_point
def main(argv: cli.Arguments) -> None:
    options = training.parse_flags(argv, __doc__, "dcgan", RECIPES)
    if options.pop("summary", False):
        return training.print_summary("dcgan", RECIPES, signature.build_signature, options)
    fast_ops.configure_allocator()
    with train(**options) as trained:
        reporting.print_results(trained.run)


if __name__ == "__main__":
    main()
