"""Clean numbers drawn with a round pen, as on the classifier's page."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

ANGLES = np.radians(np.arange(0, 361, 12))
# Polylines, in fractions of a digit's height.
DIGIT_STROKES = {
    "0": [list(zip(0.28 + 0.28 * np.cos(ANGLES), 0.5 + 0.5 * np.sin(ANGLES)))],
    "1": [[(0.01, 0), (0, 1)]],
    "2": [[(0.02, 0.2), (0.15, 0.02), (0.35, 0), (0.52, 0.17), (0.47, 0.45), (0, 1), (0.6, 1)]],
    "4": [[(0.08, 0), (0, 0.58), (0.6, 0.58)], [(0.45, 0), (0.45, 1)]],
    "7": [[(0, 0), (0.58, 0), (0.22, 1)]],
}


def draw_number(text, height, stroke_width):
    """A uint8 image of `text`, black on white and without margins. Sizes are in pixels."""
    image = Image.new("L", (height * (len(text) + 1), 2 * height))
    draw = ImageDraw.Draw(image)
    radius = (stroke_width - 1) / 2
    left = stroke_width
    for digit in text:
        for stroke in DIGIT_STROKES[digit]:
            points = np.rint(height * np.array(stroke) + (left, stroke_width))
            draw.line(points.ravel().tolist(), 255, stroke_width)
            for point in points:
                draw.ellipse([*(point - radius), *(point + radius)], 255)
        left = image.getbbox()[2] + 0.3 * height
    return np.asarray(ImageOps.invert(image.crop(image.getbbox())))


def add_margins(gray, margins):
    """`margins` is ((top, bottom), (left, right)) in pixels, or one number for all four."""
    return np.pad(gray, margins, constant_values=255)
