"""Loads the data that a run was trained on, and identifies it at a new path."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Dict, Iterator, List, Optional

import numpy as np

from harness import compat, run_files
from harness.data.dataset import Dataset, create_dataset, load_dataset
from harness.data.examples import Examples
from harness.errors import UserError
from harness.filesystem import PathLike, get_natural_sort_key
from harness.logs import logger
from harness.runs.directory import Run


def load_run_dataset(
    run: Run, new_path: Optional[PathLike] = None, with_retained: bool = True
) -> Dataset:
    """The run's data, at `new_path` if it has moved. Raises UserError if it is not that data."""
    path = new_path or run.config.data.path
    remedy = "restore it, or pass its new path as --data"
    mismatch = f"{path or 'MNIST'} has changed since {run.path} was trained on it"
    if new_path:
        remedy = "pass the --data that it was trained on, or another run"
        mismatch = f"{run.path} was not trained on {path}"
    elif path and not Path(path).exists():
        raise UserError(f"{run.path} was trained on {path}, which no longer exists; {remedy}")
    try:
        dataset = load_dataset(path, run.config.preprocessing, allow_single_class=True)
    except UserError as error:
        raise UserError(f"{mismatch} ({error}); {remedy}") from error
    matched = match_run_dataset(run, dataset, with_retained)
    if matched is None:
        raise UserError(f"{mismatch}; {remedy}")
    return matched


def match_single_split(run: Run, split: Examples) -> Optional[Dataset]:
    """The run's data, if `split` is all of it before its test images were held out."""
    if len(split) <= len(split.class_names):  # too few to hold any out
        return None
    return match_run_dataset(run, create_dataset([split], run.config.preprocessing))


def compute_split_fingerprint(*splits: Examples) -> str:
    """A short hash of the images that a score depends on, with their class names."""
    digest = hashlib.sha256()
    for split in splits:
        split.update_digest(digest)
        digest.update(json.dumps([split.class_names[i] for i in split.labels]).encode())
    return digest.hexdigest()[:8]


def match_run_dataset(run: Run, dataset: Dataset, with_retained: bool = True) -> Optional[Dataset]:
    """`dataset` with the run's splits and classes, or None if it is not the run's data."""
    config = run.config
    retained_path = run.path / run_files.RETAINED
    retained = dict(np.load(retained_path)) if retained_path.exists() else {}
    class_names = [name for name in config.class_names if name not in retained.get("y_train", [])]
    if len(dataset.class_names) != len(class_names):
        return None
    for candidate in _iterate_candidates(dataset, class_names):
        if candidate.compute_fingerprint() == config.data.fingerprint:
            return add_examples(candidate, retained if with_retained else {})
    raw = dataset.train.raw
    is_unverifiable = not config.data.is_reproducible and (
        raw is not None or dataset.test.raw is not None
    )
    # An earlier release may have found another number of characters in a difficult sheet.
    preprocessing = config.preprocessing
    if preprocessing.legacy_loading and preprocessing.split_characters and raw is not None:
        is_unverifiable |= len(np.unique(raw, axis=0)) < len(raw)
    if not is_unverifiable or dataset.class_names != class_names:
        return None
    logger.warning(
        f"{run.path} has a legacy format, and only the class names of its data could be verified, "
        "so its test images may differ from the original ones"
    )
    return dataset


def add_examples(dataset: Dataset, arrays: Dict[str, np.ndarray]) -> Dataset:
    """Appends `x_train` and `x_test` in `arrays`, if any. Their labels are class names."""
    if not arrays:
        return dataset
    class_names = sorted(
        {*dataset.class_names, *arrays["y_train"].tolist()}, key=get_natural_sort_key
    )

    def extend_split(split: Examples, key: str) -> Examples:
        images = np.concatenate([split.images, arrays[f"x_{key}"]])
        labels = [
            *split.remap_labels(class_names).labels,
            *map(class_names.index, arrays[f"y_{key}"]),
        ]
        return Examples(split.source, images, np.array(labels, np.int32), class_names)

    train = extend_split(dataset.train, "train")
    test = extend_split(dataset.test, "test")
    val = dataset.val and dataset.val.remap_labels(class_names)
    return replace(dataset, train=train, test=test, val=val)


def _iterate_candidates(dataset: Dataset, class_names: List[str]) -> Iterator[Dataset]:
    """Yields `dataset` as the run may have loaded it.

    That is with `class_names`, in the legacy EMNIST orientation, or without a later test split.
    """
    train = replace(dataset.train, class_names=class_names)
    test = replace(dataset.test, class_names=class_names)
    val = dataset.val and replace(dataset.val, class_names=class_names)
    dataset = replace(dataset, train=train, test=test, val=val)
    yield dataset
    yield compat.transpose_emnist(dataset)
    if not dataset.held_out and len(train) > len(class_names):
        yield create_dataset([train], dataset.preprocessing)
