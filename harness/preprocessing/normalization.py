"""Normalizes an image like a data set's, in the same way for training and for inference.

MNIST's digits are light on black, scaled to fit 20×20 with their aspect ratio kept, and
translated so that their center of mass is at the center of 28×28.
"""

from typing import Any, Iterable, List, Optional, Sequence, Tuple

import numpy as np
from PIL import Image
from scipy import ndimage

from harness.errors import UserError
from harness.imaging.morphology import (
    BLACK_LEVEL,
    STROKE_CORE_QUANTILE,
    THUMBNAIL_SIZE,
    find_bounding_slices,
    get_border_pixels,
    get_quantile,
    measure_extent,
    measure_roughness,
    measure_stroke_width,
    resize_image,
)
from harness.preprocessing.binarization import extract_foreground
from harness.preprocessing.components import Component, measure_gap, merge_components
from harness.preprocessing.config import MNIST_BOX_SIZE, PreprocessingConfig
from harness.preprocessing.page_detection import crop_to_page
from harness.preprocessing.ruling_lines import remove_ruling_lines
from harness.preprocessing.segmentation import (
    FOREGROUND_THRESHOLD,
    find_components,
    remove_edge_strips,
)
from harness.preprocessing.text_lines import find_lines

WORKING_SIZE = 60  # pixels; the character's size while its strokes are dilated
MIN_STROKE_WIDTH_FRACTION = 0.11  # of the character's size; thinner strokes are dilated to this
SPUR_THRESHOLD = 0.15  # of the contrast at MNIST's scale; fainter extremities are cropped
MAJORITY_FRACTION = 0.7  # a data set has a property if more than this fraction of its images do
# Gray levels.
FOREGROUND_LEVEL = 32
BRIGHT_LEVEL = 128
MULTI_COMPONENT_FRACTION = 0.45  # of a class's images; digits stay below this
MAX_SPECKLE_SIZE = 8  # pixels; an image with no larger component is blank
# Of the largest component's mass. A major one is always kept, and a minor one if it is near.
MAJOR_MASS_RATIO = 0.3
MIN_MASS_RATIO = 0.02
MAX_STROKE_GAP = 0.35  # between the strokes of one character, over its size
MAX_CHARACTER_COMPONENTS = 3  # a broken digit has no more; a die in its outline does
MAX_CHARACTER_ASPECT = 1.6  # width over height
MIN_HEIGHT_RATIO = 0.45  # of a neighbor's height, for a separate character
MIN_STACKED_HEIGHT_RATIO = 0.8  # the same, for one above or below its neighbor
MIN_LINE_HEIGHT_RATIO = 0.3  # of the other characters' height; a lower line is speckles
MAX_CENTER_OFFSET = 2  # pixels
# The limits for handwriting: of the page's area, its contrast, and the text's size.
MAX_FOREGROUND_FRACTION = 0.4
MAX_BACKGROUND_ROUGHNESS = 0.1
MAX_STROKE_WIDTH_FRACTION = 0.21
STROKE_THRESHOLD = 0.4  # of full contrast, for measuring the stroke width
SAMPLES_PER_CLASS = 12  # images from which a class's properties are inferred


def preprocess_image(gray: np.ndarray, config: PreprocessingConfig) -> np.ndarray:
    """A uint8 28×28 image from a grayscale image of one character. A blank page gives zeros."""
    if config.kind == "plain":
        image = np.asarray(Image.fromarray(gray).resize((28, 28), Image.Resampling.LANCZOS))
        background_level = get_quantile(get_border_pixels(image), 0.5)
        if (
            config.dark_background
            and min(background_level, *image[::27, ::27].ravel()) > BRIGHT_LEVEL
        ):
            return np.rint(255 * (1 - image / background_level).clip(0)).astype(np.uint8)
        return image
    if is_preprocessed(gray, config):
        return gray
    return normalize_as_one(segment_image(gray, config)[0], config)


def preprocess_arrays(images: np.ndarray, config: PreprocessingConfig) -> np.ndarray:
    """A data file's images as uint8 `[N, 28, 28]`. If none needs a change, it is the same array."""
    if images.shape[1:] != (28, 28) or config.centering == "all":
        return np.array([preprocess_image(image, config) for image in images])
    others = np.flatnonzero(
        ~has_black_border(images) & (config.kind == "strokes" or config.dark_background)
    )
    changed = {index: preprocess_image(images[index], config) for index in others}
    if all(np.array_equal(images[index], image) for index, image in changed.items()):
        return images
    images = images.copy()
    images[list(changed)] = list(changed.values())
    return images


def is_unsegmented(gray: np.ndarray, config: PreprocessingConfig) -> bool:
    """Whether `gray` is one example as a whole, with no need to find its components."""
    return config.kind == "plain" or is_preprocessed(gray, config)


def is_preprocessed(gray: np.ndarray, config: PreprocessingConfig) -> bool:
    """Whether a handwriting image is used unchanged."""
    if config.centering == "none":
        return gray.shape == (28, 28) and bool(has_black_border(gray))
    return is_mnist_normalized(gray)


def segment_image(
    gray: np.ndarray, config: PreprocessingConfig
) -> Tuple[List[Component], Tuple[int, ...], Tuple[int, int]]:
    """The components on the page in `gray`, the page's shape, and its left and top."""
    gray, page_mask, offset = crop_to_page(gray)
    foreground, page_mask = extract_foreground(gray, page_mask)
    # A script with multi-component characters may have boxes among them, like 回.
    foreground = remove_ruling_lines(foreground, page_mask, keep_boxes=config.multi_component)
    components = remove_edge_strips(find_components(foreground), foreground.shape)
    is_dust = all(
        component.is_faint
        or component.size < min(MAX_SPECKLE_SIZE, MAJOR_MASS_RATIO * max(foreground.shape))
        for component in components
    )
    return [] if is_dust else components, foreground.shape, offset


def select_main_components(components: Sequence[Component]) -> List[Component]:
    """For an image of one character: its major components, and the minor ones near them."""
    boxes = np.array([component.box for component in components])
    mass = np.array(
        [component.foreground.sum() * (not component.is_faint) for component in components]
    )
    kept = mass >= MAJOR_MASS_RATIO * mass.max()
    count = 0
    while kept.sum() > count:
        start = boxes[kept, :2].min(axis=0)
        stop = boxes[kept, 2:].max(axis=0)
        count = kept.sum()
        distance = np.maximum(boxes[:, :2] - stop, start - boxes[:, 2:]).max(axis=1)
        kept |= (distance < MAX_STROKE_GAP * max(stop - start)) & (
            mass >= MIN_MASS_RATIO * mass.max()
        )
    return [component for component, chosen in zip(components, kept) if chosen]


def merge_main_components(components: Sequence[Component]) -> Component:
    return merge_components(select_main_components(components))


def normalize_character(character: Component, config: PreprocessingConfig) -> np.ndarray:
    """Scales and centers `character` in a uint8 28×28 image."""
    foreground = _normalize_stroke_width(_remove_spurs(character.foreground))
    foreground = resize_image(foreground, config.box_size, Image.Resampling.HAMMING)
    return _center_by_mass(
        np.rint(255 / foreground.max() * foreground).clip(0, 255).astype(np.uint8)
    )


def infer_preprocessing(
    images: Iterable[np.ndarray],
    kind: Optional[str] = None,
    by_class: Iterable[Iterable[np.ndarray]] = (),
    from_files: bool = True,
) -> PreprocessingConfig:
    """Infers a data set's preprocessing from a sample of its `images` and of each class.

    `kind` overrides the inferred kind. `from_files` is False for the arrays of a data file.
    """
    features: List[Any] = []
    for gray in images:
        is_strokes = kind == "strokes" if kind else _is_handwriting(gray)
        is_dark = np.mean(get_border_pixels(gray) < BLACK_LEVEL) > 0.5
        is_normalized = is_mnist_normalized(gray)
        box = measure_extent(gray > FOREGROUND_LEVEL) if is_normalized else MNIST_BOX_SIZE
        is_off_center = is_dark and gray.shape == (28, 28) and not is_normalized
        features.append([is_strokes, is_dark, is_off_center, box])
    strokes, dark, off_center, _ = np.mean(features, axis=0)
    if strokes <= MAJORITY_FRACTION:
        return PreprocessingConfig("plain", dark_background=bool(dark > MAJORITY_FRACTION))
    multi_component = any(
        np.mean([_is_multi_component(gray) for gray in sample]) > MULTI_COMPONENT_FRACTION
        for sample in by_class
    )
    centering = "all" if from_files else "none" if off_center > 1 - MAJORITY_FRACTION else "files"
    return PreprocessingConfig(
        "strokes", int(np.median(features, axis=0)[-1]), multi_component, centering
    )


def sample_items(items: Any, count: int = 60) -> List[Any]:
    """A fixed random sample of up to `count` of `items`."""
    return [items[i] for i in np.random.RandomState(0).permutation(len(items))[:count]]


def is_mnist_normalized(gray: np.ndarray) -> bool:
    """Whether `gray` is 28×28 on black, with bright strokes that are large and centered."""
    if gray.shape != (28, 28) or not has_black_border(gray) or gray.max() < BRIGHT_LEVEL:
        return False
    spans = find_bounding_slices(gray > FOREGROUND_LEVEL)
    if max(span.stop - span.start for span in spans) < 28 / 2:
        return False
    # MNIST centers the mass; similar data sets center the bounding box.
    is_box_centered = all(
        abs(span.start + span.stop - 28) <= 2 * MAX_CENTER_OFFSET for span in spans
    )
    return is_box_centered or all(
        abs(center - 14) <= MAX_CENTER_OFFSET for center in ndimage.center_of_mass(gray)
    )


def has_black_border(images: np.ndarray) -> np.ndarray:
    """For each 28×28 image, whether most of its border pixels are black."""
    return (get_border_pixels(images) < BLACK_LEVEL).sum(axis=-1, dtype=np.uint8) > 2 * 28


def _is_handwriting(gray: np.ndarray) -> bool:
    """Whether `gray` has thin strokes on a mostly uniform background."""
    gray = resize_image(gray, min(max(gray.shape), 2 * THUMBNAIL_SIZE), Image.Resampling.BOX)
    gray, page_mask, _ = crop_to_page(gray)
    foreground, page_mask = extract_foreground(gray, page_mask)
    strokes = foreground > FOREGROUND_THRESHOLD * foreground.max()
    if not 0 < strokes.sum() < MAX_FOREGROUND_FRACTION * page_mask.sum():
        return False
    roughness = measure_roughness(gray, page_mask & ~strokes)
    is_uniform = roughness < MAX_BACKGROUND_ROUGHNESS * np.ptp(gray[page_mask])
    is_thin = measure_stroke_width(strokes) < MAX_STROKE_WIDTH_FRACTION * measure_extent(strokes)
    return bool(is_uniform and is_thin)


def normalize_as_one(components: Sequence[Component], config: PreprocessingConfig) -> np.ndarray:
    """The uint8 28×28 image of `components` as one character, or zeros if there are none."""
    return (
        normalize_character(merge_main_components(components), config)
        if components
        else np.zeros((28, 28), np.uint8)
    )


def group_into_characters(
    components: Sequence[Component], is_legacy: bool = False
) -> Tuple[List[Component], List[Component]]:
    """Groups components by geometry alone: each tall one, with the short ones nearest to it.

    Returns the characters in reading order, and the components that are in none of them.
    Heights are compared with the median, so a large heading does not affect the other characters.
    `is_legacy` compares them with the largest instead.
    """
    lines, _ = find_lines(components)
    median_height = np.median([tall.height for line in lines for tall in line.tall] or [0])
    max_height = max([line.height for line in lines] or [0])
    min_line_height = MIN_LINE_HEIGHT_RATIO * (max_height if is_legacy else median_height)
    characters: List[Component] = []
    unused = set(components)
    for line in lines:
        if line.height <= min_line_height:
            continue
        groups = {tall: [tall] for tall in line.tall}
        for short in line.components:
            if short in groups or short.is_faint:
                continue
            neighbors = sorted(line.tall, key=lambda tall: abs(tall.center_x - short.center_x))[:2]
            tall = min(neighbors, key=lambda tall: measure_gap(tall, short))
            is_beside = short.left > tall.box[2] or tall.left > short.box[2]
            is_stacked = short.top > tall.box[3] or tall.top > short.box[3]
            ratio = short.height / (tall.height if is_legacy else min(tall.height, median_height))
            if (is_beside and ratio > MIN_HEIGHT_RATIO) or (
                is_stacked and ratio > MIN_STACKED_HEIGHT_RATIO
            ):
                groups[short] = [short]
            elif measure_gap(tall, short) < MAX_STROKE_GAP * tall.height:
                groups[tall].append(short)
        members = list(map(select_main_components, groups.values()))
        unused.difference_update(*members)
        characters += sorted(map(merge_components, members), key=lambda merged: merged.center_x)
    return characters, [component for component in components if component in unused]


def _is_multi_component(gray: np.ndarray) -> bool:
    """Whether reading this image of one character as a page would drop or cut a component."""
    try:
        components, _, _ = segment_image(gray, PreprocessingConfig("strokes"))
        characters, _ = group_into_characters(components)
    except UserError:  # too many components; the loader reports that with the file's name
        return False
    if not components:
        return False
    members = select_main_components(components)
    merged = merge_components(members)
    return (
        len(members) > MAX_CHARACTER_COMPONENTS
        or merged.box not in [character.box for character in characters]
        or merged.width > MAX_CHARACTER_ASPECT * merged.height
    )


def _remove_spurs(foreground: np.ndarray) -> np.ndarray:
    """A remnant of a ruling line may be invisible at 28×28, yet enlarge the bounding box."""
    blurred = ndimage.uniform_filter(foreground, 1 + max(foreground.shape) // MNIST_BOX_SIZE)
    return foreground[find_bounding_slices(blurred > SPUR_THRESHOLD * blurred.max())]


def _normalize_stroke_width(foreground: np.ndarray) -> np.ndarray:
    """Stretches the contrast, and dilates thin strokes to about MNIST's width."""
    foreground = resize_image(foreground, WORKING_SIZE, Image.Resampling.BILINEAR)
    foreground = np.minimum(
        foreground
        / get_quantile(
            foreground[foreground > FOREGROUND_THRESHOLD * foreground.max()], STROKE_CORE_QUANTILE
        ),
        1,
    )
    strokes = foreground > STROKE_THRESHOLD
    width = measure_stroke_width(strokes)
    radius = (MIN_STROKE_WIDTH_FRACTION * WORKING_SIZE - width) / 2
    if radius > STROKE_THRESHOLD:
        distance = ndimage.distance_transform_edt(~np.pad(strokes, round(radius)))
        return np.clip(radius + 1 - distance, 0, 1).astype(np.float32)
    return foreground


def _center_by_mass(foreground: np.ndarray) -> np.ndarray:
    top, left = (
        min(max(int(round(14 - center)), 0), 28 - size)
        for center, size in zip(ndimage.center_of_mass(foreground), foreground.shape)
    )
    image = np.zeros((28, 28), np.uint8)
    image[top : top + foreground.shape[0], left : left + foreground.shape[1]] = foreground
    return image
