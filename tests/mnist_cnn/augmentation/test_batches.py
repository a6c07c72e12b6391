from dataclasses import replace

import numpy as np
import pytest

from harness.preprocessing.config import PreprocessingConfig
from harness.training.input_pipeline import InputPipeline
from mnist_cnn.augmentation.batches import augment_batch, sample_synthetic_digits
from mnist_cnn.recipes import RECIPES, Recipe


def test_synthetic_digits_match_their_labels(session, mnist, classifier):
    recipe = Recipe(batch_size=100, steps=2, synthetic_digit_ratio=0.5)
    inputs = InputPipeline(mnist.train, recipe, seed=0)
    images, y = session.run(sample_synthetic_digits(recipe, inputs), {inputs.step: 1})
    assert (
        np.mean(classifier.predict(np.uint8(255 * images[..., 0])).argmax(1) == y.argmax(1)) > 0.7
    )


def run_batch(session, data, step=1, **settings):
    """The images and the targets to train on, and the images that they were made from."""
    recipe = Recipe(batch_size=8, steps=100, **settings)
    inputs = InputPipeline(data.train, recipe, seed=0)
    (x, y), images = session.run(
        [augment_batch(recipe, inputs), inputs.images], inputs.get_feed_dict(step)
    )
    return x, y, images.reshape(-1, 784)


def test_affine_strength_anneals(session, mnist):
    def measure_change(step):
        x, _, images = run_batch(session, mnist, step, affine_strength=1, affine_decay_fraction=0.5)
        return np.abs(x - images).mean()

    assert measure_change(1) > 20 * measure_change(100) > 0


@pytest.mark.parametrize(
    ("kind", "from_mnist", "expected"),
    [
        ("strokes", True, [1.15, 12, 12]),
        ("strokes", False, [1.15, 0, 0]),
        ("plain", False, [0.2, 0, 0]),
    ],
)
def test_auto_augmentation_depends_on_the_data(mnist, kind, from_mnist, expected):
    dataset = replace(mnist, preprocessing=PreprocessingConfig(kind))
    recipe = RECIPES["tuned"].resolve(dataset, from_mnist)
    counts = [128 * recipe.synthetic_digit_ratio, 128 * recipe.outlier_ratio]
    assert [recipe.affine_strength, *counts] == expected


def test_synthetic_digits_and_outliers_follow_the_real_images(session, mnist):
    _, y, _ = run_batch(session, mnist, synthetic_digit_ratio=0.25, outlier_ratio=0.125)
    np.testing.assert_allclose(y.max(axis=1), [1] * 10 + [0.1])
