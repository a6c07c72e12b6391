"""Parses the role of a file, a directory or an array in a data set from its name."""

import re
from dataclasses import dataclass
from typing import Container, List, Optional

SPLIT_PATTERN = re.compile(
    r"(?<![a-z])(train|test|t10k|val)(ing|id|idation)?(set|data)?(?![a-z])", re.IGNORECASE
)
IMAGES_PATTERN = re.compile(r"(?<![a-z])(images|imgs|x)(?![a-z])")
LABELS_PATTERN = re.compile(r"(?<![a-z])(labels|y)(?![a-z])")
EXTENSION_PATTERN = re.compile(
    r"(\.(csv|tsv|npz|npy)|[-_.]idx\d[-_.](ubyte|int))?(\.(gz|bz2|xz|zip))?$"
)


@dataclass(frozen=True)
class ParsedName:
    stem: str  # what the files of one data set have in common
    split: Optional[str]  # train, test or val
    is_labels: bool


def parse_name(name: str) -> ParsedName:
    """`kmnist-train-labels.npz` has the stem `kmnist` and the split `train`, and `is_labels`."""
    name = EXTENSION_PATTERN.sub("", name.lower(), count=1)
    stem = SPLIT_PATTERN.sub("", IMAGES_PATTERN.sub("", LABELS_PATTERN.sub("", name)))
    return ParsedName(
        "-".join(re.findall(r"[^\W_]+", stem)), parse_split(name), bool(LABELS_PATTERN.search(name))
    )


def parse_split(name: str) -> Optional[str]:
    match = SPLIT_PATTERN.search(name)
    return match[1].lower().replace("t10k", "test") if match else None


def rank_splits(present: Container[Optional[str]]) -> List[Optional[str]]:
    """The split to train on, and then the candidates to test on, best first.

    None stands for files whose name has no split.
    """
    splits = [split for split in ("train", None, "test", "val") if split in present]
    return [*splits[:1], *filter(None, splits[1:])]
