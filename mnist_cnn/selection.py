"""Distinguishes the classifiers that have learned from those that have not."""

from typing import List

from harness.logs import logger
from harness.runs.directory import Run

MIN_NORMALIZED_ACCURACY = 0.2  # below it, a classifier has failed to learn


def get_normalized_accuracy(run: Run) -> float:
    """A finished run's test accuracy, rescaled so that chance is 0 and a perfect one is 1."""
    chance = 1 / len(run.config.class_names)
    return (run.read_results()["test_accuracy"] - chance) / (1 - chance)


def is_near_chance(run: Run) -> bool:
    return get_normalized_accuracy(run) < MIN_NORMALIZED_ACCURACY


def select_default_run(runs: List[Run]) -> Run:
    """The first of `runs`, skipping those near chance or below half the best on their data."""

    def has_learned(run: Run) -> bool:
        best_accuracy = max(map(get_normalized_accuracy, filter(run.has_same_data, runs)))
        return not is_near_chance(run) and get_normalized_accuracy(run) >= best_accuracy / 2

    selected = next(filter(has_learned, runs), runs[0])
    for run in runs[: runs.index(selected)]:
        logger.warning(f"Skipping {run}, which failed to learn")
    return selected
