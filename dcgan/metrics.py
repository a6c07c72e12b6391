"""Metrics of a generator's quality, as functions of arrays. docs/scores.md gives the method."""

from contextlib import closing
from typing import Iterator, Tuple

import numpy as np

from harness import fast_ops
from harness.tensorflow import tf

BLOCK_SIZE = 2500  # rows and columns of the distance matrix that are computed at once


def compute_frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The squared Fréchet distance between Gaussians fitted to two `[N, features]` arrays."""
    covariance_a = np.atleast_2d(np.cov(a, rowvar=False))
    covariance_b = np.atleast_2d(np.cov(b, rowvar=False))
    # tr √(AB) from a symmetric matrix with AB's eigenvalues, which is stable when A is singular.
    eigenvalues, eigenvectors = np.linalg.eigh(covariance_a)
    root = eigenvectors * np.sqrt(eigenvalues.clip(0))
    cross_term = np.sqrt(np.linalg.eigvalsh(root.T @ covariance_b @ root).clip(0)).sum()
    offset = a.mean(axis=0, dtype=float) - b.mean(axis=0, dtype=float)
    distance = offset @ offset + covariance_a.trace() + covariance_b.trace() - 2 * cross_term
    return max(0.0, float(distance))


def compute_precision_recall(
    samples: np.ndarray, real: np.ndarray, k: int = 3
) -> Tuple[float, float]:
    """The fraction of `samples` on the manifold of `real`, and of `real` on that of `samples`.

    A set's manifold is the union of a ball around each point, whose radius is the distance to the
    point's `k`-th nearest neighbor (Kynkäänniemi et al., 2019).
    """
    sample_radii = _compute_knn_radii(samples, k)
    real_radii = _compute_knn_radii(real, k)
    is_realistic = np.zeros(len(samples), bool)
    is_covered = np.zeros(len(real), bool)
    for rows, columns, distances in _iterate_distances(samples, real):
        is_realistic[rows] |= (distances <= real_radii[columns]).any(axis=1)
        is_covered[columns] |= (distances <= sample_radii[rows, None]).any(axis=0)
    return float(is_realistic.mean()), float(is_covered.mean())


def compute_nearest_neighbor_error(
    points: np.ndarray, labels: np.ndarray, test_points: np.ndarray, test_labels: np.ndarray
) -> float:
    """The test error of a 1-NN classifier whose training set is `points` and `labels`."""
    indices, _ = _find_nearest_neighbors(test_points, points)
    return float(np.mean(labels[indices] != test_labels))


def compute_distance_to_training(images: np.ndarray, training_images: np.ndarray) -> float:
    """The mean squared distance to the nearest training image, with pixels from 0 to 1."""
    _, distances = _find_nearest_neighbors(images, training_images)
    return float(distances.clip(0).mean() / 255**2)


def compute_within_class_stddev(images: np.ndarray, labels: np.ndarray) -> float:
    """The root of the mean variance of a pixel, over up to 100 images of each class."""
    groups = [images[np.flatnonzero(labels == label)[:100]] for label in np.unique(labels)]
    variances = [group.var(axis=0, ddof=1).mean() for group in groups if len(group) > 1]
    return float(np.sqrt(np.mean(variances))) if variances else 0.0


def _find_nearest_neighbors(
    queries: np.ndarray, points: np.ndarray
) -> Tuple[np.ndarray, np.ndarray]:
    """For each of `queries`, the index of the nearest of `points`, and its squared distance."""
    indices = np.zeros(len(queries), int)
    minima = np.full(len(queries), np.inf)
    for rows, columns, distances in _iterate_distances(queries, points):
        block_minima = distances.min(axis=1)
        block_indices = distances.argmin(axis=1) + columns.start
        indices[rows] = np.where(block_minima < minima[rows], block_indices, indices[rows])
        minima[rows] = np.minimum(block_minima, minima[rows])
    return indices, minima


def _compute_knn_radii(points: np.ndarray, k: int) -> np.ndarray:
    """Each point's squared distance to its `k`-th nearest neighbor. The 0th is itself."""
    k = min(k, len(points) - 1)
    nearest = np.full((len(points), k + 1), np.inf, np.float32)
    for rows, _, distances in _iterate_distances(points, points):
        nearest[rows] = np.partition(np.hstack([nearest[rows], distances]), k, axis=1)[:, : k + 1]
    return nearest[:, k]


def _iterate_distances(a: np.ndarray, b: np.ndarray) -> Iterator[Tuple[slice, slice, np.ndarray]]:
    """Yields the rows, the columns and the values of each block of squared distances."""
    a = a.reshape(len(a), -1)
    b = b.reshape(len(b), -1)
    # TensorFlow multiplies matrices faster than the NumPy version that 1.15 requires.
    with tf.Graph().as_default(), fast_ops.enabled():
        inputs = [tf.placeholder(points.dtype, [None, points.shape[1]]) for points in (a, b)]
        x, y = (tf.cast(points, tf.float32) for points in inputs)
        # |x|² - 2xy + |y|² is one matmul, once each side has a column for either squared norm.
        x_norms, y_norms = (tf.reduce_sum(tf.square(points), 1, keepdims=True) for points in (x, y))
        left = tf.concat([-2 * x, x_norms, tf.ones_like(x_norms)], 1)
        right = tf.concat([y, tf.ones_like(y_norms), y_norms], 1)
        distances = tf.matmul(left, tf.transpose(right))
        session = tf.Session(config=fast_ops.session_config())
    with closing(session):
        for rows in fast_ops.iterate_batches(len(a), BLOCK_SIZE):
            for columns in fast_ops.iterate_batches(len(b), BLOCK_SIZE):
                feed = {inputs[0]: a[rows], inputs[1]: b[columns]}
                yield rows, columns, session.run(distances, feed)
