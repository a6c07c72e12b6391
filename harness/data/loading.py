"""Reads the data at a path and preprocesses it. The readers themselves return raw arrays."""

import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Callable, Dict, List, Tuple, Union

import numpy as np
from PIL import Image
from tqdm import tqdm

from harness.data.class_directories import decode_directory_name
from harness.data.discovery import discover_data
from harness.data.examples import Examples, ImageFormat, check_memory, encode_labels
from harness.data.image_directories import UNLABELED, FilesByClass
from harness.errors import UserError, format_list, prefix_errors
from harness.imaging.conversion import convert_batch_to_grayscale, has_transparency
from harness.imaging.decoding import decode_grayscale, open_image, read_bytes, read_grayscale
from harness.logs import is_quiet, logger
from harness.preprocessing.characters import extract_examples
from harness.preprocessing.config import PreprocessingConfig, PreprocessingOptions
from harness.preprocessing.config_inference import (
    SAMPLE_SIZE,
    SAMPLES_PER_CLASS,
    infer_preprocessing,
    make_sample_image,
    sample_items,
)
from harness.preprocessing.normalization import preprocess_arrays
from harness.preprocessing.plain import preprocess_plain_image

# A trained run's config, or a new run's flags, or None to infer everything.
Preprocessing = Union[PreprocessingConfig, PreprocessingOptions, None]
# A split is rejected if its undecodable files exceed both of these.
MAX_SKIPPED_FILES = 5
MAX_SKIPPED_FRACTION = 0.1
MEMORY_REMEDY = "use fewer images, or train with a smaller --image-size or --channels 1"


def load_splits(path: Path, config: Preprocessing) -> Tuple[List[Examples], PreprocessingConfig]:
    """The training, test and validation splits that `path` has, and their preprocessing."""
    config = config or PreprocessingOptions()
    splits = discover_data(path, isinstance(config, PreprocessingConfig) and config.legacy_loading)
    if isinstance(splits, dict):
        if isinstance(config, PreprocessingOptions):
            config = _infer_from_files(path, splits, config)
        count = sum(len(files) for classes in splits.values() for files in classes.values())
        check_memory(path, (count, *config.image_shape), MEMORY_REMEDY)
        return [_load_images(*split, config) for split in splits.items()], config
    if isinstance(config, PreprocessingOptions):
        config = _infer_from_arrays(splits[0], config)
    check_memory(path, (sum(map(len, splits)), *config.image_shape), MEMORY_REMEDY)
    return [_preprocess_split(split, config) for split in splits], config


def _infer_from_files(
    path: Path, splits: Dict[Path, FilesByClass], options: PreprocessingOptions
) -> PreprocessingConfig:
    groups = next(iter(splits.values())).values()
    sample = _read_files(sample_items(list(chain(*groups))), _read_sample_image)
    by_class = (
        _read_files(sample_items(group, SAMPLES_PER_CLASS), read_grayscale) for group in groups
    )
    config = infer_preprocessing(sample, options, () if options.split_characters else by_class)
    if options.split_characters and config.kind == "plain":
        raise UserError(
            f"--split-characters needs handwriting, and {path} is read as plain images; "
            "remove the flag, or pass --pictures strokes"
        )
    return config


def _infer_from_arrays(train: Examples, options: PreprocessingOptions) -> PreprocessingConfig:
    if options.split_characters:
        raise UserError(
            f"--split-characters needs a directory of image files, and {train.source} holds "
            "arrays; remove the flag, or pass such a directory as --data"
        )
    by_class = (
        convert_batch_to_grayscale(train.images[indices[:SAMPLES_PER_CLASS]])
        for indices in train.shuffle_classes()
    )
    sample = sample_items(train.images)
    max_level = int(train.images.max())
    return infer_preprocessing(sample, options, by_class, from_files=False, max_level=max_level)


def _preprocess_split(split: Examples, config: PreprocessingConfig) -> Examples:
    count, height, width = split.images.shape[:3]
    mode = "RGBA"[: split.images.shape[3]] if split.images.ndim == 4 else "L"
    images = preprocess_arrays(split.images, config)
    raw = None if images is split.images else convert_batch_to_grayscale(split.images)
    return replace(split, images=images, raw=raw, formats=Counter({(width, height, mode): count}))


def _read_sample_image(file: Path) -> Image.Image:
    with open_image(read_bytes(file), file) as image:
        image.draft("RGB", (SAMPLE_SIZE, SAMPLE_SIZE))
        return make_sample_image(image)


def _read_files(files: List[Path], read_file: Callable[[Path], Any]) -> List[Any]:
    """The `files` that can be decoded. If none can, raises the first one's error."""
    images = []
    for file in files:
        with suppress(UserError):  # `_load_images` reports it
            images.append(read_file(file))
    return images or [read_file(files[0])]


def _load_images(directory: Path, classes: FilesByClass, config: PreprocessingConfig) -> Examples:
    """Decodes and preprocesses one split, and logs whatever it skips or drops."""
    files = [(file, name) for name, group in classes.items() for file in group]
    pixels = bytearray()  # unlike a list of arrays, it becomes one array without a copy
    hashes = bytearray()
    labels = []
    formats = []
    errors = []
    sheets: List[Path] = []
    for file, name in tqdm(files, "reading", leave=False, disable=is_quiet() or None):
        try:
            content = read_bytes(file)
            with open_image(content, file, strict=config.legacy_loading) as image:
                image_format = _get_format(image)
                if config.decodes_to_grayscale:
                    gray, reduction = decode_grayscale(image)
                else:
                    examples = [preprocess_plain_image(image, config)]
        except UserError as error:
            errors.append(str(error))
            continue
        if config.decodes_to_grayscale:
            examples, is_unsplit_sheet = _extract_file_examples(file, gray, reduction, config)
            sheets += [file] * is_unsplit_sheet
        formats.append(image_format)
        for example in examples:
            pixels += example.tobytes()
        hashes += hashlib.blake2s(content, digest_size=16).digest() * len(examples)
        labels += [name] * len(examples)

    if len(errors) > max(MAX_SKIPPED_FILES, MAX_SKIPPED_FRACTION * len(files)):
        raise UserError(
            f"{len(errors):,} of the {len(files):,} images in {directory} cannot be decoded, "
            f"too many to skip. The first: {errors[0]}"
        )
    for message in errors:
        logger.warning(f"Skipping a file: {message}")
    for name in classes.keys() - labels:
        raise UserError(
            f"{directory / name} has no decodable examples; fix its images, or remove it"
        )
    if sheets:
        logger.warning(
            f"Each file is one example, but some look like sheets: {format_list(sheets, 3)}. "
            "To make each of their characters an example, train with --split-characters"
        )
    images = np.frombuffer(pixels, np.uint8).reshape(-1, *config.array_shape)
    raw = np.frombuffer(hashes, np.uint8).reshape(-1, 16)
    class_names = {name: decode_directory_name(name) for name in classes}
    names = np.array([class_names[name] for name in labels if name != UNLABELED])
    return Examples(directory, images, *encode_labels(directory, names, {}), raw, Counter(formats))


def _get_format(image: Image.Image) -> ImageFormat:
    return image.width, image.height, "RGBA" if has_transparency(image) else image.mode


def _extract_file_examples(
    file: Path, gray: np.ndarray, reduction: float, config: PreprocessingConfig
) -> Tuple[List[np.ndarray], bool]:
    """The examples in `file`, and whether it looks like a sheet and was not split."""
    with prefix_errors(file):
        examples, dropped, is_sheet = extract_examples(gray, config)
    is_split = config.split_characters is True or len(examples) > 1
    if is_split:
        log = logger.info if examples else logger.warning
        log(f"{file}: split into {len(examples):,} example(s)")
    if dropped:
        positions = ["({:.0f}, {:.0f})".format(*reduction * corner) for corner in dropped]
        logger.warning(f"{file}: dropping the components at (x, y) = {format_list(positions)}")
    return examples, bool(is_sheet and not is_split)
