"""What a training script calls: its options, its run directory and its input pipeline."""

from harness.training.input_pipeline import InputPipeline
from harness.training.options import parse_flags
from harness.training.startup import open_run, print_summary
from harness.training.training_run import TrainingRun

__all__ = ["InputPipeline", "TrainingRun", "open_run", "parse_flags", "print_summary"]
