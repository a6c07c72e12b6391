"""The synthetic digits and outliers, measured against MNIST's own images."""

import numpy as np
import pytest
from numpy.random import RandomState
from scipy import ndimage

from mnist_cnn.augmentation.synthetic import synthesize_digits, synthesize_outliers


@pytest.fixture(scope="module")
def drawn():
    return synthesize_digits(1000, RandomState(0))


def measure_extents(images):
    boxes = (ndimage.find_objects(np.uint8(image > 64))[0] for image in images)
    return np.array([max(side.stop - side.start for side in box) for box in boxes])


def find_nearest(images, examples):
    """For each image, the index of the most similar example, and their cosine similarity."""
    rows = [ndimage.gaussian_filter(np.float32(x), (0, 1, 1)) for x in (images, examples)]
    a, b = (x.reshape(-1, 784) / np.linalg.norm(x, axis=(1, 2))[:, None] for x in rows)
    similarity = a @ b.T
    return similarity.argmax(axis=1), similarity.max(axis=1)


@pytest.mark.parametrize("draw", [lambda *args: synthesize_digits(*args)[0], synthesize_outliers])
def test_synthesis_depends_only_on_the_seed(draw):
    first, again, other = (draw(20, RandomState(seed)) for seed in (1, 1, 2))
    assert first.shape == (20, 28, 28) and first.dtype == np.uint8
    assert np.array_equal(first, again)
    assert (first != other).any(axis=(1, 2)).all()
    assert draw(0, RandomState(0)).shape == (0, 28, 28)


def test_digits_are_normalized_like_mnist(drawn, mnist):
    images, real = drawn[0], mnist.train.images[:1000]
    assert np.abs(measure_extents(images) - np.median(measure_extents(real))).max() <= 1
    centres, real_centres = ([ndimage.center_of_mass(x) for x in xs] for xs in (images, real))
    offsets = np.array(centres) - np.mean(real_centres, axis=0)
    assert np.abs(offsets.mean(axis=0)).max() < 0.2
    assert np.abs(offsets).max() < 1.5


def test_stroke_widths_span_mnists_range(drawn, mnist):
    ink = drawn[0][drawn[1] == 3].mean(axis=(1, 2))
    real_ink = mnist.train.images[mnist.train.labels == 3].mean(axis=(1, 2))
    assert np.percentile(ink, 10) < np.percentile(real_ink, 25)
    assert np.percentile(ink, 90) > np.percentile(real_ink, 60)


def test_digits_resemble_their_mnist_class(drawn, mnist):
    # A 1-NN classifier is used, since the classifier may have learned from these very labels.
    images, labels = drawn
    predictions = mnist.train.labels[find_nearest(images, mnist.train.images[:5000])[0]]
    for digit in range(10):
        assert np.bincount(predictions[labels == digit]).argmax() == digit


def test_ones_have_styles_that_mnist_lacks(drawn, mnist):
    ones = mnist.train.images[mnist.train.labels == 1]
    usual = np.percentile(find_nearest(ones[:200], ones[200:2000])[1], 5)
    assert np.mean(find_nearest(drawn[0][drawn[1] == 1], ones[200:2000])[1] < usual) > 0.7


def test_outliers_are_nonblank_and_unlike_digits(mnist):
    images, real = synthesize_outliers(500, RandomState(0)), mnist.train.images
    assert images.max(axis=(1, 2)).min() > 32
    usual = np.percentile(find_nearest(real[:500], real[500:5000])[1], 10)
    assert np.mean(find_nearest(images, real[500:5000])[1] < usual) > 0.75
