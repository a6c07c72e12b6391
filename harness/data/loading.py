"""Reads the data at a path and preprocesses it. The readers themselves return raw arrays."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import List, Tuple, Union

import numpy as np
from PIL import Image
from tqdm import tqdm

from harness.data.class_directories import decode_directory_name
from harness.data.discovery import discover_data
from harness.data.examples import Examples, encode_labels
from harness.data.image_directories import UNLABELED, FilesByClass
from harness.errors import UserError, format_list, prefix_errors
from harness.imaging.decoding import decode_image, read_bytes, read_grayscale, warn_if_color
from harness.logs import is_quiet, logger
from harness.preprocessing.characters import extract_examples
from harness.preprocessing.config import PreprocessingConfig, PreprocessingOptions
from harness.preprocessing.config_inference import (
    SAMPLES_PER_CLASS,
    infer_preprocessing,
    sample_items,
)
from harness.preprocessing.normalization import preprocess_arrays

# A trained run's config, or a new run's flags, or None to infer everything.
Preprocessing = Union[PreprocessingConfig, PreprocessingOptions, None]
# A split is rejected if its undecodable files exceed both of these.
MAX_SKIPPED_FILES = 5
MAX_SKIPPED_FRACTION = 0.1


def load_splits(path: Path, config: Preprocessing) -> Tuple[List[Examples], PreprocessingConfig]:
    """The training split at `path` and any test split, and the preprocessing that they got."""
    config = config or PreprocessingOptions()
    split_characters = isinstance(config, PreprocessingOptions) and config.split_characters
    splits = discover_data(path)
    if isinstance(splits, dict):
        if not isinstance(config, PreprocessingConfig):
            groups = next(iter(splits.values())).values()
            sample = _read_sample(sample_items(sum(groups, [])))
            by_class = (_read_sample(sample_items(group, SAMPLES_PER_CLASS)) for group in groups)
            config = infer_preprocessing(
                sample, config.pictures, () if split_characters else by_class
            )
            config = replace(config, split_characters=split_characters)
        if split_characters and config.kind == "plain":
            raise UserError(
                f"--split-characters needs handwriting, and {path} is read as plain images; "
                "remove the flag, or give --pictures strokes"
            )
        return [_load_images(*split, config) for split in splits.items()], config

    if split_characters:
        raise UserError(
            f"--split-characters needs a directory of image files, and {splits[0].source} holds "
            "arrays; remove the flag, or give such a directory as --data"
        )
    if not isinstance(config, PreprocessingConfig):
        images = splits[0].images
        arrays = (images[indices[:SAMPLES_PER_CLASS]] for indices in splits[0].shuffle_classes())
        config = infer_preprocessing(
            sample_items(images), config.pictures, arrays, from_files=False
        )
    return [_preprocess_split(split, config) for split in splits], config


def _preprocess_split(split: Examples, config: PreprocessingConfig) -> Examples:
    images = preprocess_arrays(split.images, config)
    return split if images is split.images else replace(split, images=images, raw=split.images)


def _read_sample(files: List[Path]) -> List[np.ndarray]:
    """The `files` that can be decoded. If none can, raises the first one's error."""
    images = []
    for file in files:
        with suppress(UserError):  # `_load_images` reports it
            images.append(read_grayscale(file))
    return images or [read_grayscale(files[0])]


def _load_images(directory: Path, classes: FilesByClass, config: PreprocessingConfig) -> Examples:
    """Decodes and preprocesses one split, and logs whatever it skips or drops."""
    files = [(file, name) for name, group in classes.items() for file in group]
    images = []
    hashes = []
    labels = []
    errors = []
    decoded = []
    sheets = []
    for file, name in tqdm(files, "reading", leave=False, disable=is_quiet() or None):
        try:
            content = read_bytes(file)
            gray, reduction = decode_image(content, file)
        except UserError as error:
            errors.append(str(error))
            continue
        decoded.append(file)
        with prefix_errors(file):
            examples, dropped, is_sheet = extract_examples(gray, config)
        if config.split_characters is True or len(examples) > 1:
            log = logger.info if examples else logger.warning
            log(f"{file}: split into {len(examples):,} example(s)")
        elif is_sheet:
            sheets.append(file)
        if dropped:
            positions = ["({:.0f}, {:.0f})".format(*reduction * corner) for corner in dropped]
            logger.warning(f"{file}: dropping the components at (x, y) = {format_list(positions)}")
        images += examples
        hashes += [hashlib.blake2s(content, digest_size=16).digest()] * len(examples)
        labels += [name] * len(examples)

    if len(errors) > max(MAX_SKIPPED_FILES, MAX_SKIPPED_FRACTION * len(files)):
        raise UserError(
            f"{len(errors):,} of the {len(files):,} images in {directory} cannot be decoded, "
            f"too many to skip. The first: {errors[0]}"
        )
    for message in errors:
        logger.warning(f"Skipping a file: {message}")
    for name in classes.keys() - labels:
        raise UserError(f"{directory / name} gives no examples; fix its images, or remove it")
    warn_if_color(directory, map(Image.open, sample_items(decoded)))
    if sheets:
        logger.warning(
            f"Each file is one example, but some look like sheets: {format_list(sheets, 3)}. "
            "To make each of their characters an example, train with --split-characters"
        )
    raw = np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, 16)
    names = np.array([decode_directory_name(name) for name in labels if name != UNLABELED])
    return Examples(directory, np.array(images), *encode_labels(directory, names, {}), raw)
