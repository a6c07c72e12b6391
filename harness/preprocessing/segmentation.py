"""Splits the foreground into connected components, and removes those that are not handwriting."""

from typing import List, Tuple

import numpy as np
from scipy import ndimage

from harness.errors import UserError
from harness.imaging.intensity import STROKE_CORE_QUANTILE, get_quantile
from harness.imaging.morphology import MAX_TINY_IMAGE_SIZE, find_horizontal_runs, label_components
from harness.preprocessing.components import Component

MAX_CHARACTERS = 2000  # about twice as many as a page of small handwriting has
MAX_COMPONENTS = 10 * MAX_CHARACTERS
# Areas in pixels.
MAX_SPECKLE_AREA = 2
MAX_FAINT_SPECKLE_AREA = 10

# Fractions of the stroke intensity.
FOREGROUND_THRESHOLD = 0.25  # separates a stroke from the background
FAINT_THRESHOLD = 0.45  # a component is faint if at most MAX_FAINT_DARK_FRACTION exceeds this
MAX_FAINT_DARK_FRACTION = 0.15

MAX_EDGE_STRIP_DEPTH_RATIO = 0.15  # an off-page strip's depth over its length
EDGE_MARGIN_FRACTION = 0.025  # of the image's shorter side; a shallower component is a strip too


def find_components(foreground: np.ndarray) -> List[Component]:
    if not foreground.any():
        return []
    intensity = measure_stroke_intensity(foreground)
    mask = foreground > FOREGROUND_THRESHOLD * intensity
    component_ids, count = label_components(mask)
    areas = np.bincount(component_ids[mask] - 1, minlength=count)
    is_faint = (
        np.bincount(component_ids[mask] - 1, foreground[mask] > FAINT_THRESHOLD * intensity, count)
        <= MAX_FAINT_DARK_FRACTION * areas
    )
    kept = np.flatnonzero(
        (areas > np.where(is_faint, MAX_FAINT_SPECKLE_AREA, MAX_SPECKLE_AREA))
        | (max(foreground.shape) <= MAX_TINY_IMAGE_SIZE)
    )
    check_component_count(len(kept), MAX_COMPONENTS)
    boxes = ndimage.find_objects(component_ids)
    components = []
    for index in kept:
        rows, columns = box = boxes[index]
        own = foreground[box] * (component_ids[box] == index + 1)
        components.append(Component(own, columns.start, rows.start, bool(is_faint[index])))
    return components


def remove_edge_strips(components: List[Component], shape: Tuple[int, ...]) -> List[Component]:
    """Removes the off-page strips along the edges of an image of `shape`, unless all are such."""
    if max(shape) <= MAX_TINY_IMAGE_SIZE:
        return components
    kept = [component for component in components if not _is_edge_strip(component, shape)]
    return kept or components


def measure_stroke_intensity(foreground: np.ndarray) -> float:
    """The intensity at the center of a stroke. Each horizontal run counts once."""
    pixels, run = find_horizontal_runs(foreground >= FOREGROUND_THRESHOLD * foreground.max())
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    return get_quantile(np.maximum.reduceat(foreground[pixels], starts), STROKE_CORE_QUANTILE)


def check_component_count(count: int, limit: int = MAX_CHARACTERS) -> None:
    if count > limit:
        raise UserError(f"the image has over {MAX_CHARACTERS:,} characters; crop it into parts")


def _is_edge_strip(component: Component, shape: Tuple[int, ...]) -> bool:
    if not component.is_at_edge(shape):
        return False
    points = np.argwhere(component.foreground) + (component.top, component.left)
    depth = np.minimum(points, shape - points - 1).min(axis=1).max()
    return bool(
        depth < max(MAX_EDGE_STRIP_DEPTH_RATIO * component.size, EDGE_MARGIN_FRACTION * min(shape))
    )
