import numpy as np

from dcgan.ema import GeneratorEma
from dcgan.model import Z_DIM, generator
from dcgan.recipes import Recipe
from harness.tensorflow import tf
from harness.training.input_pipeline import InputPipeline
from tests.support import sample_normal


def create_ema(session, mnist, ema_fraction, steps):
    generator(tf.zeros([2, Z_DIM]), tf.eye(2, 10))
    recipe = Recipe(steps=steps, ema_fraction=ema_fraction)
    ema = GeneratorEma(recipe, InputPipeline(mnist.train.sample(200), recipe, seed=0))
    session.run(tf.global_variables_initializer())
    return ema


def test_copy_to_generator_applies_ema_and_recalibrates_batch_norm(session, mnist, monkeypatch):
    monkeypatch.setattr("dcgan.ema.RECALIBRATION_BATCH_COUNT", 12)
    ema = create_ema(session, mnist, 0.1, steps=1000)
    (beta,) = tf.global_variables("g_bn1/beta")
    ema.update(session, 0)
    beta.load(np.ones(beta.shape), session)
    ema.update(session, 400)  # ten steps, with a time constant of forty
    ema.update(session, 401)  # is not due
    ema.copy_to_generator(session)
    np.testing.assert_allclose(session.run(beta), 0.25)
    (variance,) = session.run(tf.global_variables("g_bn1/moving_variance"))
    np.testing.assert_allclose(variance, 0.9**12, atol=0.03)  # from 1, towards about 0.01


def test_sample_leaves_variables_unchanged(session, mnist):
    ema = create_ema(session, mnist, 0, steps=1)
    before = session.run(tf.global_variables())
    assert ema.sample(sample_normal(10, Z_DIM), np.eye(10)).std() > 10
    np.testing.assert_equal(session.run(tf.global_variables()), before)
