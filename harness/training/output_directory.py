"""Creates, locks and writes the directory of a training run."""

import itertools
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Optional

import filelock
import numpy as np

from harness import fast_ops, run_files
from harness.errors import UserError
from harness.filesystem import SYSTEM_FILES, TEMP_PREFIX, remove_path, write_atomically, write_json
from harness.logs import logger
from harness.runs.directory import RUNS_DIRECTORY, Run, State, read_run
from harness.runs.source import Source, find_changed_files, read_stored_source, store_source
from harness.training.network import TrainingRun

CREATION_MARKER = ".creating"


def find_existing_run(path: Path) -> Optional[Run]:
    """The run at `path`, or None if `path` is free for a new one. Rejects any other content."""
    if (path / run_files.CONFIG).is_file():
        run = read_run(path)
        return None if run.has_diverged and run.state == State.NEW else run
    if path.is_file() or not all(map(_is_disposable, path.glob("*"))):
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


@contextmanager
def lock_directory(path: Path, expected: Optional[Run]) -> Iterator[None]:
    """Keeps other processes out of `path`, which must still hold the unfinished run `expected`."""
    in_use = UserError(f"{path} is in use by another process; stop it, or pass another --out")
    path.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if _supports_locks(path):
            try:  # the operating system releases the lock however the process ends
                stack.enter_context(filelock.FileLock(str(path / run_files.LOCK), timeout=0))
            except filelock.Timeout:
                raise in_use from None
        else:
            logger.warning(f"{path} is on a file system without locks; start only one run in it")
        if find_existing_run(path) != expected or (expected and expected.finished):
            raise in_use
        # A temporary directory is another command's output, and may be in use.
        for stale_file in filter(Path.is_file, list(path.rglob(TEMP_PREFIX + "*"))):
            stale_file.unlink()
        yield


def create_run_files(run: TrainingRun) -> None:
    """Replaces what a run that diverged or was stopped before its config left in the directory."""
    path = run.stored.path
    replaced_last = [path / run_files.CONFIG, path / run_files.DIVERGENCE]
    for pattern in run_files.PATTERNS:
        for file in set(path.glob(pattern)).difference(replaced_last):
            remove_path(file)
    # The config needs the retained examples, so they come first, and a marker identifies them.
    (path / CREATION_MARKER).touch()
    if run.retained_examples:
        with write_atomically(path / run_files.RETAINED) as temp_path:
            np.savez(temp_path, **run.retained_examples)  # type: ignore[arg-type]
    write_json(path / run_files.CONFIG, run.stored.config.to_json())
    (path / CREATION_MARKER).unlink()


def update_run_files(run: TrainingRun, source: Source) -> Run:
    """Stores the code, the graph and the config with which training starts or continues."""
    path = run.stored.path
    remove_path(path / run_files.DIVERGENCE)
    step = run.stored.checkpoints.find_latest_step() or 0
    if run.stored.state == State.NEW:
        remove_path(path / run_files.SOURCE)
    store_source(path, find_changed_files(read_stored_source(path), source), step)
    run.graph.write(path / run_files.GRAPH)
    # After the graph, because the config declares that a run of a legacy format now has one.
    runtime = {**run.stored.config.runtime, "device": fast_ops.get_device_name()}
    config = replace(run.stored.config, runtime=runtime, has_graph=True)
    write_json(path / run_files.CONFIG, config.to_json())
    return Run(path, config)


def _is_disposable(file: Path) -> bool:
    """Whether the system wrote `file`, or a run that was stopped before its config."""
    if file.name == run_files.RETAINED:
        return file.with_name(CREATION_MARKER).exists()
    prefixes = (run_files.LOCK, CREATION_MARKER, TEMP_PREFIX, ".DS_Store", *SYSTEM_FILES)
    return file.name.startswith(prefixes)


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
