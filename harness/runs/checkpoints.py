"""A run's checkpoint. The file `checkpoint` names it, and changes only once it is complete."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import zlib
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Collection, Dict, Iterator, List, Optional, Tuple

import numpy as np

from harness import run_files
from harness.errors import UserError
from harness.filesystem import (
    create_write_error,
    flush_to_disk,
    read_json,
    write_bytes,
    write_json,
)
from harness.tensorflow import tf

Weights = Dict[str, np.ndarray]  # by variable name
Scales = Dict[str, np.ndarray]  # factors for initial values, by variable name
Shapes = Dict[str, List[int]]  # by variable name


class DivergenceError(UserError):
    """A loss or a weight is NaN or infinite."""


@dataclass(frozen=True)
class TrainingState:
    """The state that a run needs to resume, besides its variables."""

    step: int = 0
    train_seconds: float = 0.0
    metrics: List[Dict[str, float]] = field(default_factory=list)


class Checkpoints:
    """Saves and reads variables in `tf.train.Saver`'s format, in a run's subdirectory `name`."""

    def __init__(self, run_path: Path, name: str = run_files.CHECKPOINTS) -> None:
        self.directory = run_path / name

    def find_latest_step(self) -> Optional[int]:
        """The step of the newest complete checkpoint."""
        pointer = self.directory / "checkpoint"
        if not pointer.exists():
            # TensorFlow writes the index last, so a checkpoint that has one is complete.
            files = self.directory.glob("step-*.index")
            return max(
                (int(file.stem[5:]) for file in files if file.stem[5:].isdecimal()), default=None
            )
        match = re.search(rb'"step-(\d+)"', pointer.read_bytes())
        if not match:
            raise self._create_corruption_error()
        return int(match[1])

    def save(self, state: TrainingState, weights: Weights) -> None:
        """Replaces the previous checkpoint. Raises DivergenceError if a value is not finite."""
        if state.step == self.find_latest_step():  # overwriting it would leave no complete one
            return
        if not all(np.isfinite(value).all() for value in weights.values()):
            raise DivergenceError(f"the weights are not finite after step {state.step:,}")
        name = f"step-{state.step}"
        try:
            write_json(self.directory / f"{name}.json", asdict(state))
            _write_tensors(self.directory.absolute() / name, weights)
            for file in self.directory.glob(f"{name}.*"):
                flush_to_disk(file)
            # The path is relative, so that the run can be moved.
            write_bytes(
                self.directory / "checkpoint", f'model_checkpoint_path: "{name}"\n'.encode()
            )
        except tf.errors.OpError as error:
            raise create_write_error(self.directory, error.message) from error
        finally:
            self.remove_stale_files()

    def remove_stale_files(self) -> None:
        """Deletes older checkpoints, and the files of an incomplete one."""
        latest = self.find_latest_step()
        for file in list(self.directory.glob("step-*")):
            if not file.name.startswith(f"step-{latest}."):
                with suppress(PermissionError):  # on Windows, a backup program may have it open
                    if not file.is_symlink() and file.stat().st_nlink == 1:  # no hard link
                        os.truncate(file, 0)  # Google Drive keeps deleted files in its trash
                    file.unlink()

    def read(self, names: Collection[str]) -> Tuple[int, Weights]:
        """The newest checkpoint's step, and the values of those `names` that it has."""
        step = self.find_latest_step()
        try:
            with self._open_reader(step) as reader:
                weights = {
                    name: reader.get_tensor(name) for name in names if reader.has_tensor(name)
                }
        except UserError:
            if step == self.find_latest_step():
                raise
            return self.read(names)  # a run that is training has replaced it meanwhile
        return step or 0, weights

    def read_shapes(self) -> Shapes:
        with self._open_reader(self.find_latest_step()) as reader:
            return reader.get_variable_to_shape_map()

    def read_state(self) -> TrainingState:
        path = self.directory / f"step-{self.find_latest_step()}.json"
        try:
            state = read_json(path)
            return TrainingState(state["step"], state["train_seconds"], state["metrics"])
        except (FileNotFoundError, KeyError, TypeError) as error:
            raise self._create_corruption_error() from error

    def compute_checksum(self) -> Optional[str]:
        """Identifies the newest weights, if there are any: the index has a CRC of each tensor."""
        index = self.directory / f"step-{self.find_latest_step()}.index"
        return f"{zlib.crc32(index.read_bytes()):08x}" if index.is_file() else None

    @contextmanager
    def _open_reader(self, step: Optional[int]) -> Iterator[Any]:
        try:
            with _escape_glob_characters(self.directory) as directory:
                yield tf.train.NewCheckpointReader(str(directory / f"step-{step}"))
        except (tf.errors.OpError, OSError, ValueError, IndexError, RuntimeError) as error:
            raise self._create_corruption_error() from error

    def _create_corruption_error(self) -> UserError:
        return UserError(
            f"the checkpoint in {self.directory} is corrupt or missing; "
            "restore that directory from a copy, or train again with another --out"
        )


def _write_tensors(prefix: Path, weights: Weights) -> None:
    with tf.Graph().as_default(), tf.Session() as session:
        tensors = [tf.placeholder(value.dtype) for value in weights.values()]
        save_op = tf.raw_ops.SaveV2(
            prefix=str(prefix),
            tensor_names=list(weights),
            shape_and_slices=[""] * len(weights),
            tensors=tensors,
        )
        session.run(save_op, dict(zip(tensors, weights.values())))


@contextmanager
def _escape_glob_characters(directory: Path) -> Iterator[Path]:
    """TensorFlow reads a checkpoint's path as a glob, so `run[1]` is read from a copy."""
    directory = directory.absolute()
    if not re.search(r"[][*?\\]", directory.as_posix()):
        yield directory
        return
    with tempfile.TemporaryDirectory() as temp_path:
        yield Path(shutil.copytree(directory, Path(temp_path) / "checkpoints"))
