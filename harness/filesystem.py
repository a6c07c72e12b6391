"""Lists files, and writes them atomically, so that a crash never leaves a partial file."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, List, Tuple, Union

from harness import run_files
from harness.errors import UserError
from harness.logs import logger

PathLike = Union[str, "os.PathLike[str]"]
TEMP_PREFIX = ".partial-"
SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini")


def get_natural_sort_key(name: object) -> Tuple[List[Any], str]:
    """A sort key that puts 10 after 9."""
    tokens = re.split(r"(\d+)", str(name))
    return [int(token) if i % 2 else token for i, token in enumerate(tokens)], str(name)


def iterate_files(directory: Path) -> Iterator[Path]:
    """Every file under `directory` in natural order, except hidden ones and runs."""
    for entry in sorted(os.scandir(directory), key=lambda entry: get_natural_sort_key(entry.name)):
        if entry.name.startswith(".") or entry.name in SYSTEM_FILES:
            continue
        path = directory / entry.name
        if not entry.is_dir():
            yield path
        elif not (is_symlink_cycle(path) or is_run_directory(path)):
            yield from iterate_files(path)


def is_symlink_cycle(directory: Path) -> bool:
    """Whether `directory` is one of those through which its path leads."""
    return any(map(directory.samefile, directory.absolute().parents))


def is_run_directory(path: Path) -> bool:
    markers = (run_files.CHECKPOINTS, run_files.METRICS, run_files.GRAPH, run_files.LOCK)
    return (path / run_files.CONFIG).is_file() and any((path / name).exists() for name in markers)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path for a file or a directory, and renames it to `path` on success."""
    target = path.resolve()
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise UserError(f"{path} is a device or a pipe; pass a regular file")
    # An existing directory may be a mount point or a working directory, so it is filled in place.
    directory = target if target.is_dir() else target.parent
    temp_path = directory / f"{TEMP_PREFIX}{os.getpid()}{path.suffix}"
    try:
        temp_path.parent.mkdir(parents=True, exist_ok=True)
        yield temp_path
        if temp_path.is_dir() and target.is_dir():
            for child in list(temp_path.iterdir()):
                child.replace(target / child.name)
        else:
            if temp_path.is_file():
                flush_to_disk(temp_path)
            temp_path.replace(target)
    except OSError as error:
        raise create_write_error(path, error.strerror or str(error)) from error
    finally:
        remove_path(temp_path)


def remove_path(path: Path) -> None:
    """Deletes a file or a directory tree, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    elif os.path.exists(path):
        path.unlink()


@contextmanager
def skip_if_locked(path: Path) -> Iterator[Path]:
    """Skips a write that fails because another program has locked `path`, as Excel does."""
    try:
        yield path
    except (PermissionError, UserError) as error:
        if not isinstance(error.__cause__ or error, PermissionError):
            raise
        _report_locked(path)


@lru_cache(maxsize=None)  # once for each file
def _report_locked(path: Path) -> None:
    logger.warning(f"{path} is open in another program, and is not updated while it is")


def create_write_error(path: Path, message: str) -> UserError:
    match = re.search(r"; ([^;\n]+)$", message, re.MULTILINE)  # extracts the OS error
    cause = match[1] if match else message.partition("\n")[0]
    return UserError(f"cannot write {path} ({cause}); check the path and the free disk space")


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_bytes(path: Path, content: bytes) -> None:
    with write_atomically(path) as temp_path:
        temp_path.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, f"{json.dumps(value, indent=2)}\n".encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is corrupt ({error}); restore it from a copy") from error
