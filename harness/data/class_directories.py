"""Writes images into one directory per class, with names that are valid on every system."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Collection
from urllib.parse import unquote

import numpy as np
from PIL import Image

# Characters that are special in a path, and the device names that Windows reserves.
UNSAFE_PATTERN = re.compile(
    r'[\x00-\x1f/\\:*?"<>|]|%(?=[0-9a-f]{2})|^\.|\.$|^(?=(con|prn|aux|nul|(com|lpt)\d) *(\.|$)).',
    re.IGNORECASE,
)


def write_images(directory: Path, images: np.ndarray, labels: Collection[str]) -> None:
    """Writes a directory that is valid `--data`, even on a case-insensitive file system."""
    spellings = Counter(label.casefold() for label in set(labels))
    subdirectories = {
        label: directory / encode_class_name(label, spellings[label.casefold()] > 1)
        for label in set(labels)
    }
    for subdirectory in subdirectories.values():
        subdirectory.mkdir(parents=True)
    for index, (image, label) in enumerate(zip(images, labels)):
        Image.fromarray(image).save(f"{subdirectories[label]}/{index:06d}.png", compress_level=1)


def encode_class_name(class_name: str, encode_uppercase: bool = False) -> str:
    """`class_name` with each character that is unsafe in a path percent-encoded."""
    encoded = {match.start() for match in UNSAFE_PATTERN.finditer(class_name)}
    return "".join(
        "".join(f"%{byte:02X}" for byte in character.encode())
        if index in encoded or (encode_uppercase and character != character.casefold())
        else character
        for index, character in enumerate(class_name)
    )


def decode_directory_name(directory: str) -> str:
    directory = os.fsencode(directory).decode("utf-8", "backslashreplace")
    name = unquote(directory)
    return (
        name
        if name != directory
        and directory in (encode_class_name(name), encode_class_name(name, True))
        else directory
    )
