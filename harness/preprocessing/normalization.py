"""Normalizes an image like a data set's, in the same way for training and for inference.

MNIST's digits are light on black, scaled to fit 20×20 with their aspect ratio kept, and
translated so that their center of mass is at the center of 28×28.
"""

from typing import List, Sequence, Tuple

import numpy as np
from PIL import Image
from scipy import ndimage

from harness.imaging.conversion import (
    ImageLike,
    convert_batch_to_grayscale,
    convert_to_grayscale,
    to_pillow_image,
)
from harness.imaging.decoding import decode_grayscale, open_image
from harness.imaging.intensity import (
    BLACK_LEVEL,
    BRIGHT_LEVEL,
    STROKE_CORE_QUANTILE,
    get_quantile,
    rescale_intensity,
)
from harness.imaging.morphology import (
    find_bounding_slices,
    get_border_pixels,
    measure_stroke_width,
)
from harness.imaging.resizing import resize_image
from harness.preprocessing.binarization import extract_foreground
from harness.preprocessing.components import Component
from harness.preprocessing.config import MNIST_BOX_SIZE, PreprocessingConfig
from harness.preprocessing.grouping import MAJOR_MASS_RATIO, merge_main_components
from harness.preprocessing.page_detection import crop_to_page
from harness.preprocessing.plain import preprocess_plain_image
from harness.preprocessing.ruling_lines import remove_ruling_lines
from harness.preprocessing.segmentation import (
    FOREGROUND_THRESHOLD,
    find_components,
    remove_edge_strips,
)

WORKING_SIZE = 60  # pixels; the character's size while its strokes are dilated
MIN_STROKE_WIDTH_FRACTION = 0.11  # of the character's size; thinner strokes are dilated to this
SPUR_THRESHOLD = 0.15  # of the contrast at MNIST's scale; fainter extremities are cropped
FOREGROUND_LEVEL = 32  # a gray level
MAX_SPECKLE_SIZE = 8  # pixels; an image with no larger component is blank
MAX_CENTER_OFFSET = 2  # pixels
STROKE_THRESHOLD = 0.4  # of full contrast, for measuring the stroke width


def preprocess_file(content: bytes, name: object, config: PreprocessingConfig) -> np.ndarray:
    """Like `preprocess_image`, for an image file's `content`. `name` is for error messages."""
    with open_image(content, name) as image:
        if not config.decodes_to_grayscale:
            return preprocess_plain_image(image, config)
        gray, _ = decode_grayscale(image)
    return preprocess_image(gray, config)


def preprocess_image(image: ImageLike, config: PreprocessingConfig) -> np.ndarray:
    """One example as uint8 of `config.array_shape`. A blank page of handwriting gives zeros.

    `image` is a Pillow image, or a uint8 array `[height, width]`, optionally with 3 or 4 channels.
    """
    is_gray_array = isinstance(image, np.ndarray) and image.ndim == 2
    if config.decodes_to_grayscale and not is_gray_array:
        image, _ = convert_to_grayscale(image)
    if config.kind == "plain":
        return preprocess_plain_image(to_pillow_image(image), config)
    gray = rescale_intensity(np.asarray(image), config.white_level)
    if is_preprocessed(gray, config):
        return gray
    return normalize_components(segment_image(gray, config)[0], config)


def preprocess_arrays(images: np.ndarray, config: PreprocessingConfig) -> np.ndarray:
    """`preprocess_image` for a data file's images. If none needs a change, it returns `images`."""
    if config.decodes_to_grayscale:
        images = convert_batch_to_grayscale(images)
    needs_conversion = images.shape[1:] != config.array_shape or config.white_level != 255
    if needs_conversion or config.centering == "all":
        results = np.empty((len(images), *config.array_shape), np.uint8)
        for index, image in enumerate(images):
            results[index] = preprocess_image(image, config)
        return results
    if config.kind == "plain" and not config.dark_background:
        return images
    indices = np.flatnonzero(~has_black_border(images))
    results_by_index = {index: preprocess_image(images[index], config) for index in indices}
    if all(np.array_equal(images[index], image) for index, image in results_by_index.items()):
        return images
    images = images.copy()
    images[indices] = list(results_by_index.values())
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
    has_only_speckles = all(
        component.is_faint
        or component.size < min(MAX_SPECKLE_SIZE, MAJOR_MASS_RATIO * max(foreground.shape))
        for component in components
    )
    return [] if has_only_speckles else components, foreground.shape, offset


def normalize_character(character: Component, config: PreprocessingConfig) -> np.ndarray:
    """Scales and centers `character` in a uint8 28×28 image."""
    foreground = _normalize_stroke_width(_remove_spurs(character.foreground))
    foreground = resize_image(foreground, config.box_size, Image.Resampling.HAMMING)
    return _center_by_mass(
        np.rint(255 / foreground.max() * foreground).clip(0, 255).astype(np.uint8)
    )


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
    """For each grayscale image, whether most of its border pixels are black."""
    return (get_border_pixels(images) < BLACK_LEVEL).mean(axis=-1) > 0.5


def normalize_components(
    components: Sequence[Component], config: PreprocessingConfig
) -> np.ndarray:
    """The uint8 28×28 image of `components` as one character, or zeros if there are none."""
    return (
        normalize_character(merge_main_components(components), config)
        if components
        else np.zeros((28, 28), np.uint8)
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
