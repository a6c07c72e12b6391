"""Groups connected components into characters, by geometry alone."""

from typing import List, Sequence, Tuple

import numpy as np

from harness.preprocessing.components import Component, measure_gap, merge_components
from harness.preprocessing.text_lines import find_lines

# Of the largest component's mass. A major one is always kept, and a minor one if it is near.
MAJOR_MASS_RATIO = 0.3
MIN_MASS_RATIO = 0.02
MAX_STROKE_GAP = 0.35  # between the strokes of one character, over its size
MIN_HEIGHT_RATIO = 0.45  # of a neighbor's height, for a separate character
MIN_STACKED_HEIGHT_RATIO = 0.8  # the same, for one above or below its neighbor
MIN_LINE_HEIGHT_RATIO = 0.3  # of the other characters' height; a lower line is speckles


def select_main_components(components: Sequence[Component]) -> List[Component]:
    """For an image of one character: its major components, and the minor ones near them."""
    boxes = np.array([component.box for component in components])
    mass = np.array(
        [component.foreground.sum() * (not component.is_faint) for component in components]
    )
    is_selected = mass >= MAJOR_MASS_RATIO * mass.max()
    count = 0
    while is_selected.sum() > count:
        start = boxes[is_selected, :2].min(axis=0)
        stop = boxes[is_selected, 2:].max(axis=0)
        count = is_selected.sum()
        distance = np.maximum(boxes[:, :2] - stop, start - boxes[:, 2:]).max(axis=1)
        is_selected |= (distance < MAX_STROKE_GAP * max(stop - start)) & (
            mass >= MIN_MASS_RATIO * mass.max()
        )
    return [component for component, is_main in zip(components, is_selected) if is_main]


def merge_main_components(components: Sequence[Component]) -> Component:
    return merge_components(select_main_components(components))


def group_into_characters(
    components: Sequence[Component], is_legacy: bool = False
) -> Tuple[List[Component], List[Component]]:
    """Groups components by geometry alone: each tall one, with the short ones nearest to it.

    Returns the characters in reading order, and the components that are in none of them.
    Heights are compared with the median, so a large heading does not affect the other characters.
    `is_legacy` compares them with the largest instead.
    """
    lines, _ = find_lines(components)
    median_height = np.median([tall.height for line in lines for tall in line.tall] or [0])
    max_height = max([line.height for line in lines] or [0])
    min_line_height = MIN_LINE_HEIGHT_RATIO * (max_height if is_legacy else median_height)
    characters: List[Component] = []
    unused = set(components)
    for line in lines:
        if line.height <= min_line_height:
            continue
        groups = {tall: [tall] for tall in line.tall}
        for short in line.components:
            if short in groups or short.is_faint:
                continue
            neighbors = sorted(line.tall, key=lambda tall: abs(tall.center_x - short.center_x))[:2]
            tall = min(neighbors, key=lambda tall: measure_gap(tall, short))
            is_beside = short.left > tall.box[2] or tall.left > short.box[2]
            is_stacked = short.top > tall.box[3] or tall.top > short.box[3]
            ratio = short.height / (tall.height if is_legacy else min(tall.height, median_height))
            if (is_beside and ratio > MIN_HEIGHT_RATIO) or (
                is_stacked and ratio > MIN_STACKED_HEIGHT_RATIO
            ):
                groups[short] = [short]
            elif measure_gap(tall, short) < MAX_STROKE_GAP * tall.height:
                groups[tall].append(short)
        members = list(map(select_main_components, groups.values()))
        unused.difference_update(*members)
        characters += sorted(map(merge_components, members), key=lambda merged: merged.center_x)
    return characters, [component for component in components if component in unused]
