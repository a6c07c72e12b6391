"""Creates and locks the directory that a training run writes."""

import itertools
import shutil
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator, Optional

import filelock

from harness.errors import UserError
from harness.filesystem import TEMP_PREFIX
from harness.logs import logger
from harness.runs.directory import RUNS_DIRECTORY, Run, read_run

LOCK_FILE = ".lock"


def find_existing_run(path: Path) -> Optional[Run]:
    """The run at `path`, or None if `path` is free for a new one. Rejects any other content."""
    if (path / "config.json").is_file():
        return read_run(path)
    ignored = (LOCK_FILE, TEMP_PREFIX, ".DS_Store")
    if path.is_file() or any(not file.name.startswith(ignored) for file in path.glob("*")):
        raise UserError(
            f"--out {path} is not empty and has no config.json; "
            "expected an empty directory or a run directory"
        )
    return None


def create_run_directory(network: str) -> Path:
    """Creates runs/NETWORK-N for the lowest free N."""
    RUNS_DIRECTORY.mkdir(exist_ok=True)
    for index in itertools.count(1):
        path = RUNS_DIRECTORY / f"{network}-{index}"
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path


def clear_directory(path: Path) -> None:
    """Deletes what a run writes before its first checkpoint, and nothing else."""
    for pattern in ("network", "samples", "best"):
        shutil.rmtree(path / pattern, ignore_errors=True)
    for pattern in ("events.out.*", "metrics.csv", "samples.png", "retained.npz", "config.json"):
        for file in path.glob(pattern):
            file.unlink()


@contextmanager
def lock_directory(path: Path, expected: Optional[Run]) -> Iterator[None]:
    """Keeps other processes out of `path`, which must still hold the unfinished run `expected`."""
    in_use = UserError(f"{path} is in use by another process; stop it, or give another --out")
    path.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if _supports_locks(path):
            try:  # the operating system releases the lock however the process ends
                stack.enter_context(filelock.FileLock(str(path / LOCK_FILE), timeout=0))
            except filelock.Timeout:
                raise in_use from None
        else:
            logger.warning(f"{path} is on a file system without locks; start only one run in it")
        if find_existing_run(path) != expected or (expected and expected.finished):
            raise in_use
        for stale_file in list(path.rglob(TEMP_PREFIX + "*")):
            stale_file.unlink()
        yield


def _supports_locks(directory: Path) -> bool:
    """Some network file systems fail every lock, which filelock reports as a lock that is held."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=directory, prefix=TEMP_PREFIX) as file:
            try:
                fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return False
    return True
