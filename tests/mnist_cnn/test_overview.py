import numpy as np

from harness.ocr.confidence import OcrResult
from mnist_cnn.batch_prediction import Prediction
from mnist_cnn.overview import draw_overview
from tests.support import save_image


def test_overview_pads_portrait_and_landscape_images_to_one_size(tmp_path):
    paths = [
        save_image(tmp_path / f"{index}.png", np.full(shape, 200, np.uint8))
        for index, shape in enumerate([(60, 30), (30, 60)])
    ]
    overview = draw_overview([Prediction(str(path), OcrResult()) for path in paths])
    assert overview.shape == (900, 1800, 3)
    assert overview[::600, ::600, 0].tolist() == [[200, 0, 200], [200, 0, 0]]
