import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from harness.data.dataset import load_dataset
from harness.errors import UserError
from harness.preprocessing.config import PreprocessingConfig, PreprocessingOptions
from harness.preprocessing.config_inference import (
    SAMPLES_PER_CLASS,
    infer_preprocessing,
    sample_items,
)
from tests import degradation
from tests.support import sample_normal


def test_infer_preprocessing_distinguishes_handwriting(mnist):
    digits = mnist.train.images[:20]
    assert (
        infer_preprocessing(digits)
        == infer_preprocessing(255 - digits)
        == PreprocessingConfig("strokes", 20, centering="all", legacy_loading=False)
    )
    assert infer_preprocessing(ndimage.grey_dilation(digits, (1, 9, 9))).kind == "plain"
    texture = (128 + 100 * ndimage.gaussian_filter(sample_normal(5, 40, 40), (0, 2, 2))).astype(
        np.uint8
    )
    assert infer_preprocessing(texture).kind == "plain"
    assert infer_preprocessing(texture, PreprocessingOptions("strokes")).kind == "strokes"
    assert infer_preprocessing(digits, PreprocessingOptions("plain")).kind == "plain"


@pytest.mark.parametrize("name", degradation.MULTI_COMPONENT_CHARACTERS)
def test_infer_preprocessing_detects_a_multi_component_class(mnist, name):
    images, labels = mnist.train.images, mnist.train.labels
    digits = [sample_items(images[labels == digit], SAMPLES_PER_CLASS) for digit in range(10)]
    assert not infer_preprocessing(digits[0], by_class=digits).multi_component
    assert infer_preprocessing(
        digits[0], by_class=[*digits, [degradation.draw_multi_component(name)]]
    ).multi_component


def draw_sprite(seed):
    random = np.random.RandomState(seed)
    image = Image.new("RGBA", (96, 96))
    for x, y in random.randint(22, 60, (14, 2)).tolist():
        color = tuple(random.randint(70, 256, 3).tolist())
        ImageDraw.Draw(image).ellipse((x, y, x + 15, y + 15), color, "black")
    return image


def draw_speed_limit(seed):
    image = Image.new("RGB", (96, 96), (235, 240, 240))
    draw = ImageDraw.Draw(image)
    draw.ellipse((8 + seed, 8, 80 + seed, 80), "white", (200, 20, 30), 7)
    draw.line((30, 30, 42, 30, 32, 58), "black", 5)
    draw.ellipse((48, 30, 64, 58), None, "black", 4)
    return image


def draw_arrow_sign(seed):
    image = Image.new("RGB", (96, 96), (120, 125, 120))
    draw = ImageDraw.Draw(image)
    draw.ellipse((8 + seed, 8, 80 + seed, 80), (20, 70, 170))
    draw.line((48, 70, 48, 20, 34, 36, 48, 20, 62, 36), "white", 6)
    return image


@pytest.mark.parametrize("draw_object", [draw_sprite, draw_speed_limit, draw_arrow_sign])
def test_colored_objects_are_plain(draw_object):
    config = infer_preprocessing(map(draw_object, range(8)))
    assert (config.kind, config.image_shape) == ("plain", (32, 32, 3))


@pytest.mark.parametrize("paper", [(255, 255, 255), (250, 235, 110), (250, 170, 200)])
@pytest.mark.parametrize("ink", [(0, 0, 0), (20, 40, 170), (190, 20, 20)])
def test_ink_on_colored_paper_is_handwriting(mnist, paper, ink):
    coverage = mnist.train.images[:20, :, :, None] / 255
    images = np.uint8(coverage * ink + (1 - coverage) * paper)
    assert infer_preprocessing(images).kind == "strokes"


@pytest.mark.parametrize(
    ("source_shape", "expected"),
    [((16, 16, 3), (28, 28, 3)), ((28, 28), (28, 28, 1)), ((90, 60), (32, 32, 1))],
)
def test_plain_shape_follows_the_images(source_shape, expected):
    images = np.random.RandomState(0).randint(0, 256, (5, *source_shape), np.uint8)
    assert infer_preprocessing(images, PreprocessingOptions("plain")).image_shape == expected


@pytest.mark.parametrize("flags", [{"image_size": 32}, {"channels": 3}])
def test_handwriting_rejects_another_shape(flags):
    with pytest.raises(UserError, match="--pictures plain"):
        load_dataset(None, PreprocessingOptions(**flags))


def test_classes_that_differ_only_in_position_are_plain():
    def draw_class(top):
        random = np.random.RandomState(top)
        for left, width in random.randint((16, 14), (32, 20), (SAMPLES_PER_CLASS, 2)).tolist():
            image = Image.new("L", (64, 64), 255)
            ImageDraw.Draw(image).ellipse((left, top, left + width, top + 12), None, 0, 2)
            yield np.asarray(image)

    by_class = [list(draw_class(top)) for top in (8, 24, 40)]
    assert infer_preprocessing(by_class[0], by_class=by_class[:1]).kind == "strokes"
    assert infer_preprocessing(by_class[0], by_class=by_class).kind == "plain"
