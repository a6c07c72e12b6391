"""Connected components: cropped foreground, with its position in the image."""

from dataclasses import dataclass
from typing import Sequence, Tuple

import numpy as np
from scipy.spatial import cKDTree

from harness.imaging.intensity import STROKE_CORE_QUANTILE, get_quantile
from harness.imaging.morphology import (
    find_bounding_slices,
    measure_stroke_width,
)

EDGE_MARGIN_PIXELS = 2  # a component this near the image's edge touches it
GAP_SAMPLING_SIZE = 48  # pixels; a gap is measured from every pixel of a smaller component
Box = Tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Component:
    foreground: np.ndarray  # intensities over its bounding box; 0 is background
    left: int
    top: int
    is_faint: bool = False  # low in contrast, like a smudge or bleed-through

    @property
    def height(self) -> int:
        return self.foreground.shape[0]

    @property
    def width(self) -> int:
        return self.foreground.shape[1]

    @property
    def center_x(self) -> float:
        return self.left + self.width / 2

    @property
    def size(self) -> int:
        return max(self.foreground.shape)

    @property
    def stroke_width(self) -> float:
        """In pixels."""
        return measure_stroke_width(self.foreground > 0)

    @property
    def intensity(self) -> float:
        """At the center of its strokes."""
        return get_quantile(self.foreground.max(axis=1), STROKE_CORE_QUANTILE)

    @property
    def box(self) -> Box:
        return self.left, self.top, self.left + self.width, self.top + self.height

    def is_at_edge(self, shape: Tuple[int, ...]) -> bool:
        left, top, right, bottom = self.box
        return min(left, top, shape[1] - right, shape[0] - bottom) <= EDGE_MARGIN_PIXELS

    def crop_to_mask(self, mask: np.ndarray) -> "Component":
        rows, columns = crop = find_bounding_slices(mask)
        return Component(
            (self.foreground * mask)[crop], self.left + columns.start, self.top + rows.start
        )


def merge_components(components: Sequence[Component]) -> Component:
    if len(components) == 1:
        return components[0]
    lefts, tops, rights, bottoms = zip(*(component.box for component in components))
    left = min(lefts)
    top = min(tops)
    foreground = np.zeros((max(bottoms) - top, max(rights) - left), np.float32)
    for component in components:
        foreground[component.top - top :, component.left - left :][
            : component.height, : component.width
        ] += component.foreground
    return Component(foreground, left, top)


def measure_gap(first: Component, second: Component) -> float:
    """The shortest distance between two components, in pixels."""
    return float(
        cKDTree(_list_foreground_points(first)).query(_list_foreground_points(second))[0].min()
    )


def _list_foreground_points(component: Component) -> np.ndarray:
    """A sample of the foreground's coordinates, which is sparser for a larger component."""
    step = 1 + component.size // GAP_SAMPLING_SIZE
    return np.argwhere(component.foreground)[::step] + (component.top, component.left)
