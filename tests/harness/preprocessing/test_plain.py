from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from harness.data.dataset import load_labeled_splits
from harness.preprocessing.config import PreprocessingConfig, PreprocessingOptions
from harness.preprocessing.config_inference import infer_preprocessing
from harness.preprocessing.normalization import preprocess_file, preprocess_image

COLOR = PreprocessingConfig(
    "plain", image_size=32, channels=3, center_crop=True, background_level=255
)
RED = Image.new("RGB", (50, 40), (255, 0, 0))
# File names, with their images and the expected color.
FILES = {
    "1.jpg": (RED.convert("CMYK"), (255, 0, 0)),
    "2.gif": (RED.convert("P"), (255, 0, 0)),
    "3.png": (Image.new("L", (9, 70), 90), (90, 90, 90)),
    "4.png": (Image.fromarray(np.full((33, 33), 200 * 257, np.uint16)), (200, 200, 200)),
    "5.png": (Image.new("RGBA", (32, 32), (0, 0, 255, 0)), (255, 255, 255)),
    "6.jpg": (RED.resize((3000, 2900)), (255, 0, 0)),
}


def test_mixed_files_load_as_one_color_array(tmp_path):
    for name, (image, _) in FILES.items():
        image.save(tmp_path / name)
    (split,), config = load_labeled_splits(tmp_path, None, allow_single_class=True)
    assert config.image_shape == (32, 32, 3)
    for image, (_, color) in zip(split.images, FILES.values()):
        np.testing.assert_allclose(image, np.full((32, 32, 3), color, float), atol=2)


@pytest.mark.parametrize("channels", [1, 3])
def test_inference_gives_the_training_pixels(tmp_path, channels):
    path = tmp_path / "a.jpg"
    Image.fromarray(np.random.RandomState(0).randint(0, 256, (150, 211, 3), np.uint8)).save(path)
    options = PreprocessingOptions("plain", image_size=16, channels=channels)
    (split,), config = load_labeled_splits(tmp_path, options, allow_single_class=True)
    (expected,) = split.images
    np.testing.assert_array_equal(preprocess_file(path.read_bytes(), path, config), expected)
    with Image.open(path) as image:
        np.testing.assert_array_equal(preprocess_image(image, config), expected)
        np.testing.assert_array_equal(preprocess_image(np.asarray(image), config), expected)


def test_wide_image_is_cropped_and_stored_runs_stretch_it():
    image = np.zeros((32, 96, 3), np.uint8)
    image[:, 32:64] = 200
    assert (preprocess_image(image, COLOR) == 200).all()
    assert not preprocess_image(image, replace(COLOR, center_crop=False))[:, 0].any()


def test_transparency_gets_one_background_for_all_images():
    images = np.zeros((4, 32, 32, 4), np.uint8)
    images[:2, 8:24, 8:24] = (255, 255, 200, 255)
    images[2:, 8:24, 8:24] = (90, 0, 0, 255)
    config = infer_preprocessing(images, PreprocessingOptions("plain"))
    assert {preprocess_image(image, config)[0, 0, 0] for image in images} == {255}
    stored = PreprocessingConfig("plain")
    assert [preprocess_image(image, stored)[0, 0] for image in images] == [0, 0, 255, 255]
