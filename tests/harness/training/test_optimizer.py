import numpy as np
import pytest

from harness.tensorflow import tf
from harness.training.initial_weights import initialize_variables
from harness.training.optimizer import Optimizer, schedule_learning_rate
from harness.training.recipe import BaseRecipe


def run_updates(session, update_count, **settings):
    """A kernel and a bias that start at 1, after updates with a gradient of 2 and a rate of 0.1."""
    variables = [tf.Variable(tf.ones(shape), use_resource=True) for shape in ([1, 1], [1])]
    loss = 2 * sum(map(tf.reduce_sum, variables))
    update = Optimizer(BaseRecipe(**settings), tf.constant(0.1)).minimize(loss, variables)
    initialize_variables(session, 0, {}, {})
    for _ in range(update_count):
        session.run(update)
    return [value.item() for value in session.run(variables)]


def test_learning_rate_warms_up_and_decays(session):
    recipe = BaseRecipe(learning_rate=4, warmup_fraction=0.2, decay_fraction=0.5)
    rates = session.run(schedule_learning_rate(recipe, tf.constant([0.1, 0.3, 0.75, 1])))
    assert rates == pytest.approx([2, 4, 2, 0])


def test_weight_decay_is_decoupled_and_skips_biases(session):
    assert run_updates(session, 1, weight_decay=3) == pytest.approx([0.7 - 0.1, 0.9], rel=1e-4)


@pytest.mark.parametrize(("momentum", "expected"), [(0, 1 - 0.4), (0.5, 1 - 0.2 - 0.3)])
def test_sgd_accumulates_momentum(session, momentum, expected):
    kernel, _ = run_updates(session, 2, optimizer="sgd", momentum=momentum)
    assert kernel == pytest.approx(expected)


def test_rmsprop_starts_its_mean_square_at_zero(session):
    kernel, _ = run_updates(session, 1, optimizer="rmsprop")
    assert kernel == pytest.approx(1 - 0.1 * 2 / np.sqrt(0.1 * 2**2), rel=1e-4)
