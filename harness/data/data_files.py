"""Dispatches a data file to its format's reader, and pairs it with its labels and class names."""

import os
import re
from pathlib import Path
from typing import Any, Dict, List, Sequence, Set, Tuple

import numpy as np

from harness.data import csv_table, idx, names, npz
from harness.data.examples import Arrays, Examples, create_examples
from harness.errors import UserError
from harness.imaging.decoding import check_content

CSV_PATTERN = re.compile(r"\.[ct]sv(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
IDX_PATTERN = re.compile(r"ubyte|idx\d[-_.]int", re.IGNORECASE)
LABELS_ONLY_MESSAGE = "holds only labels; pass its images file"
UNSUPPORTED_FORMATS = {
    "parquet": "a Parquet file, which is not read; save its images as images or as an .npz",
    "pdf": "a PDF, which is not read; export its pages as PNG, into a directory for each class",
    "txt|dat|amat": "not named as a table; name it .csv, with commas between its values",
    "npy": (
        "a single .npy array, which is not read; save all classes in one file with "
        "np.savez(path, images=..., labels=...)"
    ),
    "arrow|h5|hdf5|mat|ndjson|p|pickle|pkl|pt|tfrecords?(-.*)?": (
        "in a format that is not read; load it with its own library, and save it with "
        "np.savez(path, images=..., labels=...)"
    ),
    "ods|xlsx?": 'a spreadsheet, which is not read; save it as "CSV UTF-8"',
    "svg": "a vector image, which is not read; export it as PNG",
    "crdownload|download|part": "an incomplete download; download it again",
    "zip|tar|tgz|tar.(gz|bz2|xz)|7z|rar": "an archive; unpack it first",
}


def is_idx(path: Path) -> bool:
    return _get_reader(path) is idx.read_arrays


def is_data_file(path: Path) -> bool:
    return _get_reader(path) is not None


def is_dataset_file(path: Path) -> bool:
    """Distinguishes a data set's files from submission files and notes beside them."""
    return csv_table.has_image_rows(path) if CSV_PATTERN.search(path.name) else is_data_file(path)


def check_formats(files: Sequence[Path]) -> None:
    """Rejects the first of `files` that has an unsupported format, or is a failed download."""
    for file in files:
        if is_data_file(file):
            with file.open("rb") as stream:
                check_content(stream.read(256), file)
            continue
        for suffixes, description in UNSUPPORTED_FORMATS.items():
            if re.search(rf"\.({suffixes})$", file.name, re.IGNORECASE):
                raise UserError(f"{file} is {description}")


def read_split(files: Sequence[Path], max_splits: int = 1) -> Tuple[List[Examples], Set[Path]]:
    """Reads a file of images, with any file of their labels and any duplicates of the two.

    Returns that split, then any others in the file up to `max_splits`, and the files used.
    """
    labels = [file for file in files if names.parse_name(file.name).is_labels]
    images = [file for file in files if file not in labels]
    if not images:  # `with-labels.csv` holds both
        images = labels
        labels = []
    source = images[0]
    splits = _read_copies(images)
    if labels:
        pixels = splits[0][0]
        labeled_pixels, label_values = _read_copies(labels)[0]
        if labeled_pixels is not None and (
            pixels is None or not np.array_equal(labeled_pixels, pixels)
        ):
            raise UserError(
                f"{labels[0]} is named as the labels of {source}, but holds other images; rename it"
            )
        splits = [(pixels, label_values), *splits[1:]]
    stem = f"{names.parse_name(source.name).stem}-mapping-txt"
    texts = (
        file
        for directory in (source.parent, source.parent / "..")
        for file in directory.glob("*.txt")
    )
    mapping = [file for file in texts if names.parse_name(file.name).stem == stem][:1]
    characters = _read_mapping(mapping[0]) if mapping else {}
    examples = []
    for pixels, label_values in splits[:max_splits]:
        if pixels is None:
            raise UserError(f"{source} {LABELS_ONLY_MESSAGE}")
        examples.append(create_examples(source, pixels, label_values, characters))
    return examples, {*files, *(Path(os.path.normpath(file)) for file in mapping)}


def read_images(path: Path) -> List[np.ndarray]:
    """The images of each split in one file. Its labels are not validated."""
    splits = [pixels for pixels, _ in _read_copies([path]) if pixels is not None]
    if not splits:
        raise UserError(f"{path} {LABELS_ONLY_MESSAGE}")
    return [create_examples(path, pixels, None).images for pixels in splits]


def _get_reader(path: Path) -> Any:
    """The `read_arrays` function of the format that `path` is named as, or None."""
    if path.suffix.lower() == ".npz":
        return npz.read_arrays
    if CSV_PATTERN.search(path.name):
        return csv_table.read_arrays
    return idx.read_arrays if IDX_PATTERN.search(path.name) else None


def _read_copies(copies: Sequence[Path]) -> List[Arrays]:
    """The splits in the first of `copies`, such as a file and its gzip. The others must agree."""
    check_formats(copies)
    splits = _get_reader(copies[0])(copies[0])
    for copy in copies[1:]:
        if not all(map(np.array_equal, splits[0], _get_reader(copy)(copy)[0])):
            raise UserError(f"{copies[0]} and {copy} differ but are the same split; keep one")
    return splits


def _read_mapping(path: Path) -> Dict[str, str]:
    """EMNIST's class names. Each line is a label, then the code of its character."""
    try:
        rows = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        return {row[0]: chr(int(row[1])) for row in rows}
    except (ValueError, IndexError, OverflowError) as error:
        raise UserError(f"{path} is not a list of labels and character codes; move it") from error
