"""How a data set's images are preprocessed. A run stores this, and applies it to new images."""

from dataclasses import dataclass
from typing import Any, Dict, Union

IMAGE_KINDS = ("strokes", "plain")
MNIST_BOX_SIZE = 20  # pixels

# Each field's key under "pictures" in config.json. A key is part of the run format.
JSON_KEYS = {
    "kind": "kind",
    "box_size": "stroke_box",
    "multi_component": "in_pieces",
    "centering": "centres",
    "dark_background": "dark_ground",
    "split_characters": "split_characters",
}


@dataclass(frozen=True)
class PreprocessingConfig:
    kind: str  # "strokes" for handwriting on a uniform background, or "plain" for other images
    box_size: int = MNIST_BOX_SIZE  # a character is scaled to fit a square of this many pixels
    multi_component: bool = False  # whether a class has several components, like 川, = and i
    # Which off-center 28×28 images on black are centered: "files", "all" or "none".
    centering: str = "files"
    dark_background: bool = False  # whether "plain" images on a light background are inverted
    # Whether each character in an image file is an example. Only upgraded runs have "auto", which
    # splits the files that look like sheets.
    split_characters: Union[bool, str] = False

    def to_json(self) -> Dict[str, Any]:
        return {key: getattr(self, name) for name, key in JSON_KEYS.items()}

    @classmethod
    def from_json(cls, fields: Dict[str, Any]) -> "PreprocessingConfig":
        return cls(**{name: fields[key] for name, key in JSON_KEYS.items()})
