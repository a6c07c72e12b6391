import hashlib

import numpy as np

from harness.data.dataset import MNIST_PATH, load_dataset
from tests.support import encode_idx, save_npz


def test_builtin_mnist_has_published_checksums(mnist):
    arrays = [mnist.train.images, mnist.train.labels, mnist.test.images, mnist.test.labels]
    assert [hashlib.md5(encode_idx(array)).hexdigest() for array in arrays] == [
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ]


def test_holdout_takes_a_tenth_of_each_class(tmp_path, mnist):
    labels = np.repeat(["a", "b", "c"], [50, 30, 3])
    data = load_dataset(save_npz(tmp_path / "a.npz", images=mnist.train.images[:83], labels=labels))
    assert data.held_out
    assert np.bincount(data.test.labels).tolist() == [5, 3, 1]
    assert len({image.tobytes() for image in [*data.train.images, *data.test.images]}) == 83
    assert len(data.train) == 74


def test_fingerprint_depends_on_content_only(tmp_path, clean):
    def compute_fingerprint(images, labels):
        return load_dataset(
            save_npz(tmp_path / "a.npz", images=images, labels=labels)
        ).compute_fingerprint()

    images, labels = clean[:2]
    assert compute_fingerprint(images, labels) == compute_fingerprint(
        images / 255, labels.astype(str)
    )
    assert compute_fingerprint(images, labels) != compute_fingerprint(images, labels[::-1])
    assert compute_fingerprint(images, labels) != compute_fingerprint(images[::-1], labels)


def test_builtin_mnist_has_the_preprocessing_that_its_files_would_get(mnist):
    assert load_dataset(MNIST_PATH).preprocessing == mnist.preprocessing
