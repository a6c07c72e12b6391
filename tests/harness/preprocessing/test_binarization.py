import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from harness.imaging.decoding import decode_grayscale, open_image
from harness.preprocessing import binarization
from harness.preprocessing.page_detection import crop_to_page
from tests import degradation


def extract_foreground(photo):
    return binarization.extract_foreground(photo, np.ones(photo.shape, bool))


def draw_cross():
    strokes = np.zeros((300, 400), bool)
    strokes[100:200, 197:203] = strokes[147:153, 120:280] = True
    return strokes


@pytest.mark.parametrize(("background", "stroke_level"), [(240, 20), (90, 50), (30, 220)])
def test_foreground_is_found_under_uneven_light_in_either_polarity(background, stroke_level):
    photo = np.where(draw_cross(), stroke_level, background) * np.linspace(0.7, 1, 400)
    foreground, _ = extract_foreground(photo.astype(np.uint8))
    assert np.mean((foreground > 0.5 * foreground.max()) != draw_cross()) < 0.005


def test_lamp_light_is_not_a_page_region(mnist):
    random = np.random.RandomState(0)
    for digit in mnist.train.images[:100]:
        with open_image(degradation.add_uneven_light(digit, random), "photo") as image:
            photo, _ = decode_grayscale(image)
        assert crop_to_page(photo)[1].shape == photo.shape
        foreground, _ = extract_foreground(photo)
        assert photo[foreground > 0.7 * foreground.max()].mean() < 110  # the foreground only


def test_page_mask_drops_off_page_region_and_keeps_shadowed_text():
    photo = np.where(draw_cross(), 40.0, 230)
    photo[:, 250:] *= 0.65
    photo[:40] = np.random.RandomState(0).uniform(30, 70, (40, 400))
    foreground, page_mask = extract_foreground(photo.astype(np.uint8))
    assert page_mask[50:].all() and not page_mask[:40].any()
    assert foreground[150, 125:275].min() > 0.5 and not foreground[:90].any()


def test_faint_part_of_a_stroke_is_kept_on_noisy_paper():
    photo = np.random.RandomState(0).normal(180, 10, (300, 400)) - 90 * draw_cross()
    photo[147:153, 220:280] += 50  # four standard deviations below the paper
    foreground, _ = extract_foreground(np.uint8(photo))
    assert np.mean(foreground[147:153, 220:280] > 0) > 0.85
    assert np.mean(foreground[:90] > 0) < 0.002


@pytest.mark.parametrize("off_page_level", [120, 185])
def test_page_mask_follows_a_page_in_perspective(off_page_level):
    corners = [(130, 40), (270, 40), (390, 270), (10, 270)]
    page = Image.new("1", (400, 300))
    ImageDraw.Draw(page).polygon(corners, 1)
    photo = np.where(page, 210.0, off_page_level) * np.linspace(0.85, 1, 400)
    photo[draw_cross()] = 30
    photo[20:60, 330:370] = 60  # an object beside the page
    foreground, page_mask = extract_foreground(np.uint8(photo))
    assert np.mean(page_mask != np.asarray(page)) < 0.07
    assert foreground[draw_cross()].all() and not foreground[:70, 320:].any()


@pytest.mark.parametrize("size", [112, 448])
def test_bold_digit_is_separated_from_a_shadow(mnist, size):
    random = np.random.RandomState(0)
    for digit in mnist.train.images[:30]:
        photo = Image.open(io.BytesIO(degradation.add_shadow(digit, random))).resize((size, size))
        foreground, page_mask = extract_foreground(np.asarray(photo))
        assert page_mask.all()
        assert np.mean((foreground > 0.2) != (degradation.upscale_digit(digit, size) > 0.25)) < 0.03
