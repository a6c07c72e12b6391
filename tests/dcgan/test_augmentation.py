import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from dcgan.augmentation import translate_randomly
from dcgan.recipes import RECIPES
from harness.tensorflow import tf
from tests.support import sample_normal


@pytest.mark.parametrize(
    ("class_sizes", "expected"), [([500], 2), ([9000, 20], 2), ([1000] * 2, 0)]
)
def test_auto_translation_applies_to_small_data(mnist, class_sizes, expected):
    labels = np.repeat(range(len(class_sizes)), class_sizes)
    dataset = replace(mnist, train=replace(mnist.train, labels=labels))
    assert RECIPES["tuned"].resolve(dataset, from_mnist=False).max_translation == expected


def test_translation_covers_exactly_the_allowed_offsets(session):
    image = sample_normal(28, 28, 1)
    results = session.run(translate_randomly(tf.constant(np.stack([image] * 300)), 2, [0, 1]))
    moves = itertools.product(range(-2, 3), range(-2, 3), [0])
    expected = np.stack([ndimage.shift(image, move, order=0) for move in moves])
    np.testing.assert_allclose(np.unique(results, axis=0), np.unique(expected, axis=0))


def test_translation_gradient_flows_to_the_source_pixel(session):
    images = tf.constant(np.pad(sample_normal(9, 24, 24, 1), [(0, 0), (2, 2), (2, 2), (0, 0)]))
    (gradient,) = tf.gradients(tf.nn.l2_loss(translate_randomly(images, 2, [0, 1])), images)
    np.testing.assert_allclose(*session.run([gradient, images]))
