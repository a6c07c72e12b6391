import imageio.v2 as imageio
import numpy as np
import pytest

from harness.data.dataset import load_dataset
from tests.support import save_npz
from utils import load_data, save_images


def save_and_read(tmp_path, values, size, *value_range):
    images = np.multiply.outer(values, np.ones((2, 3, 1)))
    save_images(images, size, str(tmp_path / "grid.png"), *value_range)
    return imageio.imread(tmp_path / "grid.png")


def test_merge_images_is_row_major_rgb(tmp_path):
    grid = save_and_read(tmp_path, [0.2, 0.4, 1.0], [2, 2], (0, 1))
    assert grid.shape == (4, 6, 3)
    np.testing.assert_array_equal(grid, np.kron([[[51], [102]], [[255], [0]]], np.ones((2, 3, 3))))


def test_merge_images_stretches_without_value_range(tmp_path):
    assert save_and_read(tmp_path, [0.5, 0.6, 1.0], [1, 3])[0, ::3, 0].tolist() == [0, 51, 255]


def test_merge_images_clips_to_value_range(tmp_path):
    assert save_and_read(tmp_path, [-3.0, 3.0], [1, 2], (-1, 1))[0, ::3, 0].tolist() == [0, 255]


def test_merge_images_rejects_too_many_images(tmp_path):
    with pytest.raises(ValueError, match="3 images do not fit"):
        save_and_read(tmp_path, [0, 0, 1], [1, 2])


def test_load_data_gives_mnist_or_a_path(small_set):
    (images, labels), (test_images, test_labels) = load_data()
    assert (images.shape, images.dtype, len(test_images)) == ((60_000, 28, 28), np.uint8, 10_000)
    assert (labels[:3].tolist(), test_labels[:3].tolist()) == ([5, 0, 4], [7, 2, 1])
    assert sum(len(labels) for _, labels in load_data(small_set)) == 300


def test_load_data_warns_of_missing_labels(capsys, tmp_path, mnist):
    load_data(save_npz(tmp_path / "a.npz", images=mnist.train.images[:20]))
    assert "has no labels" in capsys.readouterr().err


def test_load_data_warns_only_of_renumbered_labels(capsys, tmp_path, mnist, small_set):
    load_data(small_set)
    assert capsys.readouterr().err == ""
    path = save_npz(tmp_path / "a.npz", images=mnist.train.images[:4], labels=[7, 3, 7, 3])
    (_, labels), _ = load_data(path)
    assert "class_names = ['3', '7']" in capsys.readouterr().err
    assert (set(labels), load_dataset(path).class_names) == ({0, 1}, ["3", "7"])
