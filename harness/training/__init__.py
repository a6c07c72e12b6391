"""The interface of a training script: its options, its run, its input pipeline and its loop."""

from harness.runs.directory import State
from harness.runs.source import read_source
from harness.training.input_pipeline import InputPipeline
from harness.training.loop import TrainingLoop, open_loop
from harness.training.network import Network, TrainingRun
from harness.training.optimizer import Optimizer, schedule_learning_rate
from harness.training.options import parse_flags
from harness.training.startup import open_run, print_summary

__all__ = [
    "InputPipeline",
    "Network",
    "Optimizer",
    "State",
    "TrainingLoop",
    "TrainingRun",
    "open_loop",
    "open_run",
    "parse_flags",
    "print_summary",
    "read_source",
    "schedule_learning_rate",
]
