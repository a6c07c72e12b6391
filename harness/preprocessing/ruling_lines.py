"""Removes ruling lines from the foreground: ruled and squared paper, boxes, tables, underlines."""

from itertools import compress
from typing import List

import numpy as np
from scipy import ndimage

from harness.imaging.intensity import get_quantile
from harness.preprocessing.components import Component
from harness.preprocessing.line_tracing import (
    MIN_ELONGATION,
    MIN_LINE_LENGTH,
    TracedLine,
    get_band_rows,
    trace_lines,
)
from harness.preprocessing.segmentation import (
    find_components,
    find_highest_mass_component,
    has_similar_stroke,
    measure_stroke_intensity,
)

MIN_LINE_INTENSITY = 0.2  # of the stroke intensity; a fainter line is never segmented
MAX_WEIGHT_RATIO = 1.5  # lines that differ more in intensity have different origins
MIN_GRID_LINES = 4  # fewer lines may be the strokes of one character
MIN_UNDERLINE_ASPECT = 2.5  # its length over the height of the tallest component
MIN_CHARACTER_FRACTION = 0.1  # of the image's shorter side
MAX_ELONGATION = 50  # a stroke's length over its thickness, if the image has nothing but lines
# A horizontal and a vertical stroke's length, over the size of a character without that stroke.
MAX_LENGTH_RATIOS = 1.5, 2.5
CROSSING_COEFFICIENTS = 1.3, 0.15  # a column above 1.3 × weight + 0.15 is crossed by a stroke


def remove_ruling_lines(
    foreground: np.ndarray, page_mask: np.ndarray, keep_boxes: bool = False
) -> np.ndarray:
    """With `keep_boxes`, only lines that cross the whole page are removed."""
    if max(foreground.shape) < 2 * MIN_LINE_LENGTH or not foreground.any():
        return foreground
    foreground = np.pad(foreground, 1)
    intensity = measure_stroke_intensity(foreground)
    lines = trace_lines(foreground, foreground > MIN_LINE_INTENSITY * intensity)
    if lines:
        ruling_lines = _select_anchored_lines(lines, np.pad(page_mask, 1), keep_boxes)
        horizontal_count = sum(not line.is_vertical for line in ruling_lines)
        is_grid = len(ruling_lines) >= MIN_GRID_LINES and horizontal_count > 1
        if ruling_lines and not is_grid:
            ruling_lines = _drop_character_strokes(ruling_lines, foreground)
        foreground = _erase_lines(foreground, ruling_lines)
        if not keep_boxes:
            foreground = _erase_lines(
                foreground,
                _find_underlines([line for line in lines if line not in ruling_lines], foreground),
            )
    return foreground[1:-1, 1:-1]


def _select_anchored_lines(
    lines: List[TracedLine], page_mask: np.ndarray, keep_boxes: bool
) -> List[TracedLine]:
    """A ruling line ends at the page's edge or on another ruling line. A stroke does not."""
    first, last, weight, tolerance, is_vertical = np.array(
        [
            (line.along[0], line.along[-1], line.weight, line.tolerance, line.is_vertical)
            for line in lines
        ]
    ).T[..., None]
    crossings = _find_crossings(lines, max(page_mask.shape))
    reaches = (
        (is_vertical != is_vertical.T)
        & (crossings > first - tolerance)
        & (crossings < last + tolerance)
    )
    meets = reaches & reaches.T & (weight < MAX_WEIGHT_RATIO * weight.T) & (not keep_boxes)
    ends_on = [meets & (np.abs(crossings - end) < tolerance) for end in (first, last)]
    at_edge = [
        np.array([_is_at_page_edge(line, end, page_mask) for line in lines]) for end in (0, -1)
    ]
    is_ruling_line = np.ones(len(lines), bool)
    while True:  # a line that is found to be a stroke no longer anchors the others
        start, stop = (off | (on & is_ruling_line).any(axis=1) for off, on in zip(at_edge, ends_on))
        is_stroke = is_ruling_line & ~(start & stop)
        if not is_stroke.any():
            return list(compress(lines, is_ruling_line))
        is_ruling_line &= ~is_stroke


def _find_crossings(lines: List[TracedLine], size: int) -> np.ndarray:
    """Element [i, j] is the position along line i at which a perpendicular line j crosses it."""
    center_lines = np.array(
        [np.interp(np.arange(size), line.along, line.across) for line in lines], int
    )
    line_indices = np.arange(len(lines))[:, None]
    crossings = np.tile([int(line.along.mean()) for line in lines], (len(lines), 1)).T
    for _ in range(4):  # fixed-point iteration: one line's `across` is the other's `along`
        crossings = center_lines[line_indices, crossings].T.clip(0, size - 1)
    return crossings


def _is_at_page_edge(line: TracedLine, end: int, page_mask: np.ndarray) -> bool:
    view = page_mask.T if line.is_vertical else page_mask
    row = int(line.across[end])
    column = line.along[end]
    tolerance = line.tolerance
    return not view[
        max(0, row - 2) : row + 4, max(0, column - tolerance) : column + tolerance
    ].all()


def _drop_character_strokes(
    ruling_lines: List[TracedLine], foreground: np.ndarray
) -> List[TracedLine]:
    """With narrow margins, a 1, the stem of a 4 or the bar of a 7 also reaches the image's edge."""
    rest = _erase_lines(foreground, ruling_lines)
    text = find_highest_mass_component(
        find_components(rest * (rest > MIN_LINE_INTENSITY * foreground.max()))
    )
    if text and text.size >= MIN_CHARACTER_FRACTION * min(foreground.shape):
        return [line for line in ruling_lines if not _is_text_stroke(line, text)]
    if len(ruling_lines) < MIN_GRID_LINES:
        return []
    return [line for line in ruling_lines if len(line.along) > MAX_ELONGATION * line.stroke_width]


def _is_text_stroke(line: TracedLine, text: Component) -> bool:
    max_length = MAX_LENGTH_RATIOS[line.is_vertical] * text.size
    return len(line.along) < max_length and has_similar_stroke(line, text)


def _find_underlines(lines: List[TracedLine], foreground: np.ndarray) -> List[TracedLine]:
    horizontal = [
        line
        for line in lines
        if not line.is_vertical and len(line.along) > 2 * MIN_ELONGATION * line.stroke_width
    ]
    components = find_components(_erase_lines(foreground, horizontal)) if horizontal else []
    min_length = MIN_UNDERLINE_ASPECT * max([component.height for component in components] or [0])
    return [line for line in horizontal if len(line.along) > min_length > MIN_LINE_LENGTH]


def _erase_lines(foreground: np.ndarray, lines: List[TracedLine]) -> np.ndarray:
    """Keeps a line's pixels only where a stroke adjoins it or adds to its intensity."""
    foreground = foreground.copy() if lines else foreground
    for line in lines:
        view = foreground.T if line.is_vertical else foreground
        rows = get_band_rows(line.across, line.stroke_width + 1, len(view))
        strip = view[rows, line.along]
        neighbors = np.maximum(strip[0], strip[-1]) > 0.5 * min(line.intensity, 0.5)
        weight = ndimage.uniform_filter1d(strip.sum(axis=0), 3)
        is_crossed = weight > np.polyval(
            CROSSING_COEFFICIENTS, max(line.weight, get_quantile(weight, 0.5))
        )
        is_crossed = ndimage.binary_opening(is_crossed, np.ones(len(strip) + 2))
        view[rows, line.along] = strip * (neighbors | is_crossed)
    return foreground
