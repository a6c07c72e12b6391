"""Separates foreground from background: polarity, illumination and the off-page region.

The background is a morphological closing of the image, which removes thin dark structures.
"""

from typing import Any, Tuple

import numpy as np
from PIL import Image
from scipy import ndimage

from harness.imaging.intensity import (
    BLACK_LEVEL,
    compute_otsu_threshold,
    get_quantile,
    measure_roughness,
)
from harness.imaging.morphology import MAX_TINY_IMAGE_SIZE, get_border_pixels, measure_stroke_width
from harness.imaging.resizing import THUMBNAIL_SIZE, make_thumbnail, resize_image
from harness.preprocessing.page_detection import find_text_regions, has_high_contrast
from harness.preprocessing.segmentation import MAX_STROKE_RATIO

MAX_STROKE_WIDTH_FRACTION = 0.4  # of the image's size
MAX_STROKE_WIDTH_PIXELS = 90  # a wider closing would treat shadows as foreground
DARK_FOREGROUND_THRESHOLD = 0.45  # under half, since light text on a dark background is rarer
MAX_UNIFORM_RANGE = 6  # gray levels; a flatter background is a scan or a drawing
# Above the background noise, for a pixel of a component and for its strongest pixel.
LOW_THRESHOLD_STDDEVS = 2.4
HIGH_THRESHOLD_STDDEVS = 4.6
MIN_CROP_ROUGHNESS = 0.25  # over its standard deviation; a smoother crop is only shading
MIN_TONE_FRACTION = 0.15  # of a tight crop, for both foreground and background
CROP_MARGIN = 3  # pixels; a tight crop has foreground this close to its edge
# An uneven background level is a median filter of a small copy. In pixels.
MEDIAN_IMAGE_SIZE = 24
MEDIAN_FILTER_SIZE = 11
MIN_BACKGROUND_BRIGHTNESS = 0.7  # of the mean; dividing by less would amplify noise

# Quantiles.
BACKGROUND_QUANTILE = 0.7
CROP_BACKGROUND_QUANTILE = 0.9
OUTLIER_QUANTILE = 0.05
NOISE_QUANTILES = 0.1, 0.4  # one standard deviation apart for Gaussian noise

MIN_FOREGROUND_INTENSITY = 0.08  # of the background's brightness


def extract_foreground(gray: np.ndarray, page_mask: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
    """The foreground intensity (the fraction of light absorbed), and the refined `page_mask`."""
    thumbnail = make_thumbnail(gray)
    is_light = thumbnail > compute_otsu_threshold(thumbnail)
    if _is_tight_crop(gray, is_light):
        image = gray if _is_crop_foreground_dark(is_light) else _invert_image(gray)
        foreground = _subtract_background(image, get_quantile(image, CROP_BACKGROUND_QUANTILE))
        has_strokes = measure_roughness(gray) > MIN_CROP_ROUGHNESS * gray.std()
        return foreground * (foreground > MIN_FOREGROUND_INTENSITY) * has_strokes, page_mask

    border_pixels = get_border_pixels(thumbnail)
    unevenness = np.ptp(
        [
            get_quantile(border_pixels, OUTLIER_QUANTILE),
            get_quantile(border_pixels, 1 - OUTLIER_QUANTILE),
            get_quantile(thumbnail, 0.5),
        ]
    )
    is_uniform = bool(unevenness < MAX_UNIFORM_RANGE)
    image = gray if _is_foreground_dark(thumbnail, is_uniform) else _invert_image(gray)
    if is_uniform:
        background: Any = get_quantile(make_thumbnail(image), BACKGROUND_QUANTILE)
    else:
        width = min(int(MAX_STROKE_WIDTH_FRACTION * max(image.shape)), MAX_STROKE_WIDTH_PIXELS)
        padded = np.pad(image, width, "edge")  # a dark region at the edge continues beyond it
        background = ndimage.grey_closing(padded, width | 1)[width:-width, width:-width]
        background = np.maximum(background, _close_edge_strokes(image, background))
        if page_mask.all() and min(image.shape) >= 2 * THUMBNAIL_SIZE:
            page_mask = find_text_regions(image, background)
    foreground = _remove_background_noise(_subtract_background(image, background), page_mask)
    return foreground * page_mask, page_mask


def _is_tight_crop(gray: np.ndarray, is_light: np.ndarray) -> bool:
    """Whether `gray` is so small, or so bold, that it has too little background to estimate."""
    if max(gray.shape) <= MAX_TINY_IMAGE_SIZE:
        return True
    if gray.shape != is_light.shape:  # it is larger than its thumbnail
        return False
    margin = np.ones(is_light.shape, bool)
    margin[CROP_MARGIN:-CROP_MARGIN, CROP_MARGIN:-CROP_MARGIN] = False
    return (
        MIN_TONE_FRACTION < is_light.mean() < 1 - MIN_TONE_FRACTION
        and 0 < is_light[margin].mean() < 1
        and has_high_contrast(gray, is_light)
    )


def _is_crop_foreground_dark(is_light: np.ndarray) -> bool:
    """The background has more of the border, corners and area."""
    corners = is_light[:: max(1, len(is_light) - 1), :: max(1, is_light.shape[1] - 1)]
    return bool(2 * get_border_pixels(is_light).mean() + corners.mean() + is_light.mean() > 2)


def _is_foreground_dark(thumbnail: np.ndarray, is_uniform: bool) -> bool:
    """Whether the deviations from the background level have more energy below it than above."""
    if is_uniform:
        background_level: Any = get_quantile(get_border_pixels(thumbnail), 0.5)
    else:
        small = resize_image(thumbnail, MEDIAN_IMAGE_SIZE, Image.Resampling.NEAREST)
        median = Image.fromarray(ndimage.median_filter(small, MEDIAN_FILTER_SIZE))
        background_level = median.resize(thumbnail.shape[::-1], Image.Resampling.BILINEAR)
    residual = np.subtract(thumbnail, background_level, dtype=np.float32)
    # A Hann window discounts the margins.
    rows, columns = (np.hanning(length + 2)[1:-1] for length in residual.shape)
    dark, light = rows @ (np.maximum([-residual, residual], 0) ** 2 + 1) @ columns
    return bool(dark > DARK_FOREGROUND_THRESHOLD * (dark + light))


def _close_edge_strokes(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    """`image` without whatever is as thin as its strokes, even if it runs along the edge."""
    depth = background - image
    stroke_width = measure_stroke_width(depth > depth.max() / 2)
    # The closing reflects the image, which doubles the width of a stroke at the edge.
    return ndimage.grey_closing(image, int(2 * MAX_STROKE_RATIO * stroke_width) | 1)


def _subtract_background(gray: np.ndarray, background: Any) -> np.ndarray:
    """The fraction of `background`, an image or one gray level, that each pixel absorbs."""
    min_level = max(BLACK_LEVEL, int(MIN_BACKGROUND_BRIGHTNESS * np.mean(background)))
    difference = np.subtract(background, gray, dtype=np.float32)
    return difference / np.maximum(background, min_level, dtype=np.float32)


def _remove_background_noise(foreground: np.ndarray, page_mask: np.ndarray) -> np.ndarray:
    """Hysteresis thresholding. The noise is estimated from quantiles that contain no strokes."""
    sample = make_thumbnail(foreground)[make_thumbnail(page_mask)]
    level = get_quantile(sample, NOISE_QUANTILES[1])
    deviation = level - get_quantile(sample, NOISE_QUANTILES[0])
    foreground -= level
    high_threshold = max(MIN_FOREGROUND_INTENSITY, HIGH_THRESHOLD_STDDEVS * deviation)
    low_threshold = max(MIN_FOREGROUND_INTENSITY, LOW_THRESHOLD_STDDEVS * deviation)
    mask = foreground > high_threshold
    # Noise alone has only isolated pixels over the high threshold, and these must not grow.
    if low_threshold < high_threshold < ndimage.uniform_filter(foreground, 3).max():
        mask = ndimage.binary_propagation(mask, np.ones((3, 3)), foreground > low_threshold)
    return foreground * mask


def _invert_image(gray: np.ndarray) -> np.ndarray:
    """Converts light text on a dark background to dark text on white."""
    return 255 - (gray - gray.min())
