import numpy as np
import pytest

from harness.imaging.grids import make_class_grid


@pytest.mark.parametrize(("classes", "count"), [(1, 500), (2, 1001), (500, 5000), (10, 2000)])
def test_class_grid_keeps_all_images_and_fits_a_screen(classes, count):
    cells = make_class_grid(np.ones((count, 28, 28), np.uint8), classes)[::28, ::28]
    assert cells.sum() == count
    assert 0.5 < cells.shape[1] / cells.shape[0] < 2


def test_class_grid_keeps_wrapped_rows_together():
    images = np.resize(np.uint8([1, 2]), 200)[:, None, None].repeat(28, 1).repeat(28, 2)
    assert make_class_grid(images, 2)[::28, 0].tolist() == [1] * 5 + [2] * 5
