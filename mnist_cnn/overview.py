"""Draws the bounding boxes of predictions on their source images."""

import math
from pathlib import Path
from typing import Sequence

import numpy as np
from PIL import Image, ImageDraw

from harness.imaging.conversion import convert_image
from harness.imaging.decoding import open_image, read_bytes
from harness.imaging.grids import make_grid
from harness.ocr.confidence import CONFIDENCE_THRESHOLD
from mnist_cnn.batch_prediction import Prediction

MAX_IMAGE_COUNT = 12
COLUMN_COUNT = 3
IMAGE_SIZE = 900  # pixels along an image's longer side


def draw_overview(predictions: Sequence[Prediction]) -> np.ndarray:
    """An RGB grid of the source images with the lowest confidences, in input order.

    A box is green for a confident character, orange for a low confidence, and red if rejected.
    """
    ranking = np.argsort([result.confidence for _, result in predictions], kind="stable")
    images = [_draw_boxes(predictions[index]) for index in sorted(ranking[:MAX_IMAGE_COUNT])]
    width, height = np.max([image.size for image in images], axis=0).tolist()
    cells = [np.asarray(image.crop((0, 0, width, height))) for image in images]
    return make_grid(cells, min(len(cells), COLUMN_COUNT))


def _draw_boxes(prediction: Prediction) -> Image.Image:
    source, result = prediction
    with open_image(read_bytes(Path(source)), source) as original:
        image = convert_image(original, "RGB")
    scale = IMAGE_SIZE / max(image.size)
    image = image.resize((math.ceil(scale * image.width), math.ceil(scale * image.height)))
    boxes = [(box, "red") for box in result.unread]
    for character in result:
        color = "orange" if character.confidence < CONFIDENCE_THRESHOLD else "green"
        boxes.append((character.box, color))
    for box, color in boxes:
        ImageDraw.Draw(image).rectangle([edge * scale for edge in box], outline=color, width=2)
    return image
