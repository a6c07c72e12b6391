"""Splits an image into characters without a classifier."""

from typing import List, Tuple

import numpy as np

from harness.preprocessing.components import Component, merge_components
from harness.preprocessing.config import PreprocessingConfig
from harness.preprocessing.grouping import group_into_characters, merge_main_components
from harness.preprocessing.normalization import (
    is_unsegmented,
    normalize_character,
    normalize_components,
    preprocess_image,
    segment_image,
)

MIN_SHEET_CHARACTERS = 5
MAX_SHEET_CHARACTER_FRACTION = 0.45  # of the size of all the text


def extract_examples(
    gray: np.ndarray, config: PreprocessingConfig
) -> Tuple[List[np.ndarray], List[np.ndarray], bool]:
    """The examples in an image file: one, or one per character if `config` says to split it.

    Returns their uint8 28×28 images, the (left, top) in `gray` of each component that splitting
    dropped, and whether the file looks like a sheet of many characters.
    """
    if is_unsegmented(gray, config):
        return [preprocess_image(gray, config)], [], False
    components, _, offset = segment_image(gray, config)
    is_legacy = config.split_characters == "auto"
    characters, dropped = group_into_characters(components, is_legacy)
    is_sheet = _is_sheet(characters)
    if not (is_sheet if is_legacy else config.split_characters):
        return [normalize_components(components, config)], [], is_sheet
    images = [normalize_character(character, config) for character in characters]
    return images, [np.add(component.box[:2], offset) for component in dropped], is_sheet


def extract_characters(
    gray: np.ndarray, config: PreprocessingConfig, allow_single_character: bool
) -> List[np.ndarray]:
    """A uint8 28×28 image of each character. `allow_single_character` merges a tall group."""
    if is_unsegmented(gray, config) or config.multi_component:
        return [preprocess_image(gray, config)]
    components, _, _ = segment_image(gray, config)
    characters, _ = group_into_characters(components)
    if allow_single_character and components:
        merged = merge_main_components(components)
        characters = [merged] if merged.width < merged.height else characters
    return [normalize_character(character, config) for character in characters]


def _is_sheet(characters: List[Component]) -> bool:
    """The strokes of one character, such as 川, are nearly as large as all of it."""
    if len(characters) < MIN_SHEET_CHARACTERS:
        return False
    max_size = max(character.size for character in characters)
    return max_size < MAX_SHEET_CHARACTER_FRACTION * merge_components(characters).size
