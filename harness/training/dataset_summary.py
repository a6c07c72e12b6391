"""The description of a data set that is logged before training on it."""

from typing import Counter, Iterator

import numpy as np

from harness.data.dataset import Dataset
from harness.errors import format_list
from harness.imaging.intensity import are_blank
from harness.logs import logger

BACKGROUND_NAMES = {0: "black", 255: "white", None: "black or white"}
LEAKAGE_WARNING_FRACTION = 0.001  # of the test images that are also training images


def describe_dataset(data: Dataset) -> Iterator[str]:
    """The lines of the start-up summary. Logs a warning if test images are training images."""
    train = data.train
    test = data.test
    names = data.class_names
    validation = "" if data.val is None else f", {len(data.val):,} to validate on"
    origin = "held out, a tenth of each class," if data.held_out else "more"
    yield f"{len(train):,} images to train on{validation} and {len(test):,} {origin} to test on"
    sizes = np.bincount(train.labels)
    smallest = f"the smallest, {names[sizes.argmin()]}, has {sizes.min():,} to train on"
    yield (
        f"{len(names)} classes: {format_list(names)}; {smallest}"
        if names[1:]
        else f"1 class: {names[0]}"
    )
    yield f"Preprocessing (--pictures {data.preprocessing.kind}): {'; '.join(_list_steps(data))}"
    if data.preprocessing.multi_component:
        yield (
            "A class has separate strokes, so the run will read an image as one character. "
            "If an image file holds several examples, pass --split-characters"
        )

    splits = [split for split in (train, data.val, test) if split is not None]
    blank_count = sum(_count_blank_images(split.images) for split in splits)
    if blank_count:
        yield f"{blank_count:,} of the {sum(map(len, splits)):,} images are blank"
    train_hashes = {hash(image.tobytes()) for image in train.images}
    for name, split in zip(["test", "validation"], filter(None, [test, data.val])):
        repeated_count = sum(hash(image.tobytes()) in train_hashes for image in split.images)
        if repeated_count > LEAKAGE_WARNING_FRACTION * len(split):
            logger.warning(
                f"{repeated_count:,} of the {len(split):,} {name} images are also training images, "
                "which inflates the accuracy"
            )


def _list_steps(data: Dataset) -> Iterator[str]:
    """The result of preprocessing, and then each step that changes any image."""
    config = data.preprocessing
    size = config.image_size
    is_plain = config.kind == "plain"
    color_name = "grayscale" if config.channels == 1 else "RGB"
    background = BACKGROUND_NAMES[config.background_level]
    yield f"{size}×{size} {color_name}" if is_plain else "light on black, scaled and centered"
    counts: Counter[str] = Counter()
    for (width, height, mode), count in data.formats.items():
        if is_plain and width != height:
            counts["center-cropped" if config.center_crop else "stretched"] += count
        if is_plain and min(width, height) != size:
            counts["resized"] += count
        if mode == "RGBA":
            counts[f"with transparency put on {background}"] += count
        if mode not in (("L",) if config.channels == 1 else ("RGB", "RGBA")):
            counts[f"converted to 8-bit {color_name}"] += count
    for step, count in counts.items():
        yield f"{count:,} {step}"
    if config.white_level != 255:
        yield f"values rescaled from 0 to {config.white_level}"
    if config.dark_background:
        yield "any image on white inverted"


def _count_blank_images(images: np.ndarray) -> int:
    """The number of images that have one color."""
    planes = images[:, None] if images.ndim == 3 else np.moveaxis(images, 3, 1)
    candidates = planes[are_blank(planes[:, 0, ::4, ::4])]  # a subsample rules out most images
    return int(are_blank(candidates).all(axis=1).sum())
