import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax

from harness.errors import UserError
from mnist_cnn.inference import compute_confusion_matrix
from tests.graphs import read_weights
from tests.support import compute_reference_conv2d


def test_layers_match_the_posts(classifier, mnist):
    images = mnist.test.images[:2]
    layers, saved = classifier.layers(images), read_weights(classifier.run.path)
    assert [(name, layer.shape[1:]) for name, layer in layers.items()] == [
        ("conv1", (28, 28, 32)),
        ("pool1", (14, 14, 32)),
        ("conv2", (14, 14, 64)),
        ("pool2", (7, 7, 64)),
        ("fc1", (1024,)),
    ]
    conv2 = (
        compute_reference_conv2d(layers["pool1"], saved["conv2/Variable"], 1)
        + saved["conv2/Variable_1"]
    )
    np.testing.assert_allclose(layers["conv2"], np.maximum(conv2, 0), atol=1e-4)
    np.testing.assert_allclose(layers["fc1"], classifier.features(images), atol=1e-5)


def test_read_accepts_arrays_and_pillow_images(classifier, mnist):
    seven = mnist.test.images[0]
    assert classifier.predict(seven).argmax(axis=1).tolist() == [7]
    photo = Image.fromarray(255 - seven).resize((90, 90), Image.Resampling.BICUBIC).convert("RGB")
    assert [character.label for character in classifier.read(photo)] == ["7"]


def test_confusion_matrix_rows_are_true_classes():
    matrix = compute_confusion_matrix(
        labels=np.array([0, 0, 1]), predictions=np.array([1, 1, 1]), class_count=2
    )
    assert matrix.tolist() == [[0, 2], [0, 1]]


def test_compute_logits_takes_uint8_and_float(classifier, mnist):
    images = mnist.test.images[:3]
    weights = classifier.weights
    expected = classifier.features(images) @ weights["fc2/Variable"] + weights["fc2/Variable_1"]
    for x in (images, images / 255):
        np.testing.assert_allclose(classifier.compute_logits(x), expected, atol=1e-4)
    with pytest.raises(UserError, match="or float, 0 to 1"):
        classifier.compute_logits(images.astype(float))


def test_input_gradients_match_finite_differences(classifier, mnist):
    x = 0.1 + 0.8 * np.random.RandomState(0).rand(120, 28, 28)  # no ties in max pooling
    labels = mnist.test.labels[:120]
    gradients = classifier.compute_input_gradients(x, labels)
    step = 1e-4 * np.sign(gradients)
    higher, lower = (
        -log_softmax(classifier.compute_logits(x + offset), 1)[np.arange(120), labels]
        for offset in (step, -step)
    )
    ratios = (higher - lower) / (2 * step * gradients).sum(axis=(1, 2))
    assert np.median(abs(ratios - 1)) < 0.05
