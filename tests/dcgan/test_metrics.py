import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dcgan import metrics
from tests.support import sample_normal


def test_frechet_distance_of_a_shift_is_its_squared_length():
    a = sample_normal(50, 80)  # fewer rows than features, so the covariance is singular
    assert metrics.compute_frechet_distance(a, a) == pytest.approx(0, abs=1e-3)
    assert metrics.compute_frechet_distance(a, a + 0.5) == pytest.approx(80 * 0.25, abs=1e-3)


def test_frechet_distance_matches_the_closed_form_in_two_dimensions():
    a, b = sample_normal(99, 2) @ [[2, 1], [0, 1]], sample_normal(99, 2, seed=1) @ [[1, 0], [-3, 1]]
    product = np.cov(a.T) @ np.cov(b.T)
    root_trace = np.sqrt(product.trace() + 2 * np.sqrt(np.linalg.det(product)))
    offset = np.sum((a.mean(0) - b.mean(0)) ** 2)
    expected = offset + np.cov(a.T).trace() + np.cov(b.T).trace() - 2 * root_trace
    assert metrics.compute_frechet_distance(a, b) == pytest.approx(expected)


def test_precision_recall_matches_a_worked_example(monkeypatch):
    monkeypatch.setattr(metrics, "BLOCK_SIZE", 3)
    real = np.float32([[0], [1], [2], [10], [12]])  # with k = 1 these cover -1 to 3, and 8 to 14
    samples = np.float32([[0.25], [0.75], [5], [5.5]])  # and these -0.25 to 1.25, and 4.5 to 6
    assert metrics.compute_precision_recall(samples, real, k=1) == (2 / 4, 2 / 5)


def test_dropped_mode_lowers_recall_and_spurious_mode_lowers_precision():
    one, other, far = (
        sample_normal(500, 2),
        sample_normal(500, 2, seed=1),
        sample_normal(500, 2, seed=2) + 50,
    )
    both = np.concatenate([other, far])
    assert metrics.compute_precision_recall(one, both) == pytest.approx((1, 0.5), abs=0.05)
    assert metrics.compute_precision_recall(both, one) == pytest.approx((0.5, 1), abs=0.05)


def test_distance_to_training_is_zero_for_copies(mnist):
    training = mnist.train.images[:3000]
    assert metrics.compute_distance_to_training(training[-50:], training) == pytest.approx(
        0, abs=1e-3
    )
    marked = training[-50:].copy()
    marked[:, 0, :3] = 255  # three black pixels become white
    assert metrics.compute_distance_to_training(marked, training) == pytest.approx(3, abs=1e-3)


def test_nearest_neighbor_error_matches_scipy(monkeypatch, mnist):
    monkeypatch.setattr(metrics, "BLOCK_SIZE", 170)  # several blocks, and a partial last one
    train, test = mnist.train.select(np.arange(2000)), mnist.test.select(np.arange(400))
    distances = cdist(test.images.reshape(-1, 784), train.images.reshape(-1, 784))
    nearest_labels = train.labels[distances.argmin(axis=1)]

    def compute_error(labels):
        return metrics.compute_nearest_neighbor_error(
            train.images, train.labels, test.images, labels
        )

    assert compute_error(nearest_labels) == 0
    assert compute_error(test.labels) == np.mean(nearest_labels != test.labels) > 0


def test_within_class_stddev_detects_mode_collapse(mnist, classifier):
    real, test = mnist.train.select(np.arange(1000)), mnist.test.select(np.arange(1000))
    surest = classifier.predict(real.images).argmax(axis=0)
    collapsed = real.images[surest][real.labels]
    assert all(classifier.predict(collapsed).argmax(1) == real.labels)  # label accuracy misses it

    def compute_distance(images):
        return metrics.compute_frechet_distance(*map(classifier.features, (images, test.images)))

    def compute_error(images):
        return metrics.compute_nearest_neighbor_error(images, real.labels, test.images, test.labels)

    assert compute_distance(collapsed) > 3 * compute_distance(real.images)
    assert compute_error(collapsed) > 2 * compute_error(real.images)
    assert (
        metrics.compute_within_class_stddev(collapsed, real.labels)
        == 0
        < metrics.compute_within_class_stddev(real.images, real.labels)
    )
