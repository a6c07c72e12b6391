import os
import subprocess
import sys

import numpy as np
import pytest

from dcgan import model
from dcgan.inference import REFERENCE_BATCH_SIZE, sample_latents
from harness.errors import UserError
from harness.tensorflow import tf
from harness.training.initial_weights import assign_weights
from tests.graphs import read_weights
from tests.support import ROOT


def assert_same(a, b):
    """Rounding differs with the batch size, which can tip a pixel by one level."""
    np.testing.assert_allclose(a.astype(int), b.astype(int), atol=1)


def test_sample_follows_labels(generator, classifier):
    images = generator.sample(count=200)
    assert (images.dtype, images.shape) == (np.uint8, (200, 28, 28))
    assert (
        np.mean(classifier.predict(images).argmax(axis=1) == np.arange(200) % 10) > 0.4
    )  # chance is 0.1


def test_generate_is_independent_of_the_batch(generator):
    many = generator.sample([3, 7], seed=5, count=250)
    assert_same(generator.sample(["3"], seed=5), many[:1])
    assert_same(generator.sample([9, 7, 1], seed=5)[1], many[1])
    assert not np.array_equal(generator.sample([3], seed=6), many[:1])


def test_interpolate_between_classes_keeps_z(generator):
    walk = generator.interpolate([3, 7], seed=1, steps=4)
    z = sample_latents(np.random.RandomState(1), 1, 100).repeat(3, axis=0)
    three, seven = np.eye(10)[[3, 7]]
    assert len(walk) == 5
    assert_same(walk[::2], generator.generate(z, np.array([three, (three + seven) / 2, seven])))


def test_interpolate_within_a_class_passes_through_samples(generator):
    assert_same(generator.interpolate([4], seed=2, steps=3)[::3], generator.sample([4] * 4, seed=2))


def test_unknown_class_error_lists_known_classes(generator):
    with pytest.raises(UserError, match="no class 'cat'; choose from 0, 1, 2"):
        generator.sample(["cat"])


def test_layers_end_with_the_image(generator):
    z, y = sample_latents(np.random.RandomState(0), 2, 100), np.eye(2, 10)
    layers = generator.layers(z, y)
    assert [(name, layer.shape[1:]) for name, layer in layers.items()] == [
        ("g_fully_connected1", (1024,)),
        ("g_fully_connected2", (7, 7, 128)),
        ("g_deconv2d3", (14, 14, 128)),
        ("g_deconv2d4", (28, 28, 1)),
    ]
    assert all(layer.min() >= 0 for layer in layers.values())  # after their activations
    assert_same(np.rint(255 * layers["g_deconv2d4"][..., 0]), generator.generate(z, y))


def test_load_ignores_a_users_ops_and_utils(tmp_path, workspace):
    for name in ("ops.py", "utils.py"):
        (tmp_path / name).write_text("import scipy.misc.imsave")
    code = f"import dcgan; print(dcgan.load('{workspace}/runs/dcgan-1').sample([3]).shape)"
    settings = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(ROOT)}, "text": True}
    assert subprocess.check_output([sys.executable, "-c", code], **settings) == "(1, 28, 28)\n"


def test_project_reconstructs_a_sample(generator):
    targets, y = generator.sample([3, 7], seed=4), np.eye(10)[[3, 7]]
    z = generator.project(targets, [3, 7])
    assert (z.dtype, z.shape) == (np.float32, (2, 100)) and np.abs(z).max() <= 1
    found, start = (np.mean((generator.generate(at, y) - 1.0 * targets) ** 2) for at in (z, 0 * z))
    assert found < start / 5


def test_discriminate_is_independent_of_the_batch(generator, mnist):
    images, labels = mnist.train.images[:150], mnist.train.labels[:150]
    scores = generator.discriminate(images, labels)
    assert scores.shape == (150,) and 0 <= scores.min() < scores.max() - 0.05 < 1
    assert generator.discriminate(images[120], labels[120]) == pytest.approx(scores[120], abs=1e-4)
    assert generator.discriminate(images, (labels + 1) % 10).tolist() != scores.tolist()
    with pytest.raises(UserError, match="one label, or one for each"):
        generator.discriminate(images, [1, 2])


def test_discriminate_matches_the_model_on_the_reference_batch(generator, session):
    images, y = (
        generator.sample(count=REFERENCE_BATCH_SIZE),
        np.resize(np.eye(10, dtype=np.float32), (REFERENCE_BATCH_SIZE, 10)),
    )
    probability, _ = model.discriminator(np.float32(images[..., None] / 255), tf.constant(y))
    weights = read_weights(generator.run.path)
    assign_weights(session, {name: weights[name] for name in weights if name.startswith("d_")})
    expected = session.run(probability)[:, 0]
    np.testing.assert_allclose(generator.discriminate(images, y.argmax(1)), expected, atol=0.005)


def test_discriminate_requires_labels_for_a_conditional_run(generator, mnist):
    with pytest.raises(UserError, match="pass one label, or one for each"):
        generator.discriminate(mnist.train.images[:10])


def test_discriminator_features_are_per_image_and_get_no_label(generator, mnist):
    images = mnist.train.images[:5]
    features = generator.extract_discriminator_features(images)
    assert features.shape == (5, 1024)
    alone = generator.extract_discriminator_features(images[3])
    np.testing.assert_allclose(alone[0], features[3], atol=1e-4)
    weights, bias = (
        generator.weights[f"d_result_withouts_sigmoid/{n}"] for n in ("weights", "biases")
    )
    logits = generator.compute_discriminator_logits(images, np.zeros((5, 10)))
    np.testing.assert_allclose(features @ weights[:1024, 0] + bias, logits, atol=1e-4)
