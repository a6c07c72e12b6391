"""Splits the foreground into connected components, and removes those that are not handwriting."""

from typing import Any, List, Optional, Tuple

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
EDGE_CHARACTER_HEIGHT_RANGE = 0.7, 1.5  # of the text's height
MAX_STROKE_RATIO = 1.5  # between the intensities, or the widths, of two strokes of one text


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
    kept_indices = np.flatnonzero(
        (areas > np.where(is_faint, MAX_FAINT_SPECKLE_AREA, MAX_SPECKLE_AREA))
        | (max(foreground.shape) <= MAX_TINY_IMAGE_SIZE)
    )
    check_component_count(len(kept_indices), MAX_COMPONENTS)
    boxes = ndimage.find_objects(component_ids)
    components = []
    for index in kept_indices:
        rows, columns = box = boxes[index]
        intensities = foreground[box] * (component_ids[box] == index + 1)
        components.append(Component(intensities, columns.start, rows.start, bool(is_faint[index])))
    return components


def remove_edge_strips(components: List[Component], shape: Tuple[int, ...]) -> List[Component]:
    """Removes the off-page strips along the edges of an image of `shape`, unless all are such.

    A strip with the height and the stroke of the text is a character, such as a 1.
    """
    if max(shape) <= MAX_TINY_IMAGE_SIZE:
        return components
    strips = {component for component in components if _is_edge_strip(component, shape)}
    text = find_highest_mass_component(
        [component for component in components if component not in strips]
    )
    if not text:
        return components
    min_ratio, max_ratio = EDGE_CHARACTER_HEIGHT_RANGE
    strips -= {
        strip
        for strip in strips
        if min_ratio < strip.height / text.height < max_ratio
        and has_similar_stroke(strip, text)
        # A page's outline bends around the image's corner, which widens its bounding box.
        and min(strip.foreground.shape) <= _compute_max_strip_depth(strip, shape) + 1
    }
    return [component for component in components if component not in strips]


def find_highest_mass_component(components: List[Component]) -> Optional[Component]:
    """The component with the largest total intensity, which represents the text."""
    return max(components, key=lambda component: component.foreground.sum(), default=None)


def has_similar_stroke(stroke: Any, text: Component) -> bool:
    """Whether a Component or a TracedLine has about the intensity and stroke width of `text`."""
    # Adding a pixel allows for the quantized width of a thin stroke.
    ratios = stroke.intensity / text.intensity, (stroke.stroke_width + 1) / (text.stroke_width + 1)
    return all(max(ratio, 1 / ratio) < MAX_STROKE_RATIO for ratio in ratios)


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
    return bool(depth < _compute_max_strip_depth(component, shape))


def _compute_max_strip_depth(component: Component, shape: Tuple[int, ...]) -> float:
    return max(MAX_EDGE_STRIP_DEPTH_RATIO * component.size, EDGE_MARGIN_FRACTION * min(shape))
