"""Traces long, thin, nearly straight lines in the foreground.

Horizontal lines are traced from left to right, and vertical ones in the transposed image.
"""

from dataclasses import dataclass
from typing import List, Optional

import numpy as np
from scipy import ndimage

from harness.imaging.intensity import STROKE_CORE_QUANTILE, get_quantile
from harness.imaging.morphology import find_horizontal_runs, label_components

MIN_LINE_LENGTH = 20  # pixels; a shorter line cannot be distinguished from a stroke
MIN_ELONGATION = 14  # length over thickness
MAX_SLOPE = 1 / 4  # rise over run, in a tilted photo
MAX_BEND = 0.04  # the deviation from a straight line, over the length
MAX_LINES = 300  # per direction, which is more than millimeter paper has
MAX_GAP_PIXELS = 4  # a shorter gap is a defect of the print or the photo
TOLERANCE_WEIGHTS = 3, 1.5, 0.02  # of 1 pixel, the line's thickness and its length
THICKNESS_QUANTILE = 0.3  # over its columns


@dataclass(frozen=True, eq=False)
class TracedLine:
    is_vertical: bool
    along: np.ndarray  # the columns that it spans
    across: np.ndarray  # the row of its center in each of them
    stroke_width: float
    intensity: float
    weight: float  # the median total intensity of a column

    @property
    def tolerance(self) -> int:
        """The distance in pixels within which its end counts as touching something."""
        return int(np.dot(TOLERANCE_WEIGHTS, [1, self.stroke_width, len(self.along)]))


def trace_lines(foreground: np.ndarray, mask: np.ndarray) -> List[TracedLine]:
    """The lines in `mask`, horizontal ones first. The border pixels of `mask` must be False."""
    widths = _measure_run_lengths(mask)
    heights = _measure_run_lengths(mask.T).T
    horizontal = _trace_horizontal_lines(foreground, widths, heights, is_vertical=False)
    return horizontal + _trace_horizontal_lines(foreground.T, heights.T, widths.T, is_vertical=True)


def get_band_rows(centers: np.ndarray, thickness: float, height: int) -> np.ndarray:
    """The rows that a line covers in each column, and one more on each side."""
    count = int(thickness) + 3
    first = np.rint(centers - (count - 1) / 2).astype(int)
    return np.clip(first + np.arange(count)[:, None], 0, height - 1)


def _measure_run_lengths(mask: np.ndarray) -> np.ndarray:
    lengths = np.zeros(mask.shape, np.int16)
    pixels, run = find_horizontal_runs(mask)
    lengths[pixels] = np.bincount(run)[run]
    return lengths


def _trace_horizontal_lines(
    foreground: np.ndarray, widths: np.ndarray, heights: np.ndarray, is_vertical: bool
) -> List[TracedLine]:
    """Starts from horizontal spans, longest first: runs that are mostly far wider than high."""
    mask = widths > 0
    horizontal = np.zeros(foreground.shape, bool)
    traced = np.zeros(foreground.shape, bool)
    pixels, run = find_horizontal_runs(mask)
    is_horizontal = MAX_SLOPE * widths[pixels] >= heights[pixels]
    horizontal[pixels] = (2 * np.bincount(run, is_horizontal) >= np.bincount(run))[run]
    spans, _ = label_components(horizontal)
    boxes = enumerate(ndimage.find_objects(spans), 1)
    lines: List[TracedLine] = []
    for number, (rows, columns) in sorted(
        boxes, key=lambda item: item[1][1].start - item[1][1].stop
    ):
        if columns.stop - columns.start < MIN_LINE_LENGTH or len(lines) == MAX_LINES:
            break
        span = spans[rows, columns] == number
        thicknesses = (heights[rows, columns] * span).max(axis=0)
        thickness = get_quantile(thicknesses, THICKNESS_QUANTILE)  # strokes that touch it add more
        is_new = traced[rows, columns][span].mean() < 0.5
        if is_new and len(thicknesses) >= MIN_ELONGATION / 2 * thickness:
            x = np.flatnonzero(thicknesses <= thickness + 1)
            y = np.arange(rows.start, rows.stop) @ span[:, x] / span[:, x].sum(axis=0)
            line = _trace_line(foreground, mask, x + columns.start, y, thickness, is_vertical)
            if line:
                lines.append(line)
                traced[get_band_rows(line.across, thickness, len(foreground)), line.along] = True
    return lines


def _trace_line(
    foreground: np.ndarray,
    mask: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    thickness: float,
    is_vertical: bool,
) -> Optional[TracedLine]:
    """Alternately fits a curve to the points (x, y) and extends it through whatever crosses it."""
    columns = np.arange(mask.shape[1])
    length = 0
    while True:
        slope = (x - x.mean()) @ y / (x.var() * len(x))
        straight = y.mean() + slope * (columns - x.mean())
        bend = np.interp(columns, x, y - straight[x])
        center_line = straight + ndimage.uniform_filter1d(
            bend, int(MIN_LINE_LENGTH + 4 * thickness)
        )
        rows = get_band_rows(center_line, thickness + 2, len(mask))
        strip = mask[rows, columns]
        is_foreground = np.flatnonzero(strip[1:-1].any(axis=0))
        unbroken = np.split(
            is_foreground,
            np.flatnonzero(np.diff(is_foreground) > MAX_GAP_PIXELS + TOLERANCE_WEIGHTS[2] * length)
            + 1,
        )
        along = max(unbroken, key=lambda part: np.count_nonzero((part >= x[0]) & (part <= x[-1])))
        x = along[strip[:, along].sum(axis=0) <= thickness + max(1, thickness / 3)]  # no stroke
        if len(x) < max(MIN_LINE_LENGTH / 2, len(along) / 4):
            return None
        if len(along) <= length + 2:
            break
        y = (rows * strip)[:, x].sum(axis=0) / strip[:, x].sum(axis=0)
        length = len(along)
    along = columns[along[0] : along[-1] + 1]
    is_straight = np.ptp(bend) <= 1 + MAX_BEND * len(along) and abs(slope) <= MAX_SLOPE
    if not is_straight or len(along) < MIN_ELONGATION * thickness:
        return None
    profile = foreground[rows[:, x], x]
    intensity = get_quantile(profile.max(axis=0), STROKE_CORE_QUANTILE)
    weight = get_quantile(profile.sum(axis=0), 0.5)
    return TracedLine(is_vertical, along, center_line[along], thickness, intensity, weight)
