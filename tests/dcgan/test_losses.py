from dataclasses import replace

import numpy as np
import pytest

from dcgan.losses import LOSSES, compute_gradient_penalty
from dcgan.model import discriminator
from dcgan.recipes import NORMS, RECIPES
from harness.tensorflow import tf
from harness.training.initial_weights import initialize_variables
from tests.support import sample_normal

P = np.array([0.9, 0.25])
LOGITS = np.log(P / (1 - P))


@pytest.mark.parametrize(
    ("name", "logits", "expected"),
    [
        ("non-saturating", LOGITS, [-np.log(P), -np.log(1 - P), -np.log(P)]),
        ("minimax", LOGITS, [-np.log(P), -np.log(1 - P), np.log(1 - P)]),
        ("wasserstein", [2, -0.5], [[-2, 0.5], [2, -0.5], [-2, 0.5]]),
        ("hinge", [2, -0.5], [[0, 1.5], [3, 0.5], [-2, 0.5]]),
        ("least-squares", [1, -3], [[0, 8], [2, 2], [0, 8]]),
    ],
)
def test_losses_match_reference_values(session, name, logits, expected):
    losses = [function(tf.constant(logits, tf.float32)) for function in LOSSES[name][:3]]
    np.testing.assert_allclose(session.run(losses), expected, rtol=1e-5)


@pytest.mark.parametrize("offset", [0.0, -25.0])
def test_critic_cannot_evade_mismatched_labels_by_shifting_its_logits(session, offset):
    loss = LOSSES["wasserstein"].mismatched(tf.constant(1 + offset), tf.constant(3 + offset))
    assert session.run(loss) == pytest.approx(np.log(1 + np.exp(-2)))


def test_gradient_penalty_of_a_linear_critic(session):
    def score_images(images):
        return 0.25 * tf.reduce_sum(images, [1, 2])  # the gradient's norm is 0.25 × 28

    real = tf.ones([3, 28, 28, 1])
    penalty = compute_gradient_penalty(score_images, real, 0 * real, [0, 0])
    assert session.run(penalty) == pytest.approx((7 - 1) ** 2)


@pytest.mark.parametrize(
    ("norm", "is_per_image"), [("layer", True), ("none", True), ("batch", False)]
)
def test_gradient_penalty_uses_each_images_own_gradient(session, norm, is_per_image):
    def score_images(images):
        return 100 * discriminator(images, tf.eye(4), tf.AUTO_REUSE, NORMS[norm])[1]

    images = tf.constant(sample_normal(4, 8, 8, 3))
    penalty = compute_gradient_penalty(score_images, images, images, [0, 0])
    logits = score_images(images)
    norms = [tf.norm(tf.gradients(logits[i], images)[0][i]) for i in range(4)]
    initialize_variables(session, 0, {}, {})
    expected = np.mean((np.array(session.run(norms)) - 1) ** 2)
    assert (session.run(penalty) == pytest.approx(expected, rel=1e-3)) == is_per_image


@pytest.mark.parametrize(("loss", "expected"), [("wasserstein", "layer"), ("hinge", "batch")])
def test_critic_has_layer_norm_under_a_gradient_penalty(mnist, loss, expected):
    recipe = replace(RECIPES["tuned"], loss=loss).resolve(mnist, from_mnist=True)
    assert recipe.discriminator_norm == expected
