import warnings

import numpy as np

from mnist_cnn import figures
from tests.support import read_grayscale_png


def test_figures_render_any_class_name(tmp_path, mnist):
    names = [r"$\broken{$", "猫", "ж", "\U000f0000"]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        figures.save_confusion(tmp_path / "a.png", np.eye(4, dtype=int), names)
        figures.save_misclassified(tmp_path / "b.png", mnist.test.images[:4], names, names[::-1])
    assert np.mean(read_grayscale_png(tmp_path / "a.png") < 60) > 0.05  # the diagonal's cells
    assert np.mean(read_grayscale_png(tmp_path / "b.png") < 10) > 0.05  # the images' background
