import numpy as np

from harness.data.dataset import load_dataset
from harness.training.dataset_summary import describe_dataset
from tests.support import save_npz


def test_summary_counts_blank_and_leaked_images(tmp_path, mnist):
    clean = [array[:30] for p in (mnist.train, mnist.test) for array in (p.images, p.labels)]
    train = np.concatenate([clean[2][:4], 0 * clean[0][:2], clean[0][6:]])
    arrays = {"x_train": train, "y_train": clean[1], "x_test": clean[2], "y_test": clean[3]}
    text = "\n".join(describe_dataset(load_dataset(save_npz(tmp_path / "a.npz", **arrays))))
    assert "2 of the 60 images are blank" in text
    assert "4 of the 30 test images are also training images" in text


def test_summary_of_mnist_has_no_warning(mnist):
    assert len(list(describe_dataset(mnist))) == 3
