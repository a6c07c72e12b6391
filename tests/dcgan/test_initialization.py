from dataclasses import replace

import numpy as np
import pytest

import ops
from dcgan import model
from dcgan.initialization import get_initial_scales
from dcgan.recipes import RECIPES, Recipe
from harness.tensorflow import tf
from harness.training.initial_weights import initialize_variables
from tests import models
from tests.support import sample_normal


def compute_ratios(session, recipe, pretrained=None):
    """For each variable whose initial value `recipe` scales, the factor for each element."""
    variables = {variable.op.name: variable for variable in tf.global_variables()}
    before = initialize_in_new_session(variables, {}, {})
    after = initialize_in_new_session(
        variables, get_initial_scales(recipe, (28, 28, 1)), pretrained or {}
    )
    return {k: after[k] / (old + 1e-30) for k, old in before.items() if (after[k] != old).any()}


def initialize_in_new_session(fetches, scales, pretrained):
    with tf.Session() as session:
        initialize_variables(session, 0, scales, pretrained)
        return session.run(fetches)


def test_init_scale_leaves_outputs_unchanged(session):
    y = tf.eye(10)
    image = model.generator(tf.constant(sample_normal(10, 100)), y)
    outputs = [image, model.discriminator(image, y)[0]]
    outputs += tf.trainable_variables("g_fully_connected2/weights")
    *before, _ = initialize_in_new_session(outputs, {}, {})
    *after, weights = initialize_in_new_session(
        outputs, get_initial_scales(Recipe(init_scale=4), (28, 28, 1)), {}
    )
    for actual, expected in zip(after, before):
        np.testing.assert_allclose(actual, expected, atol=0.01)  # batch norm's epsilon
    assert weights.std() == pytest.approx(0.08, rel=0.01)


def test_image_channel_init_scale_skips_label_channels(session):
    model.discriminator(tf.zeros([2, 28, 28, 1]), tf.eye(2, 3))
    (ratios,) = compute_ratios(session, Recipe(image_channel_init_scale=10)).values()
    assert ratios.mean(axis=(0, 1, 3)) == pytest.approx([10, 1, 1, 1], rel=1e-4)


@pytest.mark.parametrize(
    ("unconditional", "channels", "expected"), [(False, 1, 1), (True, 1, 0.1), (False, 3, 0.1)]
)
def test_generator_that_ends_in_tanh_starts_with_a_small_gamma(
    session, mnist, unconditional, channels, expected
):
    dataset = replace(mnist, preprocessing=replace(mnist.preprocessing, channels=channels))
    recipe = replace(RECIPES["tuned"], unconditional=unconditional).resolve(dataset, False)
    model.generator(tf.zeros([2, 100]), recipe.select_labels(tf.eye(2, 10)))
    ratios = compute_ratios(session, recipe)
    np.testing.assert_allclose(ratios.get("g_bn3/gamma", 1), expected, rtol=1e-4)
    assert "g_deconv2d4/weights" not in ratios


def test_auto_output_init_scale_follows_an_edited_output_range(monkeypatch, mnist):
    monkeypatch.setattr("dcgan.recipes.get_output_range", lambda y, channels: (-1, 1))
    assert RECIPES["tuned"].resolve(mnist, from_mnist=True).output_init_scale == 0.1


def test_pretrained_weights_are_not_scaled(session):
    model.discriminator(tf.zeros([2, 28, 28, 1]), tf.eye(2, 3))
    (weights,) = tf.trainable_variables("d_conv2d2/weights")
    pretrained = {weights.op.name: np.ones(weights.shape)}
    scales = get_initial_scales(Recipe(init_scale=4), (28, 28, 1))
    assert (initialize_in_new_session(weights, scales, pretrained) == 1).all()


def test_missing_layer_gets_a_warning(capsys, session):
    models.discriminator(tf.zeros([2, 28, 28, 1]), tf.eye(2, 3))
    assert not compute_ratios(session, Recipe(image_channel_init_scale=10))
    assert "names d_conv2d1, which is not in the model" in capsys.readouterr().err


@pytest.mark.parametrize("output_init_scale", [1, 0.1])
def test_missing_layer_gets_no_warning_unless_its_scale_is_set(capsys, session, output_init_scale):
    ops.deconv2d(tf.zeros([2, 14, 14, 1]), [None, 28, 28, 1], name="g_deconv2d4")
    model.discriminator(tf.zeros([2, 28, 28, 1]), tf.eye(2, 3))
    compute_ratios(session, Recipe(init_scale=4, output_init_scale=output_init_scale))
    assert ("names g_bn3" in capsys.readouterr().err) == (output_init_scale != 1)


def test_init_scale_applies_to_every_hidden_layer(session):
    h = ops.conv2d(tf.zeros([2, 28, 28, 1]), 4, name="d_conv2d1")
    h = ops.conv2d(ops.conv2d(h, 4, name="d_added"), 4, name="d_conv2d2")
    ops.fully_connected(tf.reshape(h, [2, 64]), 1, "d_result_withouts_sigmoid")
    scaled = compute_ratios(session, Recipe(init_scale=4))
    assert list(scaled) == ["d_added/weights", "d_conv2d2/weights"]


def test_image_channel_init_scale_covers_each_color(session):
    model.discriminator(tf.zeros([2, 8, 8, 3]), tf.eye(2))
    scales = get_initial_scales(Recipe(image_channel_init_scale=5), (8, 8, 3))
    assert scales["d_conv2d1/weights"].ravel().tolist() == [5, 5, 5, 1, 1]
