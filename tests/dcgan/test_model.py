import numpy as np
import pytest

from dcgan.model import discriminator, generator, sampler
from harness.tensorflow import tf
from tests.graphs import count_parameters, get_shapes
from tests.support import sample_normal


def create_placeholders(batch=None, classes=10):
    return tf.placeholder(tf.float32, [batch, 100]), tf.placeholder(tf.float32, [batch, classes])


def test_variables_have_the_posts_names(session):
    z, y = create_placeholders()
    discriminator(generator(z, y), y)
    layers = ["g_fully_connected1", "g_fully_connected2", "g_deconv2d3", "g_deconv2d4"]
    layers += ["d_conv2d1", "d_conv2d2", "d_fully_connected3", "d_result_withouts_sigmoid"]
    names = {f"{layer}/{name}" for layer in layers for name in ("weights", "biases")}
    for norm in ("g_bn1", "g_bn2", "g_bn3", "d_bn2", "d_bn3"):
        names |= {f"{norm}/{name}" for name in ("beta", "gamma", "moving_mean", "moving_variance")}
    assert set(get_shapes(tf.global_variables())) == names
    assert (count_parameters("g_"), count_parameters("d_")) == (7_065_211, 3_769_479)


def test_class_count_comes_from_y(session):
    z, y = create_placeholders(classes=26)
    discriminator(generator(z, y), y)
    shapes = get_shapes(tf.global_variables())
    assert shapes["d_conv2d1/weights"] == [5, 5, 27, 11]
    assert shapes["d_conv2d2/weights"] == [5, 5, 37, 74]


def test_reuse_shares_variables_and_ends_with_the_call(session):
    z, y = create_placeholders()
    discriminator(generator(z, y), y)
    before = tf.global_variables()
    _, logit = discriminator(sampler(z, y), y, reuse=True)
    assert tf.global_variables() == before
    assert not tf.get_variable_scope().reuse
    tf.train.AdamOptimizer().minimize(logit, var_list=before[:1])  # the post fails here
    with pytest.raises(ValueError, match="already exists"):
        generator(z, y)


def test_sampler_is_batch_independent_and_stateless(session):
    z, y = create_placeholders()
    generator(z, y)
    images = sampler(z, y)
    session.run(tf.global_variables_initializer())
    batch = session.run(images, {z: sample_normal(4, 100), y: np.eye(4, 10)})
    alone = session.run(images, {z: sample_normal(4, 100)[:1], y: np.eye(1, 10)})
    np.testing.assert_allclose(alone[0], batch[0], atol=1e-6)
    assert not session.run(tf.global_variables("g_bn1/moving_mean")[0]).any()
