"""Writes output files. An output replaces only an earlier one that has not been edited since.

A hidden file beside each output has its checksum. The files of a run need none.
"""

import csv
import hashlib
import re
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, Optional

import numpy as np
from PIL import Image

from harness import run_files
from harness.errors import UserError
from harness.filesystem import is_run_directory, write_atomically, write_bytes

# Without the byte-order mark, Excel garbles names such as 川.
CSV_OPTIONS: Dict[str, Any] = {"encoding": "utf-8-sig", "errors": "backslashreplace", "newline": ""}


def check_file(path: Path) -> None:
    """Rejects a `path` that exists, unless it is an unedited earlier output."""
    _check_outside_runs(path)
    if path.is_dir() or (path.is_file() and path.stat().st_size and not _is_unedited(path)):
        raise UserError(
            f"{path} exists and is not an earlier output, or has been edited, so it is not "
            "replaced; name a new file to write to"
        )


def check_suffix(path: Path, *suffixes: str) -> str:
    """Checks that `path` has one of `suffixes` and may be written. Returns its suffix."""
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise UserError(f"cannot write {path}; expected a name ending in {' or '.join(suffixes)}")
    check_file(path)
    return suffix


def check_directory(path: Path) -> None:
    """Rejects a `path` that exists, unless it is an empty directory."""
    _check_outside_runs(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} is not empty; expected a new or empty directory")


def _is_unedited(path: Path) -> bool:
    """Whether the file `path` is exactly as `write_output` left it."""
    checksum_path = _get_checksum_path(path)
    return checksum_path.is_file() and checksum_path.read_bytes() == _compute_checksum(path)


@contextmanager
def write_output(path: Path) -> Iterator[Path]:
    """`write_atomically`, followed by the checksum."""
    with write_atomically(path) as temp_path:
        yield temp_path
    if not _find_owning_run(path):
        # Replaced and not overwritten, which Samba forbids for a hidden file.
        write_bytes(_get_checksum_path(path), _compute_checksum(path))


def save_png(path: Path, pixels: np.ndarray) -> None:
    with write_output(path) as temp_path:
        Image.fromarray(pixels).save(temp_path, "PNG")


def save_gif(path: Path, frames: Iterable[Image.Image], milliseconds: int) -> None:
    first, *rest = frames
    animation: Dict[str, Any] = {"append_images": rest, "duration": milliseconds, "loop": 0}
    with write_output(path) as temp_path:
        first.save(temp_path, "GIF", save_all=True, **animation)


def save_npz(path: Path, **arrays: Any) -> None:
    with write_output(path) as temp_path, temp_path.open("wb") as file:
        np.savez(file, **arrays)


def save_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with write_output(path) as temp_path, temp_path.open("w", **CSV_OPTIONS) as file:
        csv.writer(file).writerows([_escape_formula(str(cell)) for cell in row] for row in rows)


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _compute_checksum(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):  # an .npz may have gigabytes
            digest.update(chunk)
    return digest.hexdigest().encode()


def _escape_formula(cell: str) -> str:
    """Prevents CSV injection: a spreadsheet evaluates a cell that starts like a formula."""
    is_formula = cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[-+]\d+(\.\d+)?", cell)
    return "'" + cell if is_formula else cell


def _find_owning_run(path: Path) -> Optional[Path]:
    """An output may be in a run directory, but not under the name of one of the run's files."""
    target = path.resolve()
    for directory in filter(is_run_directory, target.parents):
        name = Path(target.relative_to(directory).parts[0])
        if any(map(name.match, run_files.PATTERNS)):
            return directory
    return None


def _check_outside_runs(path: Path) -> None:
    directory = _find_owning_run(path)
    if directory:
        raise UserError(f"{path} belongs to the run in {directory}; choose another path")
