"""Distinguishes color images from gray ones, and colored objects from colored ink."""

import numpy as np
from PIL import Image

from harness.imaging.morphology import get_border_pixels, measure_extent, measure_stroke_width
from harness.imaging.resizing import resize_image

MIN_COLOR_SPREAD = 32  # levels between a pixel's channels; JPEG noise on gray stays below this
ANALYSIS_SIZE = 64  # pixels; at this size, thin ruling lines blend into the paper
BRIGHTNESS_OFFSET = 32  # levels; it keeps the noise of dark pixels from counting as color
MIN_CHROMA = 0.15  # a colored pixel's distance from gray and from the background, in chroma
MIN_COLOR_DISTANCE = 48  # levels from the nearest blend of the background and the ink
MAX_OTHER_COLOR_RATIO = 0.2  # of the colored area
MAX_STROKE_WIDTH_FRACTION = 0.21  # of the text's size
# Fractions of the image. A smaller colored area may be a stain, or the lines of a form.
MIN_SOLID_FRACTION = 0.02
MIN_MULTICOLOR_FRACTION = 0.08


def has_color(rgb: np.ndarray) -> bool:
    return bool(np.ptp(rgb, axis=2).max() > MIN_COLOR_SPREAD)


def is_colored_object(rgb: np.ndarray) -> bool:
    """Whether the colored foreground is a solid area or has several colors, unlike ink."""
    size = min(max(rgb.shape[:2]), ANALYSIS_SIZE)
    pixels = resize_image(rgb, size, Image.Resampling.BOX).astype(np.float32)
    background = np.median(get_border_pixels(np.moveaxis(pixels, 2, 0)), axis=1)
    chroma = _compute_chroma(pixels)
    is_colored = np.linalg.norm(chroma, axis=2) > MIN_CHROMA
    is_colored &= np.linalg.norm(chroma - _compute_chroma(background), axis=2) > MIN_CHROMA
    if is_colored.mean() < MIN_SOLID_FRACTION:
        return False
    if measure_stroke_width(is_colored) > MAX_STROKE_WIDTH_FRACTION * measure_extent(is_colored):
        return True
    # With one ink, every pixel is on the line from the background's color to the ink's.
    offsets = pixels - background
    ink = offsets[is_colored].mean(axis=0)
    distances = np.linalg.norm(np.cross(offsets, ink), axis=2) / max(np.linalg.norm(ink), 1)
    other_color_ratio = np.mean(distances > MIN_COLOR_DISTANCE) / is_colored.mean()
    return bool(
        is_colored.mean() > MIN_MULTICOLOR_FRACTION and other_color_ratio > MAX_OTHER_COLOR_RATIO
    )


def _compute_chroma(colors: np.ndarray) -> np.ndarray:
    """The offset from gray over the brightness, which a shadow leaves nearly unchanged."""
    offsets = colors - colors.mean(axis=-1, keepdims=True)
    return offsets / (colors.max(axis=-1, keepdims=True) + BRIGHTNESS_OFFSET)
