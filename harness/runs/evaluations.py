"""A run's scores for `compare`, and the results of `evaluate` that it stores."""

from pathlib import Path
from typing import Any, Dict, NamedTuple, Optional

from harness import run_files
from harness.errors import UserError
from harness.filesystem import PathLike, read_json, write_json
from harness.logs import logger
from harness.runs.checkpoints import Checkpoints
from harness.runs.directory import Run
from harness.runs.loading import TrainedNetwork


class Score(NamedTuple):
    metric: str
    setup: str  # everything besides the run that the value depends on, such as the test images
    value: float
    is_evaluation: bool = False  # whether it is from `evaluate`, and not from the end of training


def format_identifier(path: PathLike, checksum: Optional[str]) -> str:
    """`NAME#CHECKSUM` as one word, for the data or the run at the absolute `path`."""
    return "_".join(f"{Path(path).name}#{checksum}".split())


def store_evaluation(network: TrainedNetwork, setup: str, scores: Dict[str, Any]) -> None:
    """`setup` names everything besides the run that `scores` depend on."""
    path = network.run.path / run_files.EVALUATIONS
    evaluations = read_json(path) if path.exists() else {}
    checkpoint = network.checkpoints.directory.name
    evaluations[setup] = {"checkpoint": checkpoint, "step": network.step, "scores": scores}
    try:
        write_json(path, evaluations)
    except UserError as error:  # a read-only run can still be evaluated
        logger.warning(f"The scores were not stored: {error}")


def read_evaluations(run: Run) -> Dict[str, Dict[str, Any]]:
    """The scores by setup, except those of a checkpoint that has been replaced since."""
    path = run.path / run_files.EVALUATIONS
    evaluations = {}
    for setup, evaluation in (read_json(path) if path.exists() else {}).items():
        if "checkpoint" not in evaluation:  # a legacy setup does not identify the real images
            setup += f", with the data #{run.compute_data_checksum()}"
        checkpoints = Checkpoints(run.path, evaluation.get("checkpoint", run_files.CHECKPOINTS))
        if evaluation["step"] == checkpoints.find_latest_step():
            evaluations[setup] = evaluation["scores"]
    return evaluations
