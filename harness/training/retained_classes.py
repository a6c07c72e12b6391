"""Rehearsal: keeps a fine-tuned run's former classes, by mixing in their examples."""

from dataclasses import replace
from typing import Dict

import numpy as np

from harness.data.dataset import Dataset
from harness.errors import UserError, format_list
from harness.logs import logger
from harness.preprocessing.config import PreprocessingConfig
from harness.runs.datasets import load_run_dataset
from harness.runs.directory import Run

MIN_CLASS_SIZE = 100  # examples per retained class. Fewer would be memorized


def has_subset_of_classes(dataset: Dataset, source_run: Run) -> bool:
    """Whether each class of `dataset` is one of `source_run`, with the same kind of images."""
    is_same_kind = dataset.preprocessing.kind == source_run.config.preprocessing.kind
    return is_same_kind and set(dataset.class_names) <= set(source_run.config.class_names)


def merge_preprocessing(config: PreprocessingConfig, source_run: Run) -> PreprocessingConfig:
    """`config`, changed so that its images look like the examples retained from `source_run`.

    Otherwise a background or a size would distinguish the new classes from the retained ones.
    """
    source_config = source_run.config.preprocessing
    return replace(
        config,
        box_size=source_config.box_size,
        multi_component=config.multi_component or source_config.multi_component,
        dark_background=source_config.dark_background,
        background_level=source_config.background_level,
    )


def select_retained_examples(
    source_run: Run, dataset: Dataset, keep_classes: bool
) -> Dict[str, np.ndarray]:
    """Images and class names from the data of `source_run`, for the classes `dataset` lacks."""
    kind = source_run.config.preprocessing.kind
    if keep_classes and dataset.preprocessing.kind != kind:
        raise UserError(f"--keep-classes needs --pictures {kind}")
    missing = [name for name in source_run.config.class_names if name not in dataset.class_names]
    if not missing:
        return {}
    if not keep_classes:
        logger.warning(f"Dropping the classes {format_list(missing)}; --keep-classes keeps them")
        return {}
    try:
        source_dataset = load_run_dataset(source_run)
    except UserError as error:
        raise UserError(
            f"cannot keep the classes {format_list(missing)}, because the data of "
            f"{source_run.path} is missing or has changed; restore it, "
            "or pass --no-keep-classes"
        ) from error

    logger.info(f"Keeping the classes {format_list(missing)}, with examples from {source_run.path}")
    count = max(MIN_CLASS_SIZE, len(dataset.train) // len(dataset.class_names))
    arrays = {}
    for key, split in [("train", source_dataset.train), ("test", source_dataset.test)]:
        by_name = dict(zip(split.class_names, split.shuffle_classes()))
        examples = split.select(np.concatenate([by_name[name][:count] for name in missing]))
        arrays[f"x_{key}"] = examples.images
        arrays[f"y_{key}"] = np.array(split.class_names)[examples.labels]
    return arrays
