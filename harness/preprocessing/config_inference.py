"""Infers a data set's preprocessing config from a sample of its images."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Iterable, List, NamedTuple, Sequence, Tuple

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

from harness.errors import UserError
from harness.imaging.conversion import (
    ImageLike,
    convert_image,
    convert_to_grayscale,
    select_background_level,
    to_pillow_image,
)
from harness.imaging.intensity import MAX_DIM_LEVEL, measure_roughness, rescale_intensity
from harness.imaging.morphology import measure_extent, measure_stroke_width
from harness.imaging.resizing import THUMBNAIL_SIZE
from harness.preprocessing.binarization import extract_foreground
from harness.preprocessing.color import MAX_STROKE_WIDTH_FRACTION, has_color, is_colored_object
from harness.preprocessing.components import Component, merge_components
from harness.preprocessing.config import (
    MNIST_BOX_SIZE,
    MNIST_PREPROCESSING,
    PreprocessingConfig,
    PreprocessingOptions,
)
from harness.preprocessing.grouping import group_into_characters, select_main_components
from harness.preprocessing.normalization import (
    FOREGROUND_LEVEL,
    has_black_border,
    is_mnist_normalized,
    normalize_character,
    segment_image,
)
from harness.preprocessing.page_detection import crop_to_page
from harness.preprocessing.segmentation import FOREGROUND_THRESHOLD

SAMPLE_COUNT = 60  # images from which a data set's properties are inferred
SAMPLES_PER_CLASS = 12  # the same, for a class
SAMPLE_SIZE = 2 * THUMBNAIL_SIZE  # pixels
DEFAULT_PLAIN_SIZE = 32  # pixels, for images larger than MNIST's
MAJORITY_FRACTION = 0.7  # a data set has a property if more than this fraction of its images do
MIN_COLOR_FRACTION = 0.05  # of the images, for a data set in color
MULTI_COMPONENT_FRACTION = 0.45  # of a class's images; digits stay below this
MAX_CHARACTER_COMPONENTS = 3  # a broken digit has no more; a die in its outline does
MAX_CHARACTER_ASPECT = 1.6  # width over height
# The limits for handwriting: of the page's area, and of its contrast.
MAX_FOREGROUND_FRACTION = 0.4
MAX_BACKGROUND_ROUGHNESS = 0.1
# Normalization merges classes if it confuses this fraction and number of the samples, and their
# bounding boxes resolve this fraction of the confusions.
MIN_CONFUSED_FRACTION = 0.25
MIN_CONFUSED_COUNT = 6
MIN_RESOLVED_FRACTION = 0.9
MAX_COMPARED_SAMPLES = 600
AUTO_OPTIONS = PreprocessingOptions()


class CharacterSample(NamedTuple):
    label: int
    image: np.ndarray  # after normalization
    box: np.ndarray  # left, top, right and bottom, as fractions of the page
    is_multi_component: bool


def infer_preprocessing(
    images: Iterable[ImageLike],
    options: PreprocessingOptions = AUTO_OPTIONS,
    by_class: Iterable[Iterable[np.ndarray]] = (),
    from_files: bool = True,
    max_level: int = 0,
) -> PreprocessingConfig:
    """Infers whatever `options` leaves open from a sample of `images`.

    `by_class` has a grayscale sample of each class. For the arrays of a data file, `from_files` is
    False and `max_level` is their largest value. Raises UserError if `options` do not apply.
    """
    sample = [make_sample_image(to_pillow_image(image)) for image in images]
    rgbs = [np.asarray(convert_image(image, "RGB")) for image in sample]
    max_level = max(max_level, *(int(rgb.max()) for rgb in rgbs))
    white_level = max_level if 1 < max_level <= MAX_DIM_LEVEL else 255
    # The handwriting in a file is found by its contrast, whatever its range.
    config = replace(MNIST_PREPROCESSING, white_level=255 if from_files else white_level)
    grays = [rescale_intensity(convert_to_grayscale(rgb)[0], config.white_level) for rgb in rgbs]

    characters: List[CharacterSample] = []
    is_strokes = options.pictures == "strokes" or (
        options.pictures is None and _is_majority(map(_is_handwriting, rgbs, grays), len(sample))
    )
    if is_strokes:
        characters = _sample_characters(by_class, config)
    if not is_strokes or (options.pictures is None and _are_classes_merged(characters)):
        return _infer_plain_config(sample, options, white_level)
    if options.image_size not in (None, 28) or options.channels not in (None, 1):
        raise UserError(
            "the data is handwriting, which is always 28×28 with 1 channel; "
            "pass --pictures plain, or leave out --image-size and --channels"
        )
    config = _infer_strokes_config(grays, characters, config, from_files)
    return replace(config, split_characters=options.split_characters)


def make_sample_image(image: Image.Image) -> Image.Image:
    """An upright RGBA copy of `image`, at most SAMPLE_SIZE along each side."""
    rgba = convert_image(image, "RGBA")
    rgba.thumbnail((SAMPLE_SIZE, SAMPLE_SIZE), Image.Resampling.BOX, reducing_gap=None)
    return rgba


def sample_items(items: Any, count: int = SAMPLE_COUNT) -> List[Any]:
    """A fixed random sample of up to `count` of `items`."""
    return [items[i] for i in np.random.RandomState(0).permutation(len(items))[:count]]


def _infer_plain_config(
    sample: Sequence[Image.Image], options: PreprocessingOptions, white_level: int
) -> PreprocessingConfig:
    transparent = [image for image in sample if np.asarray(image)[..., 3].min() < 255]
    is_light = (select_background_level(image) == 0 for image in transparent)
    background_level = 0 if _is_majority(is_light, len(transparent)) else 255
    opaque = [convert_image(image, "RGB", background_level) for image in sample]
    rgbs = [rescale_intensity(np.asarray(image), white_level) for image in opaque]
    is_color = np.mean([has_color(rgb) for rgb in rgbs]) > MIN_COLOR_FRACTION
    channels = options.channels or (3 if is_color else 1)
    is_dark = _is_majority((has_black_border(rgb.mean(axis=2)) for rgb in rgbs), len(rgbs))
    is_small = np.median([max(image.size) for image in sample]) <= 28
    return PreprocessingConfig(
        "plain",
        dark_background=is_dark and channels == 1,  # inverting would change the colors
        image_size=options.image_size or (28 if is_small else DEFAULT_PLAIN_SIZE),
        channels=channels,
        center_crop=True,
        background_level=0 if is_dark and channels == 3 else background_level,
        white_level=white_level,
        legacy_loading=False,
    )


def _infer_strokes_config(
    grays: Sequence[np.ndarray],
    characters: Sequence[CharacterSample],
    config: PreprocessingConfig,
    from_files: bool,
) -> PreprocessingConfig:
    box_sizes = []
    is_off_center = []
    for gray in grays:
        is_normalized = is_mnist_normalized(gray)
        box_sizes.append(
            measure_extent(gray > FOREGROUND_LEVEL) if is_normalized else MNIST_BOX_SIZE
        )
        is_off_center.append(
            gray.shape == (28, 28) and bool(has_black_border(gray)) and not is_normalized
        )
    centering = "none" if np.mean(is_off_center) > 1 - MAJORITY_FRACTION else "files"
    multi_component = any(
        np.mean([other.is_multi_component for other in characters if other.label == label])
        > MULTI_COMPONENT_FRACTION
        for label in {character.label for character in characters}
    )
    return replace(
        config,
        box_size=int(np.median(box_sizes)),
        multi_component=multi_component,
        centering="all" if from_files else centering,
    )


def _is_majority(votes: Iterable[Any], count: int) -> bool:
    """Whether over MAJORITY_FRACTION of `count` votes are true. It stops once that is decided."""
    true_count = 0
    for index, vote in enumerate(votes, 1):
        true_count += bool(vote)
        if not true_count <= MAJORITY_FRACTION * count < true_count + count - index:
            break
    return true_count > MAJORITY_FRACTION * count


def _is_handwriting(rgb: np.ndarray, gray: np.ndarray) -> bool:
    """Whether `rgb`, which is `gray` in grayscale, has thin strokes on a uniform background."""
    if has_color(rgb) and is_colored_object(rgb):
        return False
    gray, page_mask, _ = crop_to_page(gray)
    foreground, page_mask = extract_foreground(gray, page_mask)
    strokes = foreground > FOREGROUND_THRESHOLD * foreground.max()
    if not 0 < strokes.sum() < MAX_FOREGROUND_FRACTION * page_mask.sum():
        return False
    roughness = measure_roughness(gray, page_mask & ~strokes)
    is_uniform = roughness < MAX_BACKGROUND_ROUGHNESS * np.ptp(gray[page_mask])
    is_thin = measure_stroke_width(strokes) < MAX_STROKE_WIDTH_FRACTION * measure_extent(strokes)
    return bool(is_uniform and is_thin)


def _sample_characters(
    by_class: Iterable[Iterable[np.ndarray]], config: PreprocessingConfig
) -> List[CharacterSample]:
    """Segments each image as one character. Blank images are left out."""
    characters = []
    for label, grays in enumerate(by_class):
        for gray in grays:
            with suppress(UserError):  # too many components, which the loader reports
                gray = rescale_intensity(gray, config.white_level)
                components, page_shape, _ = segment_image(gray, config)
                if components:
                    characters.append(_describe_character(label, components, page_shape))
    return characters


def _describe_character(
    label: int, components: Sequence[Component], page_shape: Tuple[int, ...]
) -> CharacterSample:
    members = select_main_components(components)
    merged = merge_components(members)
    # Whether reading the image as a page would drop or cut a component.
    is_multi_component = (
        len(members) > MAX_CHARACTER_COMPONENTS
        or merged.box not in [character.box for character in group_into_characters(components)[0]]
        or merged.width > MAX_CHARACTER_ASPECT * merged.height
    )
    box = np.divide(merged.box, 2 * page_shape[::-1])
    return CharacterSample(
        label, normalize_character(merged, MNIST_PREPROCESSING), box, is_multi_component
    )


def _are_classes_merged(characters: Sequence[CharacterSample]) -> bool:
    """Whether classes differ only in position or size, which normalization removes.

    A sample is confused if its nearest normalized neighbor is of another class. The confusion is
    resolved if its bounding box is nearer to one of its own class than to any of the other.
    """
    characters = characters[:MAX_COMPARED_SAMPLES]
    if not characters:
        return False
    labels = np.array([character.label for character in characters])
    image_distances = _compute_distances([character.image.ravel() for character in characters])
    box_distances = _compute_distances([character.box for character in characters])
    predictions = labels[image_distances.argmin(axis=1)]
    is_resolved = [
        distances[labels == label].min() < distances[labels == prediction].min()
        for distances, label, prediction in zip(box_distances, labels, predictions)
        if label != prediction
    ]
    min_count = max(MIN_CONFUSED_COUNT, MIN_CONFUSED_FRACTION * len(labels))
    return len(is_resolved) >= min_count and bool(np.mean(is_resolved) > MIN_RESOLVED_FRACTION)


def _compute_distances(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """Pairwise Euclidean distances, with infinity from each vector to itself."""
    distances = cdist(vectors, vectors)
    np.fill_diagonal(distances, np.inf)
    return distances
