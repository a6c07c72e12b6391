"""Oversegmentation: proposes cuts through touching characters, for the decoder to select from."""

from typing import Iterator, List, NamedTuple

import numpy as np
from scipy import ndimage

from harness.imaging.morphology import erode_image, label_components
from harness.preprocessing.components import Component

MAX_CHAIN_ASPECT = 8  # width over height; anything wider is a line or a scribble
MIN_HEIGHT_PIXELS = 12  # a shorter component is not cut
GRID_HEIGHT = 32  # cuts are computed on a grid of about this many rows
SLANTS = (0.0, 0.35)  # of the guide line that a cut follows; most handwriting slants right
DEVIATION_COST = 4  # per component height away from the guide line, in foreground pixels
MIN_CUT_SEPARATION = 0.045  # the fraction of a square component between two cuts
CUTS_PER_SQUARE = 11  # a wider component gets proportionally more

# Fractions of the component's height.
CUT_SPACING = 0.07  # between cuts
MIN_SEGMENT_HEIGHT = 0.62
MIN_SEGMENT_WIDTH = 0.12
MAX_SEGMENT_WIDTH = 1.4
MIN_TRIPLE_WIDTH = 1.4
OVERLAP_WIDTH = 0.06  # belongs to both sides of a cut, as where two zeros touch


class Segment(NamedTuple):
    component: Component
    start: float  # as fractions of the component's foreground
    stop: float
    strokes_cut: int  # at its start


def propose_segments(component: Component) -> Iterator[Segment]:
    """Yields each plausible segment between two cuts."""
    if (
        component.height < MIN_HEIGHT_PIXELS
        or component.width > MAX_CHAIN_ASPECT * component.height
    ):
        return
    is_foreground = component.foreground > 0
    core = component.foreground > component.foreground.max() / 2
    on_left = [is_foreground & False, *_find_cuts(component), is_foreground]
    overlap = round(OVERLAP_WIDTH * component.height)
    fractions = [side.sum() / is_foreground.sum() for side in on_left]
    for first, left in enumerate(on_left):
        right = is_foreground & ~left
        strokes_cut = label_components(left & core & ndimage.binary_dilation(right & core))[1]
        for last in range(first + 1, len(on_left)):
            start = fractions[first]
            stop = fractions[last]
            segment_mask = right & on_left[last]
            is_middle = start > 0 and stop < 1
            if stop - start == 1 or (
                is_middle and component.width < MIN_TRIPLE_WIDTH * component.height
            ):
                continue
            width = segment_mask.any(axis=0).sum() / component.height
            if MIN_SEGMENT_WIDTH < width < MAX_SEGMENT_WIDTH and _is_tall_enough(segment_mask):
                yield Segment(
                    component.crop_to_mask(is_foreground & ~erode_image(~segment_mask, overlap)),
                    start,
                    stop,
                    strokes_cut,
                )


def _is_tall_enough(mask: np.ndarray) -> bool:
    return bool(mask.any(axis=1).mean() > MIN_SEGMENT_HEIGHT)


def _find_cuts(component: Component) -> List[np.ndarray]:
    """For each low-cost cut, from left to right, the mask of the foreground to its left."""
    step = max(1, round(component.height / GRID_HEIGHT))
    foreground = component.foreground[::step, ::step] / component.foreground.max()
    height, width = foreground.shape
    y, x = np.indices(foreground.shape)
    anchors = np.arange(1, width - 1, max(1, round(CUT_SPACING * height)))
    lines = np.concatenate([anchors[:, None, None] - slant * (y - height / 2) for slant in SLANTS])
    paths = _find_minimum_cost_paths(foreground + DEVIATION_COST * np.abs(x - lines) / height)

    is_foreground = component.foreground > 0
    aspect = component.width / component.height
    cut_masks: List[np.ndarray] = []
    min_separation = MIN_CUT_SEPARATION / aspect * is_foreground.sum()  # in pixels
    for path in paths[foreground[y[:, 0], paths].sum(axis=1).argsort()]:
        left = is_foreground & (
            np.arange(component.width) < step * path.repeat(step)[: component.height, None]
        )
        is_new = all(np.count_nonzero(left ^ other) > min_separation for other in cut_masks)
        if is_new and _is_tall_enough(left) and _is_tall_enough(is_foreground & ~left):
            cut_masks.append(left)
        if len(cut_masks) >= CUTS_PER_SQUARE * aspect:
            break
    return sorted(cut_masks, key=np.count_nonzero)


def _find_minimum_cost_paths(costs: np.ndarray) -> np.ndarray:
    """Seam carving: each row's column in the cheapest seam, for each `[rows, columns]` of costs."""
    totals = np.pad(costs, [(0, 0), (0, 0), (1, 1)], constant_values=np.inf)
    for row in range(1, costs.shape[1]):
        above = totals[:, row - 1]
        totals[:, row, 1:-1] += np.minimum(np.minimum(above[:, :-2], above[:, 2:]), above[:, 1:-1])
    indices = np.arange(len(costs))
    paths = np.zeros(costs.shape[:2], int)
    paths[:, -1] = totals[:, -1].argmin(axis=1)
    for row in range(costs.shape[1] - 2, -1, -1):
        options = np.add.outer(paths[:, row + 1], [-1, 0, 1])
        paths[:, row] = options[
            indices, np.take_along_axis(totals[:, row], options, 1).argmin(axis=1)
        ]
    return paths - 1
