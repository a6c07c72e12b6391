"""Writes output files. Each carries a signature, and replaces only a file that has it too."""

import csv
import hashlib
import re
import zipfile
from pathlib import Path
from typing import Any, Dict, Iterable

import numpy as np
from PIL import Image, PngImagePlugin

from harness.errors import UserError
from harness.filesystem import is_run_directory, write_atomically

SIGNATURE = b"Written by mnist-cnn-dcgan"
RUN_FILES = (
    *("checkpoints", "network", "results.json", "samples", "samples.png", "progress.gif"),
    *("curves.png", "confusion.png", "mistakes.png", "samples-annotated.png"),
    *("best", "evaluation.json", "retained.npz"),
)
# Without the byte-order mark, Excel garbles names such as 川.
CSV_OPTIONS: Dict[str, Any] = {"encoding": "utf-8-sig", "errors": "backslashreplace", "newline": ""}


def check_file(path: Path, suffix: str) -> None:
    """Rejects a `path` that exists, unless it is an earlier output of the format `suffix`."""
    _check_outside_runs(path)
    if path.is_dir() or (
        path.is_file() and path.stat().st_size and not _is_own_output(path, suffix)
    ):
        raise UserError(
            f"{path} exists and is not an earlier output, so it is not replaced; "
            "name a new file to write to"
        )


def check_suffix(path: Path, *suffixes: str) -> str:
    """Checks that `path` has one of `suffixes` and may be written. Returns its suffix."""
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise UserError(f"cannot write {path}; expected a name ending in {' or '.join(suffixes)}")
    check_file(path, suffix)
    return suffix


def check_directory(path: Path) -> None:
    """Rejects a `path` that exists, unless it is an empty directory."""
    _check_outside_runs(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} is not empty; expected a new or empty directory")


def save_png(path: Path, pixels: np.ndarray) -> None:
    signature = PngImagePlugin.PngInfo()
    signature.add_text("comment", SIGNATURE.decode())
    with write_atomically(path) as temp_path:
        Image.fromarray(pixels).save(temp_path, "PNG", pnginfo=signature)


def save_gif(path: Path, frames: Iterable[Image.Image], milliseconds: int) -> None:
    first, *rest = (frame.convert("L") for frame in frames)
    animation: Dict[str, Any] = {"append_images": rest, "duration": milliseconds, "loop": 0}
    with write_atomically(path) as temp_path:
        first.save(temp_path, "GIF", save_all=True, comment=SIGNATURE, **animation)


def save_npz(path: Path, **arrays: Any) -> None:
    with write_atomically(path) as temp_path:
        with temp_path.open("wb") as file:
            np.savez(file, **arrays)
        with zipfile.ZipFile(temp_path, "a") as archive:
            archive.comment = SIGNATURE


def save_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with write_atomically(path) as temp_path, temp_path.open("w", **CSV_OPTIONS) as file:
        csv.writer(file).writerows([_escape_formula(str(cell)) for cell in row] for row in rows)
    # Replaced and not overwritten, which Samba forbids for a hidden file.
    with write_atomically(_get_checksum_path(path)) as temp_path:
        temp_path.write_bytes(_compute_checksum(path))


def _get_checksum_path(table: Path) -> Path:
    """A CSV file cannot carry a signature, and its user may edit any cell."""
    return table.with_name(f".{table.name}.sha256")


def _compute_checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _escape_formula(cell: str) -> str:
    """Prevents CSV injection: a spreadsheet evaluates a cell that starts like a formula."""
    is_formula = cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[-+]\d+(\.\d+)?", cell)
    return "'" + cell if is_formula else cell


def _is_own_output(path: Path, suffix: str) -> bool:
    try:
        if suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                return archive.comment == SIGNATURE
        if suffix == ".pdf":
            return SIGNATURE in path.read_bytes()
        if suffix in (".png", ".gif"):
            with Image.open(path) as image:
                return image.info.get("comment") in (SIGNATURE, SIGNATURE.decode())
        return _get_checksum_path(path).read_bytes() == _compute_checksum(path)
    except (OSError, ValueError, zipfile.BadZipFile, Image.DecompressionBombError):
        return False


def _check_outside_runs(path: Path) -> None:
    """An output may be in a run directory, but may not have the name of one of the run's files."""
    target = path.resolve()
    for directory in filter(is_run_directory, target.parents):
        name = target.relative_to(directory).parts[0]
        if name in RUN_FILES:
            raise UserError(f"{path} belongs to the run in {directory}; choose another path")
