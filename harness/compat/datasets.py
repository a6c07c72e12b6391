"""The upgrades that need a run's data."""

from dataclasses import replace
from typing import Any, Dict

import numpy as np

from harness.data.dataset import Dataset


def transpose_emnist(dataset: Dataset) -> Dataset:
    """`dataset` as releases before format 4 read some EMNIST files: with transposed images."""
    train, test = (
        replace(split, images=split.images.swapaxes(1, 2).copy())
        for split in (dataset.train, dataset.test)
    )
    return replace(dataset, train=train, test=test)


def resolve_translation(settings: Dict[str, Any], labels: np.ndarray) -> Dict[str, Any]:
    """Replaces format 4's `small_data_shift`, which applied only if the `labels` were few."""
    settings = dict(settings)
    if "small_data_shift" in settings:
        is_small = len(labels) < 2000 or np.bincount(labels).min() < 200
        settings["max_translation"] = settings.pop("small_data_shift") * int(is_small)
    return settings
