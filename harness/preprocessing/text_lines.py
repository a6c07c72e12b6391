"""Groups components into text lines, each with its own height.

Tall components define a line. A short one near them joins it, and may later be decoded as a
fragment of a character, as punctuation or as a speckle.
"""

from dataclasses import dataclass
from statistics import median
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np
from scipy.spatial import cKDTree

from harness.preprocessing.components import Component
from harness.preprocessing.segmentation import check_component_count

MIN_CHARACTER_PIXELS = 7  # a shorter component is not legible
MAX_LINE_SLOPE = 0.5  # rise over run

# Fractions of a tall component's height.
SHORT_HEIGHT_RATIO = 0.62  # a neighbor below this is short
MAX_HORIZONTAL_DISTANCE = 1.2  # to its short neighbors
MAX_VERTICAL_DISTANCE = 0.25  # from its top or bottom to their centers
MAX_LINE_OFFSET = 0.65  # from its center to the center of its line
MIN_SPACE_WIDTH = 0.6  # a narrower gap is never a space
WIDE_SPACE_WIDTH = 1.0  # a wider gap is a space, even if it is the line's median gap


class LineContext(NamedTuple):
    """The geometry of the text around a component, in pixels."""

    top: float
    height: float
    has_left: bool  # whether there is a tall component on that side
    has_right: bool


@dataclass(frozen=True, eq=False)
class TextLine:
    tall: List[Component]
    components: List[Component]  # tall and short, from left to right

    @property
    def height(self) -> float:
        return median(component.height for component in self.tall)

    def iterate_contexts(self) -> Iterator[LineContext]:
        """The context of each component, from the two nearest tall ones on each side."""
        tall = set(self.tall)
        tall_in_order = [component for component in self.components if component in tall]
        tall_count = 0
        for component in self.components:
            left = tall_in_order[max(0, tall_count - 2) : tall_count]
            tall_count += component in tall
            right = tall_in_order[tall_count : tall_count + 2]
            height = median(other.height for other in left + right or [component])
            baselines = [other.top + other.height for other in left[-1:] + right[:1] or [component]]
            yield LineContext(
                sum(baselines) / len(baselines) - height, height, bool(left), bool(right)
            )


def find_lines(components: Sequence[Component]) -> Tuple[List[TextLine], List[Component]]:
    """The text lines from top to bottom, and the components that are in none."""
    short_by_tall = _assign_short_components(components)
    check_component_count(len(short_by_tall))
    lines = [
        TextLine(
            row,
            sorted(
                row + [short for tall in row for short in short_by_tall[tall]],
                key=lambda component: component.center_x,
            ),
        )
        for row in _group_into_rows(list(short_by_tall))
    ]
    assigned = {component for line in lines for component in line.components}
    return lines, [component for component in components if component not in assigned]


def find_spaces(components: Sequence[Component], height: float) -> List[bool]:
    """For each component of a line, whether a space (twice the median gap) precedes it."""
    gaps = np.array([b.left - a.box[2] for a, b in zip(components, components[1:])]) / height
    median_gap = np.sort(gaps)[(len(gaps) - 1) // 2] if len(gaps) else 0
    threshold = (
        MIN_SPACE_WIDTH
        if median_gap > WIDE_SPACE_WIDTH
        else np.clip(2 * median_gap, MIN_SPACE_WIDTH, WIDE_SPACE_WIDTH + median_gap / 2)
    )
    return [False, *(gaps > threshold).tolist()]


def _assign_short_components(components: Sequence[Component]) -> Dict[Component, List[Component]]:
    """Maps each tall component to the short ones whose nearest tall component it is."""
    lefts, tops, rights, bottoms = (
        np.array([component.box for component in components]).reshape(-1, 4).T
    )
    heights = bottoms - tops
    centers = (tops + bottoms) / 2
    is_faint = np.array([component.is_faint for component in components], bool)
    owner_indices = np.full(len(components), -1)
    distances = np.full(len(components), np.inf)
    tall: Dict[Component, List[Component]] = {}
    for i in np.argsort(-heights, kind="stable").tolist():
        if owner_indices[i] >= 0 or is_faint[i] or heights[i] < MIN_CHARACTER_PIXELS:
            continue
        dx = np.maximum(lefts - rights[i], lefts[i] - rights).clip(0) / heights[i]
        dy = (np.abs(centers - centers[i]) / heights[i] - 0.5).clip(0)
        short = (
            (dx < MAX_HORIZONTAL_DISTANCE)
            & (dy < MAX_VERTICAL_DISTANCE)
            & (is_faint | (heights < SHORT_HEIGHT_RATIO * heights[i]))
        )
        distance = dx + dy * MAX_HORIZONTAL_DISTANCE / MAX_VERTICAL_DISTANCE
        is_nearer = short & (distance < distances)
        owner_indices[is_nearer] = i
        distances[is_nearer] = distance[is_nearer]
        tall[components[i]] = []
    for i in np.flatnonzero(owner_indices >= 0).tolist():
        tall[components[owner_indices[i]]].append(components[i])
    return tall


def _group_into_rows(components: Sequence[Component]) -> List[List[Component]]:
    """Tracks each row from left to right, so it may slant and bend."""
    if len(components) < 2:
        return [[component] for component in components]
    boxes = np.array([component.box for component in components])
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    heights = boxes[:, 3] - boxes[:, 1]
    x, y = centers.T
    y = y - _estimate_slope(centers, heights) * x
    lines: List[List[int]] = []
    levels, sizes = np.zeros((2, len(components)))  # each line's running means
    for index in x.argsort():
        offsets = (2 * np.abs(levels - y[index]) / (sizes + heights[index]))[: len(lines)]
        line = int(offsets.argmin()) if lines else 0
        if lines and offsets[line] < MAX_LINE_OFFSET:
            lines[line].append(index)
            levels[line] += (y[index] - levels[line]) / 2
            sizes[line] += (heights[index] - sizes[line]) / 2
        else:
            levels[len(lines)] = y[index]
            sizes[len(lines)] = heights[index]
            lines.append([index])
    return [
        [components[index] for index in line] for line in sorted(lines, key=lambda i: y[i].mean())
    ]


def _estimate_slope(centers: np.ndarray, heights: np.ndarray) -> float:
    """The median slope from a character to the nearest one beside it."""
    _, nearest = cKDTree(centers * (1, 2)).query(centers * (1, 2), min(len(centers), 3))
    dx, dy = (centers[nearest[:, 1:]] - centers[:, None]).transpose(2, 0, 1)
    neighbors = np.abs(dy) < np.minimum(
        MAX_LINE_SLOPE * np.abs(dx), MAX_LINE_OFFSET * heights[:, None]
    )
    return float(np.median(dy[neighbors] / dx[neighbors])) if neighbors.any() else 0
