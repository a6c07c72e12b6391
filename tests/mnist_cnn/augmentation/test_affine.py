import numpy as np
from scipy import ndimage

from harness.tensorflow import tf
from mnist_cnn.augmentation import affine
from tests.support import sample_normal


def test_bilinear_sampling_matches_scipy(session):
    images, (y, x) = sample_normal(2, 28, 28), 14 + 12 * sample_normal(2, 2, 300)
    expected = [
        ndimage.map_coordinates(image, at, order=1, mode="grid-constant")
        for image, *at in zip(images, y, x)
    ]
    np.testing.assert_allclose(
        session.run(affine._sample_bilinear(tf.constant(images[..., None]), y, x))[..., 0],
        expected,
        atol=1e-4,
    )


def test_affine_transform_changes_pixels_and_keeps_the_class(session, mnist, classifier):
    digits = mnist.train.images[:200, ..., None]
    unchanged, transformed = session.run(
        [affine.apply_random_affine(tf.constant(digits, tf.float32), s, [0, 1]) for s in (0, 1)]
    )
    np.testing.assert_array_equal(unchanged, digits)
    assert np.abs(transformed - digits).mean() > 10
    assert (
        np.mean(
            classifier.predict(np.uint8(transformed[..., 0])).argmax(1) == mnist.train.labels[:200]
        )
        > 0.9
    )


def test_reflected_borders_add_no_black_and_keep_channels_apart(session):
    images = tf.ones([20, 8, 8, 1]) * [1.0, 2.0, 3.0]
    transformed = session.run(affine.apply_random_affine(images, 1, [0, 1], reflect_borders=True))
    np.testing.assert_allclose(transformed, session.run(images), atol=1e-5)
