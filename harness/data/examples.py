"""`Examples`, which every reader returns, and the validation of their content."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Callable, Counter, List, Mapping, Optional, Sequence, Tuple

import numpy as np

from harness.errors import UserError, format_list
from harness.filesystem import get_natural_sort_key
from harness.imaging.conversion import convert_batch_to_grayscale, infer_value_range

MAX_IMAGES = 5_000_000
MAX_PIXEL_BYTES = 4 * 10**9  # of the 8-bit images that are held in memory
MAX_CLASSES = 500
CHUNK_SIZE = 1024  # images that are converted or copied at a time
# Ways to write an integer: 3.0, 3,0, 3.00e+00 or full-width ３, but not 003.
INTEGER_PATTERN = re.compile(r"-?\d{1,9}(\.\d+|,0|([.,]\d+)?[eE]\+\d\d?)|[０-９]{1,9}")
# Among numbers, these stand for a missing label. Among words, they may be names.
MISSING_LABEL_PATTERN = re.compile(
    r"|nan|n/?a|null|none|-?inf(inity)?|#[a-z/0]+[!?]?", re.IGNORECASE
)
EMNIST_PATTERN = re.compile(r"emnist(?![a-z])", re.IGNORECASE)

Arrays = Tuple[Optional[np.ndarray], Optional[np.ndarray]]  # images and labels, as a file has them
ImageFormat = Tuple[int, int, str]  # width, height and Pillow mode


@dataclass(frozen=True)
class Examples:
    source: Path
    images: np.ndarray  # uint8 [N, height, width], or with a last axis for color
    labels: np.ndarray  # int32 indices in `class_names`; empty if the images have no labels
    class_names: List[str]
    # For preprocessed images: each one's original array in grayscale, or the hash of its file.
    raw: Optional[np.ndarray] = None
    formats: Counter[ImageFormat] = field(default_factory=Counter)  # of the source's images

    def __len__(self) -> int:
        return len(self.images)

    def select(self, selected: np.ndarray) -> "Examples":
        raw = None if self.raw is None else self.raw[selected]
        return replace(self, images=self.images[selected], labels=self.labels[selected], raw=raw)

    def sample(self, max_count: int) -> "Examples":
        """A fixed random sample, since a file may be sorted by class."""
        return self.select(np.random.RandomState(0).permutation(len(self))[:max_count])

    def shuffle_classes(self) -> List[np.ndarray]:
        """For each class, the indices of its examples in a fixed random order."""
        random = np.random.RandomState(0)
        labels = range(len(self.class_names))
        return [random.permutation(np.flatnonzero(self.labels == label)) for label in labels]

    def mask_classes(self, get_count: Callable[[int], int]) -> np.ndarray:
        """A mask of `get_count(class size)` examples of each class, the same in every run."""
        mask = np.zeros(len(self), bool)
        for indices in self.shuffle_classes():
            mask[indices[: get_count(len(indices))]] = True
        return mask

    def update_digest(self, digest: Any) -> None:
        """Adds each image's file hash, or its array in grayscale, to a `hashlib` digest."""
        content = self.images if self.raw is None else self.raw
        for start in range(0, len(content), CHUNK_SIZE):
            chunk = convert_batch_to_grayscale(content[start : start + CHUNK_SIZE])
            digest.update(np.ascontiguousarray(chunk))

    def select_classes(self, class_names: List[str]) -> "Examples":
        """The examples of `class_names`, with their labels as indices in that list."""
        indices = [
            class_names.index(name) if name in class_names else -1 for name in self.class_names
        ]
        labels = np.array(indices, np.int32)[self.labels]
        examples = replace(self, labels=labels, class_names=class_names)
        return examples.select(labels >= 0) if -1 in indices else examples

    def remap_labels(self, class_names: List[str]) -> "Examples":
        """The same examples, with their labels as indices in the trained `class_names`."""
        unknown = [name for name in self.class_names if name not in class_names]
        if unknown:
            raise UserError(
                f"{self.source} has the class {unknown[0]!r}, which is not in the training data "
                f"({format_list(class_names)}); rename it or remove it"
            )
        return self.select_classes(class_names)


def create_examples(
    source: Path,
    pixels: np.ndarray,
    labels: Optional[np.ndarray],
    renamed: Optional[Mapping[str, str]] = None,
) -> Examples:
    """Validates and converts a file's arrays. `renamed` maps labels to class names."""
    check_shape(source, pixels.shape)
    images = _to_channels_last(_to_uint8(source, pixels))
    if EMNIST_PATTERN.match(source.name) and source.suffix != ".npz":
        images = np.ascontiguousarray(images.swapaxes(1, 2))  # it is published transposed
    if labels is None:
        return Examples(source, images, np.empty(0, np.int32), [])
    if _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.shape[1:] not in [(), (1,)] or labels.ndim == 0:
        raise UserError(f"{source} has labels of shape {labels.shape}; save one label per image")
    if len(labels) != len(images):
        raise UserError(
            f"{source} has {len(images):,} images but {len(labels):,} labels; "
            "use images and labels that belong together"
        )
    return Examples(source, images, *encode_labels(source, labels.ravel(), renamed or {}))


def check_shape(source: Path, shape: Sequence[int]) -> None:
    """Rejects an array of images by its shape, which a reader can check before allocating."""
    sizes = [size for size in shape[1:] if size not in (1, 3, 4)]
    is_image = len(sizes) == 2 and min(sizes) >= 8 and len(shape) <= 4 and shape[2] in sizes
    if not is_image and tuple(shape[1:]) != (784,):
        raise UserError(
            f"{source} holds an array of shape {tuple(shape)}, not images; "
            "save it with the shape [N, height, width], with or without channels, or [N, 784]"
        )
    check_count(source, shape[0])
    check_memory(source, shape)
    if shape[0] == 0:
        raise UserError(f"{source} holds no images; pass data that has some")


def check_memory(source: Path, shape: Sequence[int], remedy: str = "use fewer images") -> None:
    """Rejects a uint8 array of `shape` that would be over MAX_PIXEL_BYTES."""
    byte_count = np.prod(shape, dtype=float)
    if byte_count > MAX_PIXEL_BYTES:
        raise UserError(
            f"{source} needs {byte_count / 10**9:.1f} GB for pixels of shape {list(shape)}, "
            f"over the limit of {MAX_PIXEL_BYTES / 10**9:g} GB; {remedy}"
        )


def check_count(source: Path, count: int) -> None:
    if count > MAX_IMAGES:
        raise UserError(
            f"{source} lists {count:,} examples, over the limit of {MAX_IMAGES:,}; use fewer"
        )


def normalize_class_name(label: object) -> str:
    """A label's class name: 3, 3.0 and "3" are one class. Text is NFC-normalized."""
    text = label.decode("utf-8", "backslashreplace") if isinstance(label, bytes) else str(label)
    text = unicodedata.normalize("NFC", text.strip())
    if INTEGER_PATTERN.fullmatch(text) and float(text.replace(",", ".")).is_integer():
        return str(int(float(text.replace(",", "."))))
    return text


def _is_one_hot(labels: np.ndarray) -> bool:
    if labels.ndim != 2 or labels.shape[1] < 2 or labels.dtype.kind not in "buif":
        return False
    return bool(np.all(np.count_nonzero(labels, axis=1) == 1) and np.all(labels.max(axis=1) == 1))


def _to_channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim < 4:
        return images.reshape(-1, 28, 28) if images.ndim == 2 else images
    if images.shape[1] <= 4:  # channels first
        images = np.moveaxis(images, 1, 3)
    return images[..., 0] if images.shape[3] == 1 else images


def _to_uint8(source: Path, pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind not in "buif":
        raise UserError(f"{source} has pixels of type {pixels.dtype}; save them as numbers")
    low = float(pixels.min())
    high = float(pixels.max())
    if np.isnan(high):
        first = np.isnan(pixels.reshape(len(pixels), -1)).any(axis=1).argmax()
        raise UserError(f"{source}: image {first + 1} has a missing or NaN pixel; fix or drop it")
    black, white = infer_value_range(low, high) or (0, np.inf)
    is_standardized = white == 255 and high < 8 and pixels.dtype.kind == "f"  # as bytes, all black
    if white > 255 or is_standardized:
        raise UserError(
            f"{source} has pixels out of range, from {low:g} to {high:g}; "
            "use 0 to 255, 0 to 1 or -1 to 1"
        )
    if pixels.dtype == np.uint8 and white == 255:
        return np.ascontiguousarray(pixels)
    scale = np.float32(255 / (white - black))
    images = np.empty(pixels.shape, np.uint8)
    for start in range(0, len(pixels), CHUNK_SIZE):  # in chunks, to avoid a float copy
        chunk = slice(start, start + CHUNK_SIZE)
        images[chunk] = np.rint(pixels[chunk] * scale - black * scale)
    return images


def encode_labels(
    source: Path, labels: np.ndarray, renamed: Mapping[str, str]
) -> Tuple[np.ndarray, List[str]]:
    """The int32 class index of each of `labels`, and the sorted class names."""
    values, indices = np.unique(labels, return_inverse=True)
    names = [renamed.get(name, name) for name in map(normalize_class_name, values)]
    present = ["" if MISSING_LABEL_PATTERN.fullmatch(name) else name for name in names]
    if source.is_file() and re.fullmatch(r"[-.\d]*", "".join(present)):  # the labels are numbers
        names = present
    if "" in names:
        first = (indices == names.index("")).argmax()
        raise UserError(f"{source}: image {first + 1} has no label; add one or drop it")
    class_names = sorted(set(names), key=get_natural_sort_key)
    if len(class_names) > MAX_CLASSES:
        raise UserError(
            f"{source} has {len(class_names):,} classes, over the limit of {MAX_CLASSES}; "
            "check that the labels are class names"
        )
    return np.array([class_names.index(name) for name in names], np.int32)[indices], class_names
