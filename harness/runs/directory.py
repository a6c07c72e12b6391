"""Reads run directories, and finds the one that a command uses by default."""

import zlib
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

from harness import compat, run_files
from harness.errors import UserError, format_training_command, prefix_errors
from harness.filesystem import PathLike, get_natural_sort_key, read_json, write_json
from harness.logs import logger
from harness.runs.checkpoints import Checkpoints
from harness.runs.config import Config
from harness.runs.serialized_graph import SerializedGraph, Signature, serialize_graph

RUNS_DIRECTORY = Path("runs")


class State(IntEnum):
    """A run passes through these in order. Each transition can be interrupted and repeated."""

    NEW = 0  # it has its config
    TRAINING = 1  # it has a checkpoint to resume from
    TRAINED = 2  # its checkpoint has the final weights, and no optimizer state
    FINISHED = 3  # it has its figures and results


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config

    @property
    def steps(self) -> int:
        return self.config.settings["steps"]

    @property
    def finished(self) -> bool:
        return (self.path / run_files.RESULTS).exists()

    @property
    def state(self) -> State:
        if self.finished:
            return State.FINISHED
        step = self.checkpoints.find_latest_step()
        if step is None:
            return State.NEW
        return State.TRAINING if step < self.steps else State.TRAINED

    @property
    def has_diverged(self) -> bool:
        return (self.path / run_files.DIVERGENCE).exists()

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path)

    def __str__(self) -> str:
        if not self.finished:
            return f"{self.path} (unfinished)"
        accuracy = self.read_results().get("test_accuracy")
        score = "" if accuracy is None else f", {accuracy:.2%} test accuracy"
        return f"{self.path} ({self.steps:,} steps{score})"

    def read_results(self) -> Dict[str, Any]:
        results = read_json(self.path / run_files.RESULTS)
        if not isinstance(results, dict) or "steps" not in results:
            raise UserError(f"{self.path / run_files.RESULTS} is corrupt; restore it from a copy")
        return results

    def write_results(self, **results: object) -> None:
        """Marks a trained run as finished."""
        train_seconds = round(self.checkpoints.read_state().train_seconds, 1)
        totals = {"steps": self.steps, "train_seconds": train_seconds}
        write_json(self.path / run_files.RESULTS, {**totals, **results})

    def read_graph(self) -> SerializedGraph:
        """The run's inference graph. A run that stores none gets the post's."""
        if self.config.has_graph:
            return SerializedGraph.read(self.path / run_files.GRAPH)
        build = compat.LEGACY_GRAPH_BUILDERS[self.config.network]
        return serialize_graph(lambda: Signature(*build(len(self.config.class_names)), (0, 1)))

    def compute_data_checksum(self, fingerprint: Optional[str] = None) -> str:
        """A short `fingerprint`, by default the data's, combined with any retained examples."""
        retained = self.path / run_files.RETAINED
        checksum = int((fingerprint or self.config.data.fingerprint)[:8], 16)
        return f"{zlib.crc32(retained.read_bytes() if retained.exists() else b'', checksum):08x}"

    def has_same_data(self, other: "Run") -> bool:
        """Compares the fingerprints or, if they are not comparable, the paths and class names."""
        first, second = self.config, other.config
        if first.preprocessing.kind != second.preprocessing.kind:
            return False
        if first.preprocessing.image_shape != second.preprocessing.image_shape:
            return False
        if first.data.fingerprint == second.data.fingerprint:
            return True
        return (
            first.data.is_reproducible != second.data.is_reproducible
            and first.data.path == second.data.path
            and first.class_names == second.class_names
        )


def read_run(path: Path) -> Run:
    """The run in the directory `path`, finished or not, upgraded to the current format."""
    if not (path / run_files.CONFIG).is_file():
        cause = "has no config.json" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}; expected a directory that a training script wrote")
    fields = read_json(path / run_files.CONFIG)
    is_finished = (path / run_files.RESULTS).exists()
    resume_from = None if is_finished else Checkpoints(path).find_latest_step() or 0
    try:
        with prefix_errors(path):
            return Run(path, Config.from_json(compat.upgrade_config(fields, resume_from)))
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path}/config.json is not a valid run config ({error!r}); pass another directory"
        ) from error


def resolve_run(
    path: Optional[PathLike],
    network: str,
    select: Callable[[List[Run]], Run] = lambda runs: runs[0],
) -> Run:
    """The run of `network` at `path`, which may be unfinished.

    The default is what `select` returns for the finished runs in runs/, newest first, or else the
    last run that has a checkpoint.
    """
    command = format_training_command(network)
    if path is None:
        finished = list_finished_runs(network)
        stopped = list(RUNS_DIRECTORY.glob(f"{network}-*/{run_files.CHECKPOINTS}"))
        if not finished and not stopped:
            raise UserError(
                f"{RUNS_DIRECTORY}/ has no {network} run; pass --run, or run `{command}`"
            )
        run = (
            select(finished)
            if finished
            else read_run(max(stopped, key=get_natural_sort_key).parent)
        )
        logger.info(f"Using {run}")
    else:
        run = read_run(Path(path))
    if run.config.network != network:
        raise UserError(f"{run.path} is a {run.config.network} run; expected one from `{command}`")
    if run.has_diverged and run.state == State.NEW:
        raise UserError(f"{run.path} diverged before its first checkpoint; use another run")
    if run.state == State.NEW:
        command = format_training_command(network, "--out", str(run.path))
        raise UserError(f"{run.path} is unfinished and has no checkpoint yet; run `{command}`")
    return run


def list_finished_runs(network: str) -> List[Run]:
    """The finished runs of `network` in runs/, newest first."""
    runs = []
    files = RUNS_DIRECTORY.glob(f"*/{run_files.RESULTS}")
    for file in sorted(files, key=lambda file: -file.stat().st_mtime):
        try:
            run = read_run(file.parent)
            run.read_results()
            runs.append(run)
        except UserError as error:
            logger.warning(f"Skipping a run: {error}")
    return [run for run in runs if run.config.network == network]
