import numpy as np
import pytest

from dcgan.losses import LOSSES, compute_gradient_penalty
from harness.tensorflow import tf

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
