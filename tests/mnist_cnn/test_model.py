import numpy as np
import pytest

from harness.tensorflow import tf
from mnist_cnn import model
from tests.graphs import count_parameters, get_shapes
from tests.support import compute_reference_conv2d, sample_normal


def test_variables_have_the_posts_names_and_count(session):
    _, keep_prob = model.deepnn(tf.zeros([1, 784]))
    assert keep_prob.op.type == "Placeholder"
    assert get_shapes(tf.global_variables()) == {
        "conv1/Variable": [5, 5, 1, 32],
        "conv1/Variable_1": [32],
        "conv2/Variable": [5, 5, 32, 64],
        "conv2/Variable_1": [64],
        "fc1/Variable": [3136, 1024],
        "fc1/Variable_1": [1024],
        "fc2/Variable": [1024, 10],
        "fc2/Variable_1": [10],
    }
    assert count_parameters() == 3_274_634


def test_class_count_is_an_argument(session):
    assert model.deepnn(tf.zeros([2, 784]), classes=26)[0].shape.as_list() == [2, 26]


def test_initializers_match_the_post(session):
    variables = model.weight_variable([200, 200]), model.bias_variable([2])
    session.run(tf.global_variables_initializer())
    w, b = session.run(variables)
    assert abs(w.mean()) < 0.002
    assert 0.19 < np.abs(w).max() <= 0.2
    np.testing.assert_allclose(b, [0.1, 0.1])


def test_deepnn_matches_numpy_reference(session):
    x = sample_normal(2, 784)
    logits, keep_prob = model.deepnn(tf.constant(x))
    session.run(tf.global_variables_initializer())
    w1, b1, w2, b2, w3, b3, w4, b4 = session.run(tf.global_variables())
    h = x.reshape(2, 28, 28, 1)
    for w, b in [(w1, b1), (w2, b2)]:
        h = np.maximum(compute_reference_conv2d(h, w, 1) + b, 0)
        h = h.reshape(2, len(h[0]) // 2, 2, -1, 2, len(b)).max(axis=(2, 4))
    expected = np.maximum(h.reshape(2, -1) @ w3 + b3, 0) @ w4 + b4
    np.testing.assert_allclose(session.run(logits, {keep_prob: 1}), expected, atol=1e-3)


def test_seeded_dropout_repeats_and_keeps_the_mean(session):
    seed = tf.placeholder(tf.int64, [2])
    output = model.dropout(tf.ones([10_000]), 0.8, seed)
    first, again, other = (session.run(output, {seed: [0, step]}) for step in (1, 1, 2))
    assert set(first) == {0, 1.25}
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_two_dropout_layers_have_independent_masks(session):
    first, second = session.run([model.dropout(tf.ones([10_000]), 0.5, [0, 1]) for _ in range(2)])
    assert np.mean(first == second) == pytest.approx(0.5, abs=0.03)
