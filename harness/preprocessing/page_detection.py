"""Detects the page in a photo, as a document scanner does: a sharp rectangle that contains text."""

from typing import Iterator, Tuple

import numpy as np
from PIL import Image
from scipy import ndimage

from harness.imaging.intensity import BLACK_LEVEL, compute_otsu_threshold
from harness.imaging.morphology import (
    erode_image,
    find_bounding_slices,
    get_border_pixels,
    measure_stroke_width,
)
from harness.imaging.resizing import (
    THUMBNAIL_SIZE,
    get_thumbnail_stride,
    make_thumbnail,
    upsample_thumbnail,
)
from harness.preprocessing.segmentation import MAX_STROKE_RATIO

MIN_IMAGE_SIZE = 24  # pixels; a smaller image has no page region
EDGE_WIDTH = 3  # thumbnail pixels over which the page's edge is blurred
MIN_PAGE_AREA = 0.03  # of the image's area
MIN_BLANK_FRACTION = 0.65  # of a page's area
MIN_RECTANGULARITY = 0.88  # a bold 0 or 8 fills less of its bounding rectangle than a page does
MAX_BORDER_FRACTION = 0.3  # a region with more of the image's border may be only illumination
MIN_SHADOW_BRIGHTNESS = 0.4  # of the page's brightness; anything darker is off-page
MIN_TEXT_CONTRAST = 0.2  # of the image's contrast; a bold 1 is a rectangle too, but is uniform

# For a page of any shape. Sizes are in thumbnail pixels.
MAX_TEXT_STROKE_WIDTH = 7
MIN_SHARP_FRACTION = 0.7  # of the page's outline
# A pixel's difference from its neighbors' mean, over its brightness.
MAX_SMOOTH_SHARPNESS = 0.005
MIN_OUTLINE_SHARPNESS = 0.018
MIN_REGION_TEXT_RATIO = 0.05  # of the text in the region that has the most


def crop_to_page(gray: np.ndarray) -> Tuple[np.ndarray, np.ndarray, Tuple[int, int]]:
    """`gray` cropped to its page, the page's mask in that crop, and the crop's left and top.

    Off-page pixels within the crop are filled with the nearest background.
    """
    thumbnail = make_thumbnail(gray)
    page_mask = next(
        (mask for mask in _iterate_candidate_regions(thumbnail) if _is_page(mask, gray)), None
    )
    if page_mask is None:
        return gray, np.ones(gray.shape, bool), (0, 0)
    page_mask = erode_image(page_mask, EDGE_WIDTH)
    _, nearest = ndimage.distance_transform_edt(~page_mask, return_indices=True)
    background = ndimage.median_filter(thumbnail[tuple(nearest)], EDGE_WIDTH)
    mask = upsample_thumbnail(page_mask, gray.shape)
    rows, columns = crop = find_bounding_slices(mask)
    filled = np.where(mask, gray, upsample_thumbnail(background, gray.shape))
    return filled[crop], mask[crop], (columns.start, rows.start)


def find_text_regions(gray: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The mask of the smooth regions of `gray` that have dark text, or all True if there is none.

    A sharp edge bounds a region and a soft shadow does not, so this finds a page in perspective.
    `background` is `gray` without any strokes, where a bold character has no outline.
    """
    thumbnail = _reduce_image(gray)
    closed = ndimage.grey_closing(thumbnail, MAX_TEXT_STROKE_WIDTH)
    is_smooth = _measure_sharpness(closed) < MAX_SMOOTH_SHARPNESS
    regions, _ = ndimage.label(erode_image(is_smooth, EDGE_WIDTH))
    darkness = (1 - thumbnail / closed) * (regions > 0)
    text_areas = np.bincount(regions.ravel(), darkness.ravel() > darkness.max() / 3)
    has_text = text_areas > MIN_REGION_TEXT_RATIO * text_areas.max()
    mask = ndimage.maximum_filter(_fill_rows_and_columns(has_text[regions]), EDGE_WIDTH)
    sharpness = _measure_sharpness(_reduce_image(background))
    outline = ndimage.maximum_filter(sharpness, EDGE_WIDTH + 2)[mask & ~erode_image(mask, 3)]
    # Text in a shadow may lie outside every smooth region, so the outline must be a real edge.
    if (
        mask.mean() < MIN_PAGE_AREA
        or np.sum(outline > MIN_OUTLINE_SHARPNESS) < MIN_SHARP_FRACTION * outline.size
    ):
        return np.ones(gray.shape, bool)
    return upsample_thumbnail(mask, gray.shape)


def has_high_contrast(gray: np.ndarray, mask: np.ndarray) -> bool:
    """Whether `gray` inside and outside `mask` differs by more than a shadow can explain."""
    darker, lighter = sorted([gray[mask].mean(), gray[~mask].mean()])
    return bool(darker < MIN_SHADOW_BRIGHTNESS * lighter)


def _iterate_candidate_regions(thumbnail: np.ndarray) -> Iterator[np.ndarray]:
    """The largest region of each tone. A photo may have three: text, page and surroundings."""
    if min(thumbnail.shape) < MIN_IMAGE_SIZE:
        return
    first = compute_otsu_threshold(thumbnail)
    for level in (first, compute_otsu_threshold(thumbnail[thumbnail > first])):
        for tone in (thumbnail <= level, thumbnail > level):
            if tone.mean() < MIN_PAGE_AREA or get_border_pixels(tone).mean() > MIN_RECTANGULARITY:
                continue
            # A morphological opening removes thin streaks.
            width = EDGE_WIDTH if max(tone.shape) > THUMBNAIL_SIZE / 2 else 1
            regions, _ = ndimage.label(~erode_image(~erode_image(tone, width), width))
            region = regions == np.bincount(regions[regions > 0], minlength=2)[1:].argmax() + 1
            area = _fill_rows_and_columns(region)
            if (
                region.mean() >= MIN_PAGE_AREA
                and get_border_pixels(area).mean() <= MIN_RECTANGULARITY
                and min(tone[area].mean(), 1 - tone[~area].mean()) > MIN_BLANK_FRACTION
                and not _is_bounded_by_strokes(area, ~tone)
            ):
                yield area


def _is_bounded_by_strokes(area: np.ndarray, is_foreground: np.ndarray) -> bool:
    """Whether `area` is only a gap between strokes of the text that reach the image's edge."""
    outer_width = measure_stroke_width(is_foreground & ~area)
    inner_width = measure_stroke_width(is_foreground & area)
    return outer_width < MAX_STROKE_RATIO * inner_width and bool(get_border_pixels(area).any())


def _is_page(area: np.ndarray, gray: np.ndarray) -> bool:
    thumbnail = make_thumbnail(gray)
    if get_border_pixels(area).mean() > MAX_BORDER_FRACTION and not has_high_contrast(
        thumbnail, area
    ):
        return False
    core = erode_image(
        area, 2 * EDGE_WIDTH + min(area[find_bounding_slices(area)].shape) // (2 * EDGE_WIDTH)
    )
    inside = gray[upsample_thumbnail(core, gray.shape)]
    if not inside.size or np.ptp(inside) < MIN_TEXT_CONTRAST * np.ptp(gray):
        return False
    return _measure_rectangularity(area) >= MIN_RECTANGULARITY


def _reduce_image(gray: np.ndarray) -> np.ndarray:
    """A thumbnail of block means, which are positive."""
    reduced = Image.fromarray(gray).reduce(get_thumbnail_stride(gray.shape))
    return np.asarray(reduced, float) + BLACK_LEVEL


def _measure_sharpness(image: np.ndarray) -> np.ndarray:
    return np.abs(ndimage.uniform_filter(image, EDGE_WIDTH) / image - 1)


def _fill_rows_and_columns(mask: np.ndarray) -> np.ndarray:
    """Fills each column between its first and its last pixel, and then each row."""
    for _ in range(2):
        mask = (np.logical_or.accumulate(mask) & np.logical_or.accumulate(mask[::-1])[::-1]).T
    return mask


def _measure_rectangularity(mask: np.ndarray) -> float:
    """The fraction that `mask` fills of its minimum-area bounding rectangle."""
    angles = np.radians(np.arange(0, 180, 2))
    outline = np.argwhere(mask & ~erode_image(np.pad(mask, 1), 3)[1:-1, 1:-1])
    sides = np.ptp(outline @ [np.cos(angles), np.sin(angles)], axis=0) + 1
    return float(mask.sum() / np.prod(sides.reshape(2, -1), axis=0).min())
