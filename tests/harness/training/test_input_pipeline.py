import itertools
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from harness.tensorflow import tf
from harness.training.input_pipeline import InputPipeline, get_batch_indices
from harness.training.recipe import BaseRecipe


@given(st.integers(1, 40), st.integers(1, 70), st.integers(0, 9))
def test_batches_are_full_and_cover_each_epoch(examples, size, seed):
    line = np.concatenate([get_batch_indices(examples, size, seed, s + 1) for s in range(examples)])
    assert np.sort(line.reshape(size, examples)).tolist() == [list(range(examples))] * size


def test_batch_depends_only_on_seed_and_step():
    first = get_batch_indices(100, 8, seed=1, step=30).tolist()
    assert get_batch_indices(100, 8, seed=2, step=30).tolist() != first
    assert get_batch_indices(100, 8, seed=1, step=30).tolist() == first


def test_oversampling_applies_below_half_the_mean_size(session, mnist):
    recipe = BaseRecipe(steps=1, batch_size=390, repeat_rare_classes=True)
    assert InputPipeline(mnist.train, recipe, 0).oversampling_factors.tolist() == [1] * 10
    labels = np.repeat([0, 1, 2], [200, 90, 10])
    inputs = InputPipeline(
        replace(mnist.train.sample(300), labels=labels, class_names=list("abc")), recipe, 0
    )
    assert np.bincount(inputs.get_feed_dict(1)[inputs.labels]).tolist() == [200, 90, 100]


def test_get_seed_is_unique_per_seed_step_and_stream(session, mnist):
    runs = [InputPipeline(mnist.train, BaseRecipe(steps=2), seed) for seed in (0, 1)]
    draws = {
        session.run(tf.random.stateless_uniform([], run.get_seed(stream)), {run.step: step})
        for run, stream, step in itertools.product(runs, "ab", (1, 2))
    }
    assert len(draws) == 8


def test_horizontal_flip_mirrors_about_half_of_a_batch(session, mnist):
    def get_images(horizontal_flip):
        recipe = BaseRecipe(steps=1, batch_size=200, horizontal_flip=horizontal_flip)
        inputs = InputPipeline(mnist.train, recipe, seed=0)
        return session.run(inputs.images, inputs.get_feed_dict(1))

    images, augmented = get_images(False), get_images(True)
    is_mirrored = (augmented == images[:, :, ::-1]).all(axis=(1, 2, 3))
    assert 0.35 < is_mirrored.mean() < 0.65
    np.testing.assert_array_equal(augmented[~is_mirrored], images[~is_mirrored])
