"""Identifies the data set at a path, and logs the files that it skips."""

import re
from collections import Counter
from pathlib import Path
from typing import Dict, Iterable, List, Optional, Set, Tuple, Union

from harness.data import data_files, names
from harness.data.examples import Examples, check_count
from harness.data.image_directories import FilesByClass, find_splits
from harness.errors import UserError, format_list
from harness.filesystem import is_run_directory, iterate_files
from harness.imaging.decoding import is_image_file
from harness.logs import logger

FilesBySplit = Dict[Optional[str], List[Path]]  # a data set's files, by the split in their names
Datasets = Dict[Tuple[Path, str], FilesBySplit]  # by directory and stem
# As beside StyleGAN's shards, which are named 00000, 00001 and so on.
INDEX_PATTERN = re.compile(r"(dataset|metadata|labels)\.(csv|jsonl?)")


def discover_data(
    path: Path, is_legacy: bool = False
) -> Union[List[Examples], Dict[Path, FilesByClass]]:
    """The training split at `path`, then any test and validation splits.

    Data files give their raw examples. Directories of images give their files, by directory.
    `is_legacy` is `PreprocessingConfig.legacy_loading`.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path")
    if is_run_directory(path):
        raise UserError(f"{path} is a run, not data; pass it as --out or --run")
    max_splits = 2 if is_legacy else 3
    if path.is_dir():
        files = list(iterate_files(path))
        datasets = _group_datasets(files)
        image_files = [file for file in files if is_image_file(file)]
        if image_files and not datasets:
            check_count(path, len(image_files))
            directories = dict(find_splits(path, image_files, is_legacy)[:max_splits])
            _check_not_sharded(files)
            groups = (group for classes in directories.values() for group in classes.values())
            _log_skipped_files(path, files, set().union(*groups))
            return directories
        splits, used_files = _read_files(
            _select_dataset(path, datasets, files, image_files), max_splits
        )
        _log_skipped_files(path, files, used_files)
    else:
        files_by_split = _find_sibling_files(path)
        splits, used_files = _read_files(files_by_split, max_splits)
        candidate_files = [file for group in files_by_split.values() for file in group]
        if len(splits) == 1:  # a test file under another name may have been meant
            candidate_files += [
                file
                for file in _get_dataset_root(path).glob("*")
                if names.parse_split(file.name) == "test"
            ]
        _log_skipped_files(
            _get_dataset_root(path), list(dict.fromkeys(candidate_files)), used_files
        )

    return splits


def _check_not_sharded(files: List[Path]) -> None:
    """Rejects directories that only group files, with the labels in an index beside them."""
    for index in files:
        if INDEX_PATTERN.fullmatch(index.name) and any(index.parent.glob("000*/*")):
            raise UserError(
                f"{index} is not read, and the numbered directories beside it are shards, not "
                "classes; put each class's images in its own directory or, "
                f"if they already are, move {index.name} away"
            )


def _group_datasets(files: Iterable[Path]) -> Datasets:
    datasets: Datasets = {}
    for file in filter(data_files.is_dataset_file, files):
        name = names.parse_name(file.name)
        root = _get_dataset_root(file)
        split = name.split or (names.parse_split(file.parent.name) if root != file.parent else None)
        datasets.setdefault((root, name.stem), {}).setdefault(split, []).append(file)
    return datasets


def _get_dataset_root(file: Path) -> Path:
    """The data set's directory, above any that only wraps this file or its split."""
    directory = file.parent.name
    is_same_name = names.parse_name(directory) == names.parse_name(file.name)
    is_split = names.SPLIT_PATTERN.fullmatch(directory) or (
        is_same_name and names.parse_split(directory)
    )
    return file.parent.parent if is_split or directory == file.name else file.parent


def _select_dataset(
    directory: Path, datasets: Datasets, files: List[Path], image_files: List[Path]
) -> FilesBySplit:
    if not datasets:
        data_files.check_formats([file for file in files if file.suffix != ".txt"])
        raise UserError(
            f"{directory} holds no data set (its files: "
            f"{format_list([file.name for file in files], 3) or 'none'}); "
            "pass a directory with IDX files, an .npz file, "
            "a CSV file of 784 pixels to a row, or a subdirectory of images for each class"
        )
    # Beside a data set with both splits, a file like `train_aug.csv` is not a candidate.
    complete = [splits for splits in datasets.values() if {"train", "test"} <= set(splits)]
    candidates = complete or list(datasets.values())
    dataset_names = [
        str(splits[names.rank_splits(splits)[0]][0].relative_to(directory)) for splits in candidates
    ]
    if len({file.parent for file in image_files} - {directory}) > 1:
        dataset_names.append("directories of images")
    if len(dataset_names) > 1:
        raise UserError(
            f"{directory} holds several data sets ({format_list(dataset_names)}); name one of them"
        )
    return candidates[0]


def _find_sibling_files(file: Path) -> FilesBySplit:
    """`file` with its labels file and, if it is a training split, its test split."""
    if not data_files.is_data_file(file):
        data_files.check_formats([file])
        raise UserError(f"{file} is not a data set; pass an IDX, .npz or .csv file, or a directory")
    name = names.parse_name(file.name)
    root = _get_dataset_root(file)
    paired = name.split in ("train", None) or data_files.is_idx(file)
    wrappers = [path for path in root.glob("*") if names.parse_split(path.name) and path.is_dir()]
    candidate_files = [
        file,
        *root.glob("*"),
        *(path for directory in wrappers for path in directory.glob("*")),
    ]
    splits: FilesBySplit = {}
    for other in dict.fromkeys(candidate_files):
        other_name = names.parse_name(other.name)
        if (_get_dataset_root(other), other_name.stem) != (root, name.stem) or not other.is_file():
            continue
        if other_name.split == name.split:
            # A duplicate of `file` is ignored, but its labels file is not.
            is_member = other == file or other_name.is_labels != name.is_labels
        else:
            is_member = paired and (
                other_name.split in ("test", "val") or bool(name.split and other_name.split)
            )
        if is_member and (other == file or data_files.is_dataset_file(other)):
            splits.setdefault(other_name.split, []).append(other)
    return splits


def _read_files(files: FilesBySplit, max_splits: int) -> Tuple[List[Examples], Set[Path]]:
    """The training split and, unless its file has more, the labeled splits in the other files."""
    training, *others = names.rank_splits(files)
    splits, used_files = data_files.read_split(files[training], max_splits)
    for other in others if len(splits) == 1 else []:
        if len(splits) == max_splits:
            break
        (split,), split_files = data_files.read_split(files[other])
        if split.class_names or not splits[0].class_names:
            splits.append(split)
            used_files |= split_files
    return splits, used_files


def _log_skipped_files(directory: Path, files: List[Path], used_files: Set[Path]) -> None:
    """Logs the `files` that are not in `used_files`. Many in one directory become a count."""
    skipped = [file.relative_to(directory) for file in files if file not in used_files]
    counts = Counter(file.parts[0] for file in skipped)
    descriptions = [
        file if counts[file.parts[0]] < 3 else f"{counts[file.parts[0]]:,} files in {file.parts[0]}"
        for file in skipped
    ]
    if skipped:
        logger.warning(f"{directory}: skipping {format_list(list(dict.fromkeys(descriptions)))}")
    training = [file for file in skipped if names.parse_split(file.name) == "train"]
    if training and all(names.parse_split(file.name) in ("test", "val") for file in used_files):
        data_files.check_formats([directory / file for file in training])
        raise UserError(
            f"{directory / training[0]} cannot be read, which leaves only the test split"
        )
