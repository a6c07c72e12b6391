import hypothesis
import numpy as np
import pytest
from hypothesis import strategies
from hypothesis.extra import numpy as arrays
from scipy import ndimage

from harness.preprocessing.config import PreprocessingConfig, PreprocessingOptions
from harness.preprocessing.config_inference import (
    infer_preprocessing,
)
from harness.preprocessing.normalization import preprocess_arrays, preprocess_image
from tests import degradation
from tests.support import sample_normal

PLAIN = PreprocessingOptions("plain")
STROKES = PreprocessingConfig("strokes")


def test_normalized_image_is_unchanged(mnist):
    assert all(
        np.array_equal(preprocess_image(image, STROKES), image) for image in mnist.test.images
    )


def test_arrays_on_black_are_unchanged(mnist):
    images = np.roll(
        mnist.test.images[:20] // 4, 5, axis=2
    )  # too dim and off center to count as normalized
    images[0] = 255 - mnist.test.images[0]
    prepared = preprocess_arrays(images.copy(), STROKES)
    assert np.array_equal(prepared[1:], images[1:])
    assert np.abs(prepared[0].astype(int) - mnist.test.images[0]).mean() < 10


def test_character_fits_the_box_and_is_centered():
    page = np.full((300, 400), 240, np.uint8)
    page[20:120, 300:312] = page[108:120, 300:350] = 30  # an L, twice as tall as it is wide
    page[280, 10] = 0  # speckles
    image = preprocess_image(page, STROKES)
    assert image[ndimage.find_objects(np.sign(image))[0]].shape == (20, 10)
    assert ndimage.center_of_mass(image) == pytest.approx((14, 14), abs=0.51)


@pytest.mark.parametrize("side", [1, 28, 60, 300])
@pytest.mark.parametrize(
    ("level", "slope", "noise"), [(0, 0, 0), (255, 0, 0), (150, 70, 1), (200, 40, 3), (150, 70, 6)]
)
def test_blank_page_gives_zeros(side, level, slope, noise):
    page = level + slope * np.linspace(-1, 1, side) + noise * sample_normal(side, side)
    assert not preprocess_image(page.astype(np.uint8), STROKES).any()


@hypothesis.given(
    arrays.arrays(np.uint8, arrays.array_shapes(min_dims=2, max_dims=2, max_side=12)),
    strategies.integers(1, 30),
    strategies.integers(1, 30),
)
def test_preprocess_accepts_any_image(blocks, down, across):
    image = preprocess_image(blocks.repeat(down, 0).repeat(across, 1), STROKES)
    assert (image.shape, image.dtype) == ((28, 28), np.uint8)


def test_plain_images_are_only_resized():
    assert (
        preprocess_image(np.full((40, 90), 76, np.uint8), PreprocessingConfig("plain")).tolist()
        == [[76] * 28] * 28
    )


@pytest.mark.parametrize("from_files", [True, False])
def test_files_and_arrays_follow_the_runs_preprocessing(mnist, from_files):
    images = np.roll(mnist.train.images[:20], 5, axis=2)
    config = infer_preprocessing(images, from_files=from_files)
    as_files = [preprocess_image(image, config) for image in images]
    assert np.array_equal(preprocess_arrays(images, config), as_files)
    assert np.array_equal(as_files, images) != from_files


def test_plain_image_on_white_is_inverted_for_dark_data(mnist):
    garments = ndimage.grey_dilation(mnist.train.images[:20], (1, 5, 5))
    config = infer_preprocessing(garments, PLAIN)
    assert np.array_equal(preprocess_image(garments[0], config), garments[0])
    np.testing.assert_allclose(
        preprocess_image(240 - np.uint8(garments[0] / 255 * 240), config), 1.0 * garments[0], atol=2
    )
    assert not infer_preprocessing(255 - garments, PLAIN).dark_background


@pytest.mark.parametrize("length", [15, 40, 90])
def test_spur_does_not_shrink_a_character(mnist, length):
    foreground = np.pad(
        degradation.crop_foreground(degradation.upscale_digit(mnist.train.images[56], 140)), 100
    )
    hairy = foreground.copy()
    hairy[100 - length : 110, 100 + foreground[101, 100:].argmax()] = 0.6
    clean, found = (
        preprocess_image(np.uint8(255 - 255 * each), STROKES) for each in (foreground, hairy)
    )
    assert np.abs(found.astype(int) - clean).mean() < 8
