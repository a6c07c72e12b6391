"""Encodes images and layer activations for a page, and decodes the images that it sends."""

import base64
import io
import math
from typing import Any, Dict, List

import numpy as np
from PIL import Image

from harness.imaging.decoding import open_image
from harness.imaging.grids import make_grid

MAX_SINGLE_ROW_TILES = 12
DISPLAY_GAMMA = 0.6  # brightens weak activations, which a projector would not show
WHITE_QUANTILE = 0.998  # below 1, so that one outlier does not leave the other activations black


def encode_data_url(pixels: np.ndarray) -> str:
    """Encodes a uint8 image, `[height, width]` or with 2 or 3 channels, as a PNG data URL."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def decode_pixels(content: bytes, mode: str, name: object) -> np.ndarray:
    """The pixels in an image file's `content`, in a Pillow `mode`. `name` is for error messages."""
    with open_image(content, name) as image:
        return np.asarray(image.convert(mode))


def render_layers(layers: Dict[str, np.ndarray], descriptions: Dict[str, str]) -> List[Any]:
    """Returns each layer's name, shape, description and mosaic, for the first image of a batch.

    Args:
        layers: Float activations `[N, ...]`, by layer name.
        descriptions: The captions of the post's layers, by layer name.
    """
    return [
        {
            "name": name,
            "shape": activations.shape[1:],
            "description": descriptions.get(name, "A layer that is not in the post's model."),
            "image": encode_data_url(_render_mosaic(activations[0])),
        }
        for name, activations in layers.items()
    ]


def _render_mosaic(activations: np.ndarray) -> np.ndarray:
    """Returns uint8 `[height, width, 2]`, gray and alpha.

    Feature maps `[height, width, channels]` are tiled with transparent one-pixel gaps. Any other
    shape is drawn with one pixel for each unit.
    """
    black_level = min(0.0, activations.min())
    value_range = np.quantile(activations, WHITE_QUANTILE) - black_level
    normalized = np.clip((activations - black_level) / (value_range or 1), 0, 1)
    gray = np.uint8(255 * normalized**DISPLAY_GAMMA)
    pixels = np.stack([gray, np.full_like(gray, 255)], axis=-1)
    if activations.ndim == 3:
        feature_maps = np.pad(pixels.transpose(2, 0, 1, 3), [(0, 0), (0, 1), (0, 1), (0, 0)])
        return _tile_images(feature_maps)[:-1, :-1]
    return _tile_images(pixels.reshape(-1, 1, 1, 2))


def _tile_images(tiles: np.ndarray) -> np.ndarray:
    """Makes a nearly square grid. Its column count is a power of two, as most layer widths are."""
    if len(tiles) <= MAX_SINGLE_ROW_TILES:
        return make_grid(tiles, len(tiles))
    return make_grid(tiles, 2 ** math.ceil(math.log2(len(tiles)) / 2))
