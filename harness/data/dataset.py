"""A data set: a labeled training split, a test split and an optional validation split."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Counter, List, Optional, Tuple

import numpy as np

from harness.data.examples import CHUNK_SIZE, Examples, ImageFormat
from harness.data.loading import Preprocessing, load_splits
from harness.errors import UserError, format_list
from harness.filesystem import PathLike
from harness.logs import logger
from harness.preprocessing.config import (
    MNIST_PREPROCESSING,
    PreprocessingConfig,
    PreprocessingOptions,
)

MNIST_PATH = Path(__file__).parent.parent / "mnist" / "train-images-idx3-ubyte.gz"
UNLABELED_CLASS_NAME = "all"  # for images that have no labels
LABELING_HELP = (
    "labels in a CSV of their own are not read, so put them in a `label` column or a `labels` "
    "array beside the pixels, or put each class's images in a subdirectory"
)


@dataclass(frozen=True)
class Dataset:
    train: Examples
    test: Examples
    held_out: bool  # whether `test` was taken out of the training examples
    preprocessing: PreprocessingConfig
    val: Optional[Examples] = None  # the validation split
    formats: Counter[ImageFormat] = field(default_factory=Counter)  # of the source's images

    @property
    def class_names(self) -> List[str]:
        return self.train.class_names

    def compute_fingerprint(self) -> str:
        """A hash of the training and test files' content, or of their arrays in grayscale.

        Preprocessing affects it only through the example count.
        """
        digest = hashlib.sha256(json.dumps(self.class_names).encode())
        for split in (self.train, self.test):
            split.update_digest(digest)
            digest.update(split.labels.astype("<i4").data)
        return digest.hexdigest()


def load_dataset(
    path: Optional[PathLike] = None,
    preprocessing: Preprocessing = None,
    allow_single_class: bool = False,
) -> Dataset:
    """The data at `path`, by default MNIST.

    `allow_single_class` also permits data without labels, and skips the test and validation
    images of classes that the training split lacks.
    """
    (train, *others), preprocessing = _load_all_splits(path, preprocessing, allow_single_class)
    if allow_single_class:
        others = [_skip_unknown_classes(split, train.class_names) for split in others]
    elif len(train.class_names) < 2:
        raise UserError(
            f"{train.source} has a single class, {train.class_names[0]!r}; {LABELING_HELP}"
        )
    return create_dataset([train, *filter(len, others)], preprocessing, in_place=True)


def create_dataset(
    splits: List[Examples], preprocessing: PreprocessingConfig, in_place: bool = False
) -> Dataset:
    """From the training, test and validation `splits`, of which the last two are optional.

    Without a test split, a tenth of each class is held out as one. `in_place` then saves a copy
    by overwriting the arrays of the training split.
    """
    formats = sum((split.formats for split in splits), Counter[ImageFormat]())
    train, *others = (split.remap_labels(splits[0].class_names) for split in splits)
    if not others:
        return Dataset(*_split_holdout(train, in_place), True, preprocessing, None, formats)
    val = others[1] if len(others) == 2 else None
    return Dataset(train, others[0], False, preprocessing, val, formats)


def load_labeled_splits(
    path: Optional[PathLike],
    preprocessing: Preprocessing,
    allow_single_class: bool = False,
) -> Tuple[List[Examples], PreprocessingConfig]:
    """The training split at `path` and any test split, and their preprocessing."""
    splits, preprocessing = _load_all_splits(path, preprocessing, allow_single_class)
    return splits[:2], preprocessing


def _load_all_splits(
    path: Optional[PathLike], preprocessing: Preprocessing, allow_single_class: bool
) -> Tuple[List[Examples], PreprocessingConfig]:
    """Like `load_splits`, but every image has a label."""
    if path is None:
        path = MNIST_PATH
        if preprocessing in (None, PreprocessingOptions()):
            preprocessing = MNIST_PREPROCESSING
    splits, preprocessing = load_splits(Path(path), preprocessing)
    if splits[0].class_names:
        return splits, preprocessing
    if not allow_single_class:
        raise UserError(f"{splits[0].source} has no labels, so no classes; {LABELING_HELP}")
    return [
        replace(split, labels=np.zeros(len(split), np.int32), class_names=[UNLABELED_CLASS_NAME])
        for split in splits
    ], preprocessing


def _skip_unknown_classes(split: Examples, class_names: List[str]) -> Examples:
    unknown_names = [name for name in split.class_names if name not in class_names]
    known = split.select_classes(class_names)
    if unknown_names:
        logger.warning(
            f"{split.source}: skipping {len(split) - len(known):,} images of "
            f"{format_list(unknown_names)}, which the training data lacks"
        )
    return known


def _split_holdout(examples: Examples, in_place: bool) -> Tuple[Examples, Examples]:
    # The split is fixed, so that no run on this data trains on another's test images.
    is_held_out = examples.mask_classes(lambda size: min(max(1, round(size / 10)), size - 1))
    if not is_held_out.any():
        raise UserError(f"{examples.source} has one example of each class; add more")
    test = examples.select(is_held_out)
    if not in_place:
        return examples.select(~is_held_out), test
    indices = np.flatnonzero(~is_held_out)
    images = _select_in_place(examples.images, indices)
    raw = None if examples.raw is None else _select_in_place(examples.raw, indices)
    return replace(examples, images=images, labels=examples.labels[indices], raw=raw), test


def _select_in_place(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`array[indices]` for ascending `indices`, written over the start of `array`."""
    selected = array[: len(indices)]
    for start in range(0, len(indices), CHUNK_SIZE):
        selected[start : start + CHUNK_SIZE] = array[indices[start : start + CHUNK_SIZE]]
    return selected
