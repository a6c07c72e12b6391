"""NumPy archives, whose arrays are identified by name. Nothing is ever unpickled."""

import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Dict, List, Optional, Tuple

import numpy as np
from numpy.lib import format as npy

from harness.data import names
from harness.data.examples import Arrays, check_count, check_shape
from harness.errors import UserError, format_list
from harness.logs import logger

CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    RuntimeError,
    tokenize.TokenError,
)


def read_arrays(path: Path) -> List[Arrays]:
    """The archive's training split, and then its test and validation splits if it has them."""
    try:
        with zipfile.ZipFile(path) as archive:
            splits = _select_members(path, archive.namelist())
            return [
                (
                    _read_member(path, archive, images, True),
                    _read_member(path, archive, labels, False),
                )
                for images, labels in splits
            ]
    except CORRUPTION_ERRORS as error:
        raise UserError(
            f"{path} is truncated or corrupt ({error}); download or save it again"
        ) from error


def _select_members(path: Path, members: List[str]) -> List[Tuple[Optional[str], Optional[str]]]:
    """The member names of the images and the labels of each split."""
    is_single_array = len(members) == 1 and not names.IMAGES_PATTERN.search(members[0].lower())
    if is_single_array and names.parse_name(path.name).is_labels:  # KMNIST has pairs of files
        return [(None, members[0])]
    if members == ["arr_0.npy"]:
        return [(members[0], None)]
    known: Dict[tuple, str] = {}  # by (split, is_labels)
    for member in members:
        name = names.parse_name(member)
        if not name.stem:
            known.setdefault((name.split, name.is_labels), member)
    ranked = names.rank_splits([split for split, is_labels in known if not is_labels])
    splits = ranked[:1] + [split for split in ranked[1:] if (split, True) in known]
    # An unrecognized array may be the training split, so do not train on the test split.
    if not splits or (splits[0] in ("test", "val") and len(members) > len(known)):
        raise UserError(
            f"{path} has the arrays {format_list([Path(member).stem for member in members])}; "
            "name them images and labels, or x_train, y_train, x_test and y_test"
        )
    selected = [(known.get((split, False)), known.get((split, True))) for split in splits]
    skipped = [Path(member).stem for member in members if member not in sum(selected, ())]
    if skipped:
        logger.warning(f"{path}: skipping {format_list(skipped)}")
    return selected


def _read_member(
    path: Path, archive: zipfile.ZipFile, member: Optional[str], is_images: bool
) -> Optional[np.ndarray]:
    """Validates an array's header before allocating it."""
    if member is None:
        return None
    with archive.open(member) as file:
        version, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if version == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise UserError(f"{path} holds pickled objects in {member}; save plain numbers or strings")
    check_count(path, shape[0] if shape else 1)
    if is_images:
        check_shape(path, shape)
    if np.prod(shape, dtype=float) * dtype.itemsize > archive.getinfo(member).file_size:
        raise ValueError(f"the header of {member} declares more than it holds")
    with archive.open(member) as file:
        return npy.read_array(file, allow_pickle=False)
