import hypothesis
import numpy as np
import pytest
from hypothesis import strategies
from PIL import Image, ImageDraw
from scipy.special import softmax

from harness.errors import UserError
from harness.imaging.decoding import read_grayscale
from harness.ocr.confidence import Character, OcrResult
from harness.ocr.pipeline import recognize_pages, segment_page
from harness.preprocessing.config import PreprocessingConfig
from harness.preprocessing.normalization import preprocess_image
from harness.preprocessing.segmentation import MAX_CHARACTERS
from tests import degradation
from tests.drawing import DIGIT_STROKES, add_margins, draw_number

STROKES = PreprocessingConfig("strokes")


@pytest.fixture(scope="module")
def typical_digits(mnist):
    """200 digits near their class's mean, so that an error is caused by the degradation.

    No network selects them, so they are the same for every seed of the shared classifier.
    """
    images, labels = mnist.train.images[:3000], mnist.train.labels[:3000]
    indices = []
    for label in range(10):
        members = np.flatnonzero(labels == label)
        distances = np.square(images[members] - images[members].mean(axis=0)).sum(axis=(1, 2))
        indices += list(members[distances.argsort()[:20]])
    indices = np.random.RandomState(0).permutation(indices)
    return images[indices], "".join(map(str, labels[indices]))


def read_images(classifier, images, config=STROKES):
    pages = [segment_page(gray, config) for gray in images]
    return recognize_pages(pages, config, classifier.class_names, classifier.predict)


def read_texts(classifier, images):
    return [characters.text for characters in read_images(classifier, images)]


def on_white(foreground):
    return np.uint8(255 - 255 * foreground)


@pytest.mark.parametrize("degrade", degradation.DEGRADATIONS)
def test_degraded_digit_is_one_character(tmp_path, typical_digits, classifier, degrade):
    digits, labels = typical_digits
    random = np.random.RandomState(0)
    images = []
    for digit in digits[:50]:
        (tmp_path / "digit").write_bytes(degrade(digit, random))
        images.append(read_grayscale(tmp_path / "digit"))
    error_count = sum(text != label for text, label in zip(read_texts(classifier, images), labels))
    assert error_count <= 3


@pytest.mark.parametrize("directions", [0, 1, 2], ids=["plain", "ruled", "squared"])
def test_page_is_read_in_order_with_spaces_and_lines(typical_digits, classifier, directions):
    digits, labels = typical_digits
    foreground, _ = degradation.compose_page(
        [[*digits[:4], None, *digits[4:7]], digits[7:15], digits[15:17]], slope=0.06
    )
    random = np.random.RandomState(0)
    ruling_lines = [
        degradation.draw_ruling_lines(foreground.shape, 70, 2, -0.06, 0.005, random),
        degradation.draw_ruling_lines(foreground.shape[::-1], 70, 2, 0.06, 0.005, random).T,
    ]
    for lines in ruling_lines[:directions]:
        foreground = np.maximum(foreground, 0.5 * lines)
    photo = np.uint8((1 - 0.8 * foreground) * np.linspace(150, 230, foreground.shape[1]))
    expected = f"{labels[:4]} {labels[4:7]}\n{labels[7:15]}\n{labels[15:17]}"
    assert read_texts(classifier, [photo]) == [expected]


@hypothesis.settings(max_examples=20)
@hypothesis.given(
    counts=strategies.lists(strategies.integers(1, 5), min_size=1, max_size=3),
    height=strategies.integers(20, 70),
    gap=strategies.floats(0.3, 1),
    slope=strategies.floats(-0.1, 0.1),
)
def test_character_has_line_box_and_image(typical_digits, classifier, counts, height, gap, slope):
    foreground, boxes = degradation.compose_page(
        np.split(typical_digits[0], np.cumsum(counts))[:-1], height, gap, slope
    )
    (characters,) = read_images(classifier, [on_white(foreground)])
    assert [c.line for c in characters] == np.repeat(range(len(counts)), counts).tolist()
    assert np.abs(np.subtract([c.box for c in characters], boxes)).max() <= 2
    seen = classifier.predict(np.stack([c.image for c in characters])).argmax(axis=1)
    assert [c.label for c in characters] == [classifier.class_names[label] for label in seen]


def test_touching_digits_are_split_or_low_confidence(typical_digits, classifier):
    digits, labels = typical_digits
    pairs = [degradation.compose_page([digits[i : i + 2]], gap=-0.08)[0] for i in range(40)]
    results = read_images(classifier, map(on_white, pairs))
    is_correct = np.array([result.text == labels[i : i + 2] for i, result in enumerate(results)])
    is_confident = np.array([result.confidence > 0.5 for result in results])
    assert is_correct.mean() > 0.5
    assert np.mean(is_confident & ~is_correct) < 0.2


def test_broken_digit_is_merged(typical_digits, classifier):
    foregrounds = np.array([degradation.upscale_digit(digit) for digit in typical_digits[0][:40]])
    foregrounds[:, 52:60] = 0
    results = read_images(classifier, on_white(foregrounds))
    assert np.mean([len(result) == 1 for result in results]) > 0.7


def test_wide_component_has_low_confidence():
    gray = np.full((300, 600), 255, np.uint8)
    rows, columns = np.indices((40, 400))
    gray[100:140, 100:500] = 255 * (np.abs(rows - 20 - 16 * np.sin(columns / 8)) > 5)

    def predict_eight(images):
        return np.tile([0.2, 0.8], (len(images), 1))

    (characters,) = recognize_pages(
        [segment_page(gray, STROKES)], STROKES, ["0", "8"], predict_eight
    )
    assert 0 < characters.confidence < 0.5


def test_normalized_image_is_one_unchanged_character(mnist, classifier):
    images = mnist.test.images[:300]
    assert np.array_equal(
        [character.image for (character,) in read_images(classifier, images)], images
    )


@pytest.mark.parametrize("name", degradation.MULTI_COMPONENT_CHARACTERS)
@pytest.mark.parametrize(
    "config", [PreprocessingConfig("strokes", multi_component=True), PreprocessingConfig("plain")]
)
def test_multi_component_and_plain_images_are_not_segmented(config, name):
    gray = degradation.draw_multi_component(name)
    page = segment_page(gray, config)
    ((character,),) = recognize_pages([page], config, [name], lambda x: np.ones((len(x), 1)))
    assert np.array_equal(character.image, preprocess_image(gray, config))


@pytest.mark.parametrize("config", [STROKES, PreprocessingConfig("plain")])
def test_blank_page_has_no_characters(classifier, config):
    assert read_images(classifier, [np.full((300, 600), 255, np.uint8)], config) == [[]]


def test_blank_squared_page_has_no_characters(classifier):
    lines = degradation.draw_ruling_lines((300, 300), 40, 2, 0.03, 0.01, np.random.RandomState(0))
    assert read_images(classifier, [on_white(0.5 * np.maximum(lines, np.rot90(lines)))]) == [[]]


def test_long_class_names_are_separated_by_spaces():
    positions = [(0, False), (0, False), (0, True), (1, False)]
    characters = [Character("a", 1, line, (0, 0, 1, 1), None, space) for line, space in positions]
    assert OcrResult(characters).text == "aa a\na"
    assert OcrResult(characters, separator=" ").text == "a a a\na"


def draw_pairs_with_stroke(typical_digits, stroke, width=6):
    """Two pairs of digits 60 pixels high, and between them a stroke in fractions of that height."""
    digits, labels = typical_digits
    foreground, boxes = degradation.compose_page(
        [[*digits[:2], None, *digits[2:4]]], height=60, gap=0.2
    )
    image = Image.fromarray(on_white(foreground))
    points = [(boxes[1][2] + 60 * x, 60 + 60 * y) for x, y in stroke]
    ImageDraw.Draw(image).line(points, 0, width)
    return np.asarray(image), labels[:2], labels[2:4]


PUNCTUATION_STROKES = {
    ".": [(0.25, 0.92), (0.37, 0.92)],
    ",": [(0.75, 0.85), (0.62, 1.2)],
    "-": [(0.35, 0.52), (1.0, 0.5)],
    "/": [(0.95, -0.2), (0.4, 1.2)],
}


@pytest.mark.parametrize("symbol", PUNCTUATION_STROKES)
def test_punctuation_is_detected_by_size_and_position(typical_digits, classifier, symbol):
    image, before, after = draw_pairs_with_stroke(
        typical_digits, PUNCTUATION_STROKES[symbol], width=8
    )
    (characters,) = read_images(classifier, [image])
    assert characters.text.replace(" ", "") == before + symbol + after
    assert characters.confidence > 0.5
    (lettered,) = recognize_pages(
        [segment_page(image, STROKES)], STROKES, "abcdefghij", classifier.predict
    )
    assert len(lettered) >= 4 and symbol not in lettered.text


def test_raised_speckle_is_not_decimal_point(typical_digits, classifier):
    image, before, after = draw_pairs_with_stroke(
        typical_digits, [(0.62, 0.2), (0.7, 0.2)], width=5
    )
    (characters,) = read_images(classifier, [image])
    assert (characters.text, characters.unread) == (f"{before} {after}", [])


def test_rejected_component_lowers_confidence(typical_digits, classifier):
    image, before, after = draw_pairs_with_stroke(
        typical_digits, [(0.4, 1.8), (2.4, 1.8), (2.4, 1.72)], width=4
    )
    (characters,) = read_images(classifier, [np.pad(image, 30, "edge")])
    assert (characters.text, len(characters.unread)) == (f"{before} {after}", 1)
    assert characters.confidence < 0.5
    assert "a component near it was not read" in [character.doubt for character in characters]


def stack_pages(foregrounds, gap):
    width = max(foreground.shape[1] for foreground in foregrounds)
    rows = [
        np.pad(foreground, [(0, gap), (0, width - foreground.shape[1])])
        for foreground in map(degradation.crop_foreground, foregrounds)
    ]
    return on_white(np.pad(np.vstack(rows), 40))


def test_column_and_mixed_sizes_are_read_by_line(typical_digits, classifier):
    digits, labels = typical_digits
    column = stack_pages([degradation.compose_page([[digit]])[0] for digit in digits[:6]], gap=10)
    sizes = [
        degradation.compose_page([digits[:2]], 140)[0],
        degradation.compose_page([digits[2:8]], 36)[0],
    ]
    expected = ["\n".join(labels[:6]), f"{labels[:2]}\n{labels[2:8]}"]
    assert read_texts(classifier, [column, stack_pages(sizes, gap=25)]) == expected


@pytest.mark.parametrize(
    ("background_level", "grain"), [(255, 0), (135, 20)], ids=["white", "a floor"]
)
def test_page_is_detected_on_any_background(typical_digits, classifier, background_level, grain):
    digits, labels = typical_digits
    foreground, boxes = degradation.compose_page([digits[:3], digits[3:6]])
    streaks = np.random.RandomState(0).normal(background_level, grain, (30, 600)).clip(0, 255)
    photo = np.uint8(streaks).repeat(20, axis=0)
    photo[150:, 100:][: foreground.shape[0], : foreground.shape[1]] = 190 - 160 * foreground
    (characters,) = read_images(classifier, [photo])
    assert characters.text == f"{labels[:3]}\n{labels[3:6]}"
    assert np.abs(np.subtract(characters[0].box, boxes[0]) - [100, 150, 100, 150]).max() <= 3


def test_rotated_row_has_low_confidence(typical_digits, classifier):
    foreground, _ = degradation.compose_page([typical_digits[0][:6]], gap=0.15)
    (result,) = read_images(classifier, [on_white(np.rot90(foreground))])
    assert result and result.confidence < 0.5


def test_page_over_the_limit_is_rejected():
    one = np.pad(np.ones((10, 3)), 4)
    with pytest.raises(UserError, match="over 2,000 characters"):
        segment_page(on_white(np.tile(one, (MAX_CHARACTERS // 100 + 1, 100))), STROKES)


@hypothesis.settings(max_examples=150)
@hypothesis.given(
    sides=strategies.lists(
        strategies.sampled_from([1, 2, 3, 9, 24, 28, 33, 130, 1400]), min_size=2, max_size=2
    ),
    grain=strategies.sampled_from([2, 5, 20]),
    intensity=strategies.sampled_from([0.02, 0.2, 0.5]),
    seed=strategies.integers(0, 99),
    min_count=strategies.just(0),  # a random image may be blank
)
@hypothesis.example(sides=[130, 130], grain=5, intensity=0.2, seed=0, min_count=1)
def test_pipeline_accepts_any_image_size(sides, grain, intensity, seed, min_count):
    hypothesis.assume(min(sides) < 1400)
    blocks = np.random.RandomState(seed).rand(grain, grain) > intensity
    gray = np.asarray(Image.fromarray(np.uint8(255 * blocks)).resize(sides))
    (characters,) = recognize_pages(
        [segment_page(gray, STROKES)], STROKES, "01", lambda x: np.full((len(x), 2), 0.5)
    )
    assert len(characters) >= min_count
    assert all(0 <= c.box[0] < c.box[2] <= sides[0] and c.confidence <= 1 for c in characters)


def test_text_confidence_is_the_product_over_its_characters():
    characters = [Character("1", value, 0, (0, 0, 1, 1), None) for value in (0.9, 0.8, 0.5)]
    assert OcrResult(characters).confidence == pytest.approx(0.36)
    assert OcrResult().confidence == 0


def test_equals_sign_is_not_read_as_two_confident_minus_signs(typical_digits, classifier):
    upper, _, _ = draw_pairs_with_stroke(typical_digits, [(0.4, 0.38), (0.95, 0.38)], width=5)
    lower, _, _ = draw_pairs_with_stroke(typical_digits, [(0.4, 0.68), (0.95, 0.68)], width=5)
    (result,) = read_images(classifier, [np.minimum(upper, lower)])
    assert len(result) >= 4 and result.confidence < 0.5


def test_row_is_read_although_a_class_has_several_components(typical_digits, classifier):
    image, before, after = draw_pairs_with_stroke(typical_digits, PUNCTUATION_STROKES["-"])
    config = PreprocessingConfig("strokes", multi_component=True)
    pages = [segment_page(image, config)]
    (result,) = recognize_pages(pages, config, [*"0123456789", "="], classifier.predict)
    assert result.text.replace(" ", "") == f"{before}-{after}"


def test_shaded_blank_paper_is_blank_for_plain_images(classifier):
    y, x = np.indices((300, 400)) / 200 - 1
    noise = np.random.RandomState(0).normal(0, 3, x.shape)
    paper = np.uint8(200 + 30 * x - 25 * (x**2 + y**2) + noise)
    with_object = paper.copy()
    with_object[100:200, 100:300] -= 40
    config = PreprocessingConfig("plain", dark_background=True)
    assert list(map(len, read_images(classifier, [paper, with_object], config))) == [0, 1]


def test_views_expose_an_unstable_reading_and_keep_original_boxes(typical_digits):
    foreground, boxes = degradation.compose_page([typical_digits[0][:3]], gap=0.6)
    labels = iter([0])

    def predict_first_view_differently(images):
        return np.tile(np.eye(2)[next(labels, 1)], (len(images), 1))

    pages = [segment_page(on_white(foreground), STROKES, 2)]
    (result,) = recognize_pages(pages, STROKES, "08", predict_first_view_differently)
    assert result.text.replace(" ", "") == "888" and result.confidence < 0.5
    assert np.abs([character.box for character in result] - 2 * np.array(boxes)).max() <= 5


def test_block_of_text_is_not_merged_into_one_character(mnist):
    digits = mnist.train.images[mnist.train.labels == 0][:12]
    foreground, _ = degradation.compose_page(digits.reshape(3, 4, 28, 28), gap=0.15)

    def predict(images):
        """Any image, the merged block too, is clearly one of the ten classes."""
        return 0.86 * np.eye(10)[np.arange(len(images)) % 10]

    page = segment_page(on_white(foreground), STROKES)
    page.merged.prior = 1  # it then outweighs the product over twelve characters
    (result,) = recognize_pages([page], STROKES, list("0123456789"), predict)
    assert [character.line for character in result] == [0] * 4 + [1] * 4 + [2] * 4


DIGIT_TEMPLATES = np.array(
    [preprocess_image(add_margins(draw_number(d, 100, 8), 50), STROKES) for d in DIGIT_STROKES]
)
MARGIN_PAIRS = strategies.tuples(*[strategies.sampled_from([0, 0.02, 0.06, 0.12, 0.4, 1.5])] * 2)


def predict_by_template(images):
    """The nearest drawn digit, so that the result depends on the reader and on no training."""
    distances = np.square(images[:, None] / 255 - DIGIT_TEMPLATES / 255).sum(axis=(2, 3))
    return softmax(-distances / 8, axis=1)


def read_drawing(gray):
    page = segment_page(gray, STROKES)
    return recognize_pages([page], STROKES, list(DIGIT_STROKES), predict_by_template)[0]


@hypothesis.settings(max_examples=100)
@hypothesis.given(
    text=strategies.text("01247", min_size=1, max_size=4),
    height=strategies.sampled_from([40, 70, 130, 250]),
    stroke_fraction=strategies.sampled_from([0.05, 0.08, 0.11]),
    margins=strategies.tuples(MARGIN_PAIRS, MARGIN_PAIRS),  # in fractions of `height`
    is_inverted=strategies.booleans(),
)
@hypothesis.example("10", 250, 0.05, ((0.06, 0.06), (0.4, 1.5)), False)  # not a ruling line
@hypothesis.example("1111", 250, 0.05, ((0.06, 0.06), (0.4, 0.4)), False)  # nor four of them
@hypothesis.example("10", 130, 0.08, ((0.4, 0.4), (0, 0.4)), False)  # not an off-page strip
@hypothesis.example("2", 250, 0.05, ((0.4, 0), (0.4, 1.5)), False)  # not a shadow
@hypothesis.example("71", 40, 0.08, ((0.4, 0), (0.12, 0)), False)  # not the page's surroundings
def test_text_is_independent_of_margins_position_and_scale(
    text, height, stroke_fraction, margins, is_inverted
):
    # If every stroke lies along the edge, there is no text to compare it with.
    hypothesis.assume(text not in ("1", "11") or min(margins[1]) > 0.1)
    gray = draw_number(text, height, round(stroke_fraction * height))
    gray = add_margins(gray, np.multiply(margins, height).astype(int))
    assert read_drawing(255 - gray if is_inverted else gray).text == text


@pytest.mark.parametrize(("height", "stroke_width"), [(24, 2), (45, 4), (45, 12), (60, 12)])
@pytest.mark.parametrize(
    ("left", "top"), [(60, 230), (60, 300), (350, 10)], ids=["below", "at the edge", "raised"]
)
def test_small_digit_is_read_or_reported_as_unread(height, stroke_width, left, top):
    gray = add_margins(draw_number("42", 160, 12), [(20, 108), (20, 200)])
    digit = draw_number("7", height, stroke_width)
    top = min(top, len(gray) - len(digit))
    gray[top:, left:][: digit.shape[0], : digit.shape[1]] = digit
    result = read_drawing(gray)
    assert "7" in result.text or (result.text, len(result.unread)) == ("42", 1)
