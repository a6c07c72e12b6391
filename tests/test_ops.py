import numpy as np
import pytest

import ops
from harness.tensorflow import tf
from tests.graphs import get_shapes
from tests.support import compute_reference_conv2d, sample_normal


def run_with_variables(session, output, **values):
    """Evaluates `output` after loading `values` into the variables of those names."""
    session.run(tf.global_variables_initializer())
    for variable in tf.global_variables():
        name = variable.op.name.split("/")[-1]
        if name in values:
            variable.load(values[name], session)
    return session.run(output)


def test_weight_is_normal_and_not_truncated(session):
    values = run_with_variables(session, ops.weight("w", [200, 200]))
    assert values.std() == pytest.approx(0.02, rel=0.02)
    assert np.abs(values).max() > 3 * 0.02


def test_bias_is_constant_and_can_be_non_trainable(session):
    assert run_with_variables(session, ops.bias("b", [2], 0.5, trainable=False)).tolist() == [
        0.5,
        0.5,
    ]
    assert tf.trainable_variables() == []


def test_fully_connected_is_matmul_plus_bias(session):
    y = ops.fully_connected(tf.constant([[1.0, 2.0]]), 3, "fc")
    assert get_shapes(tf.global_variables()) == {"fc/weights": [2, 3], "fc/biases": [3]}
    result = run_with_variables(session, y, weights=[[1, 2, 3], [4, 5, 6]], biases=[1, 0, -1])
    assert result.tolist() == [[10, 12, 14]]


def test_conv2d_matches_numpy_reference(session):
    x = sample_normal(2, 7, 6, 3)
    w = sample_normal(5, 5, 3, 4)
    b = sample_normal(4)
    result = run_with_variables(session, ops.conv2d(tf.constant(x), 4), weights=w, biases=b)
    np.testing.assert_allclose(result, compute_reference_conv2d(x, w, 2) + b, atol=1e-4)


@pytest.mark.parametrize("channels", [1, 40])
def test_deconv2d_matches_numpy_reference(session, channels):
    x = sample_normal(2, 3, 3, 4)
    w = sample_normal(5, 5, channels, 4)
    b = sample_normal(channels)
    expected = np.zeros((2, 9, 9, channels))
    for i, j in np.ndindex(3, 3):
        expected[:, 2 * i : 2 * i + 5, 2 * j : 2 * j + 5] += np.einsum(
            "hwoi,ni->nhwo", w, x[:, i, j]
        )
    y = ops.deconv2d(tf.constant(x), [64, 6, 6, channels])  # the batch size comes from x
    result = run_with_variables(session, y, weights=w, biases=b)
    np.testing.assert_allclose(result, expected[:, 1:7, 1:7] + b, atol=1e-4)


def test_lrelu_scales_negative_inputs(session):
    x = tf.constant([-5.0, 0.0, 3.0])
    assert session.run(ops.lrelu(x)).tolist() == [-1, 0, 3]
    assert session.run(ops.lrelu(x, leak=0.5)).tolist() == [-2.5, 0, 3]


def test_conv_cond_concat_appends_constant_channels(session):
    x = sample_normal(2, 3, 4, 1)
    y = np.eye(2, dtype=np.float32).reshape(2, 1, 1, 2)
    result = session.run(ops.conv_cond_concat(tf.constant(x), tf.constant(y)))
    np.testing.assert_array_equal(result, np.concatenate([x, y + np.zeros((2, 3, 4, 2))], 3))


@pytest.mark.parametrize("shape", [(6, 3), (2, 4, 5, 3)])
def test_batch_norm_in_training_normalizes_and_updates_moving_statistics(session, shape):
    x = 2 * sample_normal(*shape) + 5
    rows = x.reshape(-1, 3)
    result = run_with_variables(
        session, ops.batch_norm_layer(tf.constant(x)), beta=[1] * 3, gamma=[2] * 3
    )
    expected = 2 * (x - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-5) + 1
    np.testing.assert_allclose(result, expected, atol=1e-4)
    mean, variance = session.run(tf.global_variables("batch_norm/moving"))
    np.testing.assert_allclose(mean, 0.1 * rows.mean(0), rtol=1e-5)
    np.testing.assert_allclose(variance, 0.9 + 0.1 * rows.var(0, ddof=1), rtol=1e-5)
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS) == []


def test_batch_norm_in_inference_uses_moving_statistics(session):
    y = ops.batch_norm_layer(tf.constant([[7.0]]), is_train=False)
    result = run_with_variables(
        session, y, moving_mean=[1], moving_variance=[4], gamma=[2], beta=[1]
    )
    assert result[0, 0] == pytest.approx(7, abs=1e-4)


def test_layer_norm_normalizes_each_example(session):
    x = sample_normal(3, 4, 4, 2) * np.float32([1, 5, 9]).reshape(3, 1, 1, 1) + 7
    output = ops.layer_norm(tf.constant(x))
    session.run(tf.global_variables_initializer())
    mean, stddev = (f(x, axis=(1, 2, 3), keepdims=True) for f in (np.mean, np.std))
    np.testing.assert_allclose(session.run(output), (x - mean) / stddev, atol=1e-4)
