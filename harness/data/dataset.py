"""A data set: a labeled training split and a test split."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import List, Optional, Tuple

import numpy as np

from harness.data.examples import Examples
from harness.data.loading import Preprocessing, load_splits
from harness.errors import UserError
from harness.filesystem import PathLike
from harness.preprocessing.config import PreprocessingConfig, PreprocessingOptions

MNIST_PATH = Path(__file__).parent.parent / "mnist" / "train-images-idx3-ubyte.gz"
MNIST_PREPROCESSING = PreprocessingConfig("strokes")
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

    @property
    def class_names(self) -> List[str]:
        return self.train.class_names

    def compute_fingerprint(self) -> str:
        """A hash of the files' content. Preprocessing affects it only through the example count."""
        digest = hashlib.sha256(json.dumps(self.class_names).encode())
        for split in (self.train, self.test):
            digest.update(np.ascontiguousarray(split.images if split.raw is None else split.raw))
            digest.update(split.labels.astype("<i4").data)
        return digest.hexdigest()


def load_dataset(
    path: Optional[PathLike] = None,
    preprocessing: Preprocessing = None,
    allow_single_class: bool = False,
) -> Dataset:
    """The data at `path`, by default MNIST.

    `allow_single_class` also permits data without labels.
    """
    splits, preprocessing = load_labeled_splits(path, preprocessing, allow_single_class)
    if len(splits[0].class_names) < 2 and not allow_single_class:
        raise UserError(
            f"{splits[0].source} has a single class, {splits[0].class_names[0]!r}; {LABELING_HELP}"
        )
    return create_dataset(splits, preprocessing)


def create_dataset(splits: List[Examples], preprocessing: PreprocessingConfig) -> Dataset:
    """Without a test split, a tenth of each class is held out as one."""
    if len(splits) == 2:
        return Dataset(
            splits[0], splits[1].remap_labels(splits[0].class_names), False, preprocessing
        )
    return Dataset(*_split_holdout(splits[0]), True, preprocessing)


def load_labeled_splits(
    path: Optional[PathLike],
    preprocessing: Preprocessing,
    allow_single_class: bool = False,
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


def _split_holdout(examples: Examples) -> Tuple[Examples, Examples]:
    is_held_out = np.zeros(len(examples), bool)
    # The split is fixed, so that no run on this data trains on another's test images.
    for members in examples.shuffle_classes():
        is_held_out[members[: min(max(1, round(len(members) / 10)), len(members) - 1)]] = True
    if not is_held_out.any():
        raise UserError(f"{examples.source} has one example of each class; give more")
    return examples.select(~is_held_out), examples.select(is_held_out)
