"""Finds the splits and the classes in a directory tree of images."""

import re
from pathlib import Path
from statistics import mean
from typing import Dict, Iterable, List, Optional, Sequence, Tuple

from harness.data import names
from harness.data.class_directories import decode_directory_name
from harness.data.examples import normalize_class_name
from harness.errors import UserError, format_list

FilesByClass = Dict[str, List[Path]]
UNLABELED = ""
# The usual name of a character's class: itself, or its decimal or hexadecimal code, like 4a.
CHARACTER_NAME_PATTERN = re.compile(r".|(U\+|0x|\d)[\da-f_]+", re.IGNORECASE)
# Beside the classes, this is a split without labels. `test_tube` and `valid` are classes.
UNLABELED_SPLIT_PATTERN = re.compile(
    r"(test(ing)?|val(idation)?)[-_ ]?(set|data|images|imgs|\d)?", re.IGNORECASE
)


def find_splits(
    root: Path, files: Sequence[Path], is_legacy: bool = False
) -> List[Tuple[Path, FilesByClass]]:
    """The directory and the image files by class of each split: training, test, validation."""
    root, groups = _unwrap_directory(root, files)
    nested = {
        name: _unwrap_directory(root / name, group)
        for name, group in groups.items()
        if _is_nested(root / name, group) and not _is_wrapper(root / name, group)
    }
    splits = _select_split_directories(root, nested)
    if splits and names.parse_split(splits[0]) == "train":
        train, *others = (nested[name] for name in splits)
        return [train, *(split for split in others if _is_labeled(split[1], train[1]))]
    if splits and names.parse_split(splits[0]) == "test":
        raise UserError(f"{root} has {splits[0]}/; put the training classes under train/")
    # With two levels of directories, the classes are the level with more names of characters.
    subdirectory_names = [
        name for _, classes in nested.values() if len(classes) > 1 for name in classes
    ]
    if subdirectory_names and _score_character_names(groups) <= _score_character_names(
        subdirectory_names
    ):
        raise UserError(
            f"{root} has directories inside {format_list(list(nested))}, so either level may be "
            "the classes; pass one data set's directory, or move the images up into their class's"
        )
    # If the splits have no class directories, `train/` alone may be the class "train".
    flat_splits = set(map(names.parse_split, groups))
    if "train" in flat_splits and flat_splits & {"test", "val"}:
        return [
            (root / name, {UNLABELED: groups[name]})
            for name in _select_split_directories(root, groups)
        ]
    top_level_files = [file for file in files if file.parent == root]
    if len(groups) < 2 and 2 * len(top_level_files) > len(files):
        return [(root, {UNLABELED: top_level_files})]
    classes = {name: groups[name] for name in groups if not UNLABELED_SPLIT_PATTERN.fullmatch(name)}
    return [(root, groups if is_legacy or not classes else classes)]


def _is_labeled(classes: FilesByClass, training_classes: FilesByClass) -> bool:
    """False for a split like `test/images/`, whose only subdirectory is not a training class."""
    class_names, training_names = (
        {normalize_class_name(decode_directory_name(name)) for name in directories}
        for directories in (classes, training_classes)
    )
    return len(class_names) > 1 or class_names <= training_names


def _unwrap_directory(root: Path, files: Sequence[Path]) -> Tuple[Path, FilesByClass]:
    """A directory and its images by subdirectory, below any extra levels from unzipping."""
    groups: FilesByClass = {}
    for file in files:
        name = _get_subdirectory(root, file)
        if name:
            groups.setdefault(name, []).append(file)
    if len(groups) == 1:
        ((name, group),) = groups.items()
        if _is_nested(root / name, group):
            return _unwrap_directory(root / name, group)
    return root, groups


def _select_split_directories(root: Path, directories: Iterable[str]) -> List[str]:
    """The directory of each split. Beside `train`, a name like `train_aug` is ignored."""
    name_by_split: Dict[Optional[str], str] = {}
    for name in sorted(filter(names.parse_split, directories), key=len):
        split = names.parse_split(name)
        if name_by_split.setdefault(split, name).lower() not in name.lower():
            raise UserError(
                f"{root} has several {split} splits ({name_by_split[split]}, {name}); keep one"
            )
    return [name_by_split[split] for split in names.rank_splits(name_by_split)]


def _score_character_names(directories: Iterable[str]) -> float:
    """The fraction of `directories` that are named like a character's class."""
    return mean(bool(CHARACTER_NAME_PATTERN.fullmatch(name)) for name in directories)


def _get_subdirectory(root: Path, file: Path) -> Optional[str]:
    relative_parts = file.parts[len(root.parts) :]
    return relative_parts[0] if len(relative_parts) > 1 else None


def _is_nested(directory: Path, files: Sequence[Path]) -> bool:
    """Whether most images are in subdirectories, which distinguishes a split from a class."""
    return 2 * sum(_get_subdirectory(directory, file) is not None for file in files) > len(files)


def _is_wrapper(directory: Path, files: Sequence[Path]) -> bool:
    """Whether `directory` is like `test/test/`, with no class directories."""
    return all(file.parent == directory / directory.name for file in files)
