"""The adversarial losses. `--loss` selects one.

A logit is the discriminator's output for one image, before the sigmoid. Under the two
cross-entropy losses, D(x) = sigmoid(logit) is the probability that the image is real.
Each function maps logits to one loss per image, and the training step takes the mean.
"""

from __future__ import annotations

from typing import Callable, NamedTuple

from harness import fast_ops
from harness.tensorflow import tf

LossFunction = Callable[["tf.Tensor"], "tf.Tensor"]


class Loss(NamedTuple):
    real: LossFunction  # the discriminator's loss on real images
    fake: LossFunction  # the discriminator's loss on generated images
    generator: LossFunction  # the generator's loss on generated images
    # The discriminator's loss on real images with mismatched labels, given also the logits for
    # their true labels. Cross-entropy suits the hinge loss too, whose own stalls at logits of -1.
    mismatched: Callable = lambda logits, real_logits: tf.nn.softplus(logits)


LOSSES = {
    # Goodfellow et al. (2014), as everyone trains it: binary cross-entropy. The generator's
    # gradient is largest when the discriminator rejects its images.
    "non-saturating": Loss(
        real=lambda logits: tf.nn.softplus(-logits),  # -log D(x)
        fake=lambda logits: tf.nn.softplus(logits),  # -log(1 - D(G(z)))
        generator=lambda logits: tf.nn.softplus(-logits),  # -log D(G(z))
    ),
    # Goodfellow et al. (2014), as the theory states it: a zero-sum game. The generator's
    # gradient vanishes (saturates) when the discriminator rejects its images.
    "minimax": Loss(
        real=lambda logits: tf.nn.softplus(-logits),  # -log D(x)
        fake=lambda logits: tf.nn.softplus(logits),  # -log(1 - D(G(z)))
        generator=lambda logits: -tf.nn.softplus(logits),  # log(1 - D(G(z)))
    ),
    # Lim and Ye (2017): the discriminator's loss is 0 for an image beyond a margin of 1.
    "hinge": Loss(
        real=lambda logits: tf.nn.relu(1 - logits),
        fake=lambda logits: tf.nn.relu(1 + logits),
        generator=lambda logits: -logits,
    ),
    # LSGAN (Mao et al., 2017), with the targets 1 for real and -1 for fake.
    "least-squares": Loss(
        real=lambda logits: tf.square(logits - 1) / 2,
        fake=lambda logits: tf.square(logits + 1) / 2,
        generator=lambda logits: tf.square(logits - 1) / 2,
    ),
    # WGAN (Arjovsky et al., 2017). The discriminator is a critic, whose logit is not a probability.
    # It needs a Lipschitz constraint, so --gradient-penalty defaults to 10.
    "wasserstein": Loss(
        real=lambda logits: -logits,
        fake=lambda logits: logits,
        generator=lambda logits: -logits,
        # Only differences matter to a critic: it would evade cross-entropy by lowering all logits.
        mismatched=lambda logits, real_logits: tf.nn.softplus(logits - real_logits),
    ),
}


def compute_gradient_penalty(
    critic: LossFunction, real: tf.Tensor, fake: tf.Tensor, seed: tf.Tensor
) -> tf.Tensor:
    """WGAN-GP (Gulrajani et al., 2017): E[(‖∇critic(x)‖ - 1)²], for x between real and fake.

    `gradients` has each image's own gradient only if the critic has no batch norm.
    """
    weights = tf.random.stateless_uniform([tf.shape(real)[0], 1, 1, 1], seed)
    mixed = real + weights * (fake - real)
    with fast_ops.enabled(False):  # the graph rewrites have no second derivatives
        (gradients,) = tf.gradients(critic(mixed), mixed)
    norms = tf.sqrt(tf.reduce_sum(tf.square(gradients), [1, 2, 3]) + 1e-12)
    return tf.reduce_mean(tf.square(norms - 1))


def sample_mismatched_labels(y: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """For each one-hot label in `y`, the one-hot label of a random other class."""
    scores = tf.random.stateless_uniform(y.shape, seed)
    return tf.one_hot(tf.argmax(scores - y, 1), y.shape[1])
