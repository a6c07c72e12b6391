"""Infers a data set's preprocessing config from a sample of its images."""

from typing import Any, Iterable, List, Optional

import numpy as np
from PIL import Image

from harness.errors import UserError
from harness.imaging.intensity import BLACK_LEVEL, measure_roughness
from harness.imaging.morphology import get_border_pixels, measure_extent, measure_stroke_width
from harness.imaging.resizing import THUMBNAIL_SIZE, resize_image
from harness.preprocessing.binarization import extract_foreground
from harness.preprocessing.components import merge_components
from harness.preprocessing.config import MNIST_BOX_SIZE, PreprocessingConfig
from harness.preprocessing.grouping import group_into_characters, select_main_components
from harness.preprocessing.normalization import FOREGROUND_LEVEL, is_mnist_normalized, segment_image
from harness.preprocessing.page_detection import crop_to_page
from harness.preprocessing.segmentation import (
    FOREGROUND_THRESHOLD,
)

MAJORITY_FRACTION = 0.7  # a data set has a property if more than this fraction of its images do
MULTI_COMPONENT_FRACTION = 0.45  # of a class's images; digits stay below this
MAX_CHARACTER_COMPONENTS = 3  # a broken digit has no more; a die in its outline does
MAX_CHARACTER_ASPECT = 1.6  # width over height
# The limits for handwriting: of the page's area, its contrast, and the text's size.
MAX_FOREGROUND_FRACTION = 0.4
MAX_BACKGROUND_ROUGHNESS = 0.1
MAX_STROKE_WIDTH_FRACTION = 0.21
SAMPLES_PER_CLASS = 12  # images from which a class's properties are inferred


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
