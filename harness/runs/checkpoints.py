"""A run's checkpoint. The file `checkpoint` names it, and changes only once it is complete."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence

import numpy as np

from harness.errors import UserError
from harness.filesystem import (
    create_write_error,
    flush_to_disk,
    get_natural_sort_key,
    read_json,
    write_atomically,
    write_json,
)
from harness.tensorflow import tf

Weights = Dict[str, np.ndarray]  # by variable name
Shapes = Dict[str, List[int]]  # by variable name


class DivergenceError(UserError):
    """A loss or a weight is NaN or infinite."""


@dataclass(frozen=True)
class TrainingState:
    """What a run needs, besides its variables, to resume."""

    step: int = 0
    train_seconds: float = 0.0
    metrics: List[Dict[str, float]] = field(default_factory=list)

    def to_json(self) -> Dict[str, Any]:
        return {"step": self.step, "train_seconds": self.train_seconds, "metrics": self.metrics}

    @classmethod
    def from_json(cls, fields: Dict[str, Any]) -> TrainingState:
        return cls(fields["step"], fields["train_seconds"], fields["metrics"])


class Checkpoints:
    """Saves and restores the default graph's variables, in the subdirectory `name` of a run."""

    def __init__(self, run_path: Path, name: str = "checkpoints") -> None:
        self.directory = run_path / name
        self._savers: Dict[int, tf.train.Saver] = {}  # by their number of variables

    def find_latest(self) -> Optional[str]:
        """The name of the newest complete checkpoint, such as "step-100"."""
        pointer = self.directory / "checkpoint"
        if not pointer.exists():
            # A Saver writes the index last, so a checkpoint that has one is complete.
            names = [file.stem for file in self.directory.glob("step-*.index")]
            return max(names, key=get_natural_sort_key, default=None)
        match = re.search(rb'"(step-\d+)"', pointer.read_bytes())
        if not match:
            raise self._create_corruption_error()
        return match[1].decode()

    def save(
        self, session: tf.Session, state: TrainingState, variables: Sequence[tf.Variable]
    ) -> None:
        """Replaces the previous checkpoint. Raises DivergenceError if a value is not finite."""
        name = f"step-{state.step}"
        if name == self.find_latest():  # overwriting it would leave no complete checkpoint
            return
        if not all(np.isfinite(value).all() for value in session.run(variables)):
            raise DivergenceError(f"the weights are not finite after step {state.step:,}")
        if len(variables) not in self._savers:
            self._savers[len(variables)] = tf.train.Saver(variables, max_to_keep=None)
        saver = self._savers[len(variables)]
        prefix = str(self.directory.absolute() / name)
        try:
            write_json(self.directory / f"{name}.json", state.to_json())
            saver.save(session, prefix, write_meta_graph=False, write_state=False)
            for file in self.directory.glob(f"{name}.*"):
                flush_to_disk(file)
            with write_atomically(self.directory / "checkpoint") as pointer:
                # The path is relative, so that the run can be moved.
                pointer.write_text(f'model_checkpoint_path: "{name}"\n')
        except tf.errors.OpError as error:
            raise create_write_error(self.directory, error.message) from error
        finally:
            self.remove_stale_files()

    def remove_stale_files(self) -> None:
        """Deletes older checkpoints, and the files of an incomplete one."""
        latest = self.find_latest()
        for file in list(self.directory.glob("step-*")):
            if not file.name.startswith(f"{latest}."):
                with suppress(PermissionError):  # on Windows, a backup program may have it open
                    if not file.is_symlink() and file.stat().st_nlink == 1:  # no hard link
                        os.truncate(file, 0)  # Google Drive keeps deleted files in its trash
                    file.unlink()

    def restore(self, session: tf.Session, optional_variables: Optional[str] = None) -> None:
        """Assigns every variable its saved value.

        Raises UserError if the checkpoint lacks one whose name does not match the regular
        expression `optional_variables`.
        """
        variables = {variable.op.name: variable for variable in tf.global_variables()}
        weights = self.read(variables)
        for name in sorted(variables.keys() - weights.keys()):
            if not (optional_variables and re.search(optional_variables, name)):
                raise UserError(
                    f"the variable {name} is in the model but not in {self.directory}; "
                    "undo the edit to the model, or give another --out"
                )
        assign_weights(session, weights)
        self.remove_stale_files()

    def read(self, names: Optional[Iterable[str]] = None) -> Weights:
        """The saved value of every variable, or of those in `names` that the checkpoint has."""
        with self._open_reader() as reader:
            names = reader.get_variable_to_shape_map() if names is None else names
            return {name: reader.get_tensor(name) for name in names if reader.has_tensor(name)}

    def read_shapes(self) -> Shapes:
        with self._open_reader() as reader:
            return reader.get_variable_to_shape_map()

    def read_state(self) -> TrainingState:
        try:
            return TrainingState.from_json(read_json(self.directory / f"{self.find_latest()}.json"))
        except (FileNotFoundError, KeyError, TypeError) as error:
            raise self._create_corruption_error() from error

    @contextmanager
    def _open_reader(self) -> Iterator[Any]:
        name = self.find_latest()
        if name is None:
            raise self._create_corruption_error()
        try:
            with _escape_glob_characters(self.directory) as directory:
                yield tf.train.NewCheckpointReader(str(directory / name))
        except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
            raise self._create_corruption_error() from error

    def _create_corruption_error(self) -> UserError:
        return UserError(
            f"the checkpoint in {self.directory} is corrupt or missing; "
            "restore that directory from a copy, or train again with another --out"
        )


def assign_weights(session: tf.Session, weights: Weights) -> None:
    """Sets each variable of the default graph that `weights` names, without adding an op."""
    variables = [variable for variable in tf.global_variables() if variable.op.name in weights]
    feed = {variable.initializer.inputs[1]: weights[variable.op.name] for variable in variables}
    session.run([variable.initializer for variable in variables], feed)


@contextmanager
def _escape_glob_characters(directory: Path) -> Iterator[Path]:
    """TensorFlow reads a checkpoint's path as a glob, so `run[1]` is read from a copy."""
    directory = directory.absolute()
    if not re.search(r"[][*?\\]", directory.as_posix()):
        yield directory
        return
    with tempfile.TemporaryDirectory() as temp_path:
        yield Path(shutil.copytree(directory, Path(temp_path) / "checkpoints"))
