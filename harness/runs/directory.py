"""Reads run directories, and finds the one that a command uses by default."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, List, Optional

from harness import compat
from harness.errors import UserError, format_training_command, prefix_errors
from harness.filesystem import PathLike, get_natural_sort_key, read_json
from harness.logs import logger
from harness.runs.checkpoints import Checkpoints
from harness.runs.config import Config
from harness.runs.serialized_graph import SerializedGraph, Signature, serialize_graph

RUNS_DIRECTORY = Path("runs")
EVALUATION_FILE = "evaluation.json"
# On a scale from 0 (chance) to 1 (perfect). Below it, a classifier has failed to learn.
MIN_NORMALIZED_ACCURACY = 0.2


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config

    @property
    def steps(self) -> int:
        return self.config.settings["steps"]

    @property
    def finished(self) -> bool:
        return (self.path / "results.json").exists()

    def __str__(self) -> str:
        if not self.finished:
            return f"{self.path} (unfinished)"
        accuracy = self.read_results().get("test_accuracy")
        score = "" if accuracy is None else f", {accuracy:.2%} test accuracy"
        return f"{self.path} ({self.steps:,} steps{score})"

    def read_results(self) -> Dict[str, Any]:
        results = read_json(self.path / "results.json")
        if not isinstance(results, dict) or "steps" not in results:
            raise UserError(f"{self.path / 'results.json'} is corrupt; restore it from a copy")
        return results

    def read_graph(self) -> SerializedGraph:
        """The run's inference graph. A run that stores none gets the post's."""
        if self.config.has_graph:
            return SerializedGraph.read(self.path / "network")
        build = compat.LEGACY_GRAPH_BUILDERS[self.config.network]
        return serialize_graph(lambda: Signature(*build(len(self.config.class_names))))

    def has_same_data(self, other: "Run") -> bool:
        """Compares the fingerprints or, if they are not comparable, the paths and class names."""
        first, second = self.config, other.config
        if first.preprocessing.kind != second.preprocessing.kind:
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
    if not (path / "config.json").is_file():
        cause = "has no config.json" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}; expected a directory that a training script wrote")
    fields = read_json(path / "config.json")
    is_finished = (path / "results.json").exists()
    resume_from = None if is_finished else Checkpoints(path).find_latest() or ""
    try:
        with prefix_errors(path):
            return Run(path, Config.from_json(compat.upgrade_config(fields, resume_from)))
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path}/config.json is not a run's; give another directory") from error


def resolve_run(path: Optional[PathLike], network: str) -> Run:
    """The run of `network` at `path`, which may be unfinished.

    The default is the newest finished run in runs/, or else the last one that has a checkpoint.
    """
    command = format_training_command(network)
    if path is None:
        finished = list_finished_runs(network)
        stopped = sorted(RUNS_DIRECTORY.glob(f"{network}-*/checkpoints"), key=get_natural_sort_key)
        if not finished and not stopped:
            raise UserError(
                f"{RUNS_DIRECTORY}/ has no {network} run; give --run, or run `{command}`"
            )
        run = select_default_run(finished) if finished else read_run(stopped[-1].parent)
        logger.info(f"Using {run}")
    else:
        run = read_run(Path(path))
    if run.config.network != network:
        raise UserError(f"{run.path} is a {run.config.network} run; expected one from `{command}`")
    if not run.finished and not Checkpoints(run.path).find_latest():
        command = format_training_command(network, "--out", str(run.path))
        raise UserError(f"{run.path} is unfinished and has no checkpoint yet; run `{command}`")
    return run


def list_finished_runs(network: str, parent: Path = RUNS_DIRECTORY) -> List[Run]:
    """The finished runs of `network` in `parent`, newest first."""
    runs = []
    files = parent.glob("*/results.json")
    for file in sorted(files, key=lambda file: -file.stat().st_mtime):
        try:
            run = read_run(file.parent)
            run.read_results()
            runs.append(run)
        except UserError as error:
            logger.warning(f"Skipping a run: {error}")
    return [run for run in runs if run.config.network == network]


def select_default_run(runs: List[Run]) -> Run:
    """The first of `runs`, skipping classifiers near chance or below half the best on its data."""

    def get_score(run: Run) -> float:
        accuracy = run.read_results().get("test_accuracy", 1)
        return normalize_accuracy(accuracy, len(run.config.class_names))

    def has_learned(run: Run) -> bool:
        best_score = max(map(get_score, filter(run.has_same_data, runs)))
        return get_score(run) >= max(MIN_NORMALIZED_ACCURACY, best_score / 2)

    selected = next(filter(has_learned, runs), runs[0])
    for run in runs[: runs.index(selected)]:
        logger.warning(f"Skipping {run}, which failed to learn")
    return selected


def normalize_accuracy(accuracy: float, class_count: int) -> float:
    """Rescales `accuracy` so that chance is 0 and a perfect classifier is 1."""
    chance = 1 / max(2, class_count)
    return (accuracy - chance) / (1 - chance)
