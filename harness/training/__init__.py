"""The interface of a training script: its run, input pipeline, optimizer and loop."""

from harness.training.entry_points import complete_run, create_main
from harness.training.input_pipeline import InputPipeline
from harness.training.loop import TrainingLoop, open_loop
from harness.training.network import Network, TrainingRun
from harness.training.optimizer import Optimizer, schedule_learning_rate

__all__ = [
    "InputPipeline",
    "Network",
    "Optimizer",
    "TrainingLoop",
    "TrainingRun",
    "complete_run",
    "create_main",
    "open_loop",
    "schedule_learning_rate",
]
