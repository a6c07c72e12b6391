"""What a user should know about a data set before training on it."""

from typing import Iterator

import numpy as np

from harness.data.dataset import Dataset
from harness.errors import format_list
from harness.imaging.intensity import are_blank

PREPROCESSING_DESCRIPTIONS = {
    "strokes": "(--pictures strokes): light on black, scaled and centered",
    "plain": "(--pictures plain): only converted to grayscale and resized",
}
LEAKAGE_WARNING_FRACTION = 0.001  # of the test images that are also training images


def describe_dataset(data: Dataset) -> Iterator[str]:
    """The lines of the start-up summary that describe `data`."""
    train = data.train
    test = data.test
    names = data.class_names
    origin = "held out, a tenth of each class," if data.held_out else "more"
    yield f"{len(train):,} images to train on and {len(test):,} {origin} to test on"
    sizes = np.bincount(train.labels)
    smallest = f"the smallest, {names[sizes.argmin()]}, has {sizes.min():,} to train on"
    yield (
        f"{len(names)} classes: {format_list(names)}; {smallest}"
        if names[1:]
        else f"1 class: {names[0]}"
    )
    yield f"Preprocessing {PREPROCESSING_DESCRIPTIONS[data.preprocessing.kind]}"
    if data.preprocessing.multi_component:
        yield (
            "A class has separate strokes, so the run will read an image as one character. "
            "If an image file holds several examples, give --split-characters"
        )

    blank = int(are_blank(train.images).sum() + are_blank(test.images).sum())
    if blank:
        yield f"{blank:,} of the {len(train) + len(test):,} images are blank"
    seen = {hash(image.tobytes()) for image in train.images}
    repeated = sum(hash(image.tobytes()) in seen for image in test.images)
    if repeated > LEAKAGE_WARNING_FRACTION * len(test):
        yield (
            f"{repeated:,} of the {len(test):,} test images are also training images, "
            "which inflates the accuracy"
        )
