import numpy as np
import pytest

from harness.data.dataset import load_labeled_splits


@pytest.fixture
def clean(mnist):
    """Training images and labels, then test images and labels."""
    return [array[:30] for p in (mnist.train, mnist.test) for array in (p.images, p.labels)]


@pytest.fixture
def assert_reads():
    def check_dataset(path, *arrays):
        splits, _ = load_labeled_splits(path, None)
        assert len(splits) == len(arrays) // 2
        for split, images, labels in zip(splits, arrays[::2], arrays[1::2]):
            np.testing.assert_array_equal(split.images, images)
            assert [split.class_names[i] for i in split.labels] == [str(label) for label in labels]

    return check_dataset
