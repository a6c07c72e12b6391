"""A GAN run's outputs: sample grids from fixed latent vectors, figures, results and warnings."""

import math
from functools import partial
from typing import Callable, Dict, List

import numpy as np

from dcgan import figures
from dcgan.ema import GeneratorEma
from dcgan.inference import Generator, list_saved_grids, sample_latents
from dcgan.metrics import compute_within_class_stddev
from harness import run_files
from harness.data.dataset import Dataset
from harness.filesystem import remove_path, skip_if_locked, write_atomically
from harness.imaging.grids import MAX_GRID_ROWS, group_by_class
from harness.logs import logger
from harness.runs import plots
from harness.runs.directory import Run
from harness.runs.metrics import REAL_METRICS, MetricsLog, compute_recent_means, get_series
from harness.training import TrainingLoop, TrainingRun
from utils import save_images

Quality = Dict[str, Dict[str, float]]  # by metric, and then by "generated" or "real"

SAMPLES_PER_CLASS = 10
GRID_RECALIBRATION_BATCH_SIZE = 100  # small, since there are many grids
MAX_BEST_DISTANCE_RATIO = 0.8  # over the last distance, for an earlier checkpoint to be kept
MAX_DISTANCE_RATIO = 10  # the samples' Fréchet distance over that of real images
MIN_AGREEMENT_RATIO = 0.75  # the same for the label agreement
MIN_STDDEV_RATIO = 0.35  # the same for the within-class standard deviation
TREND_START_FRACTION = 0.6  # of the run
IMPROVEMENT_RATIO = 0.9  # the last distance over the one at that point
CURVES_NOTE = "A GAN's losses do not measure its quality. The Fréchet distance does."


def is_grid_due(run: Run, step: int) -> bool:
    """By default grids are more frequent early on. `write_report` saves the last step's."""
    default_interval = 5 if step < 50 else 25 if step < 300 else 100
    return step % run.config.runtime.get("sample_every", default_interval) == 0 and step < run.steps


def save_progress_grid(run: TrainingRun, loop: TrainingLoop, ema: GeneratorEma) -> None:
    """Saves a grid of the EMA's samples, if one is due."""
    if is_grid_due(run.stored, loop.step):
        generate = partial(ema.generate, ema.compute_weights(loop, GRID_RECALIBRATION_BATCH_SIZE))
        _save_grid(run.stored, loop.step, run.recipe.z_dim, generate, loop.metrics_log)


def write_report(generator: Generator, dataset: Dataset) -> None:
    """Writes the saved `generator`'s grid, the figures and results.json."""
    run = generator.run
    train = dataset.train
    log = MetricsLog(run.path, run.checkpoints.read_state().metrics, run.steps + 1)
    samples = _save_grid(run, run.steps, generator.z_dim, generator.generate, log)
    rows = samples.reshape(-1, SAMPLES_PER_CLASS, *samples.shape[2:])
    row_names = np.resize(generator.class_names, len(rows) if generator.class_names else 0).tolist()
    with skip_if_locked(run.path / run_files.ANNOTATED_GRID) as path:
        figures.save_annotated_grid(path, rows, row_names, train, run.steps)
    with skip_if_locked(run.path / run_files.ANIMATION) as path:
        figures.save_progress_gif(path, list_saved_grids(run))
    plots.save_curves(run.path / run_files.CURVES, log.rows, CURVES_NOTE)

    distances = get_series(log.rows, "frechet_distance")
    if not _is_earlier_step_better(distances):
        remove_path(run.path / run_files.BEST_CHECKPOINT)
    last_row = log.rows[-1]
    quality = {
        name: {"generated": last_row[name], "real": last_row[real_name]}
        for name, real_name in REAL_METRICS.items()
        if real_name in last_row
    }
    labels = np.arange(len(samples)).repeat(samples.shape[1])
    sample_stddev = compute_within_class_stddev(np.concatenate(samples), labels)
    real_stddev = compute_within_class_stddev(train.images, train.labels)
    run.write_results(
        last_metrics=compute_recent_means(log.rows),
        quality=quality,
        trend=describe_trend(distances),
        warnings=diagnose_failures(quality, sample_stddev / (real_stddev or np.nan)),
    )


def _save_grid(run: Run, step: int, z_dim: int, generate: Callable, log: MetricsLog) -> np.ndarray:
    """Saves samples with a row per class, and returns them as `[classes, count, ...]`."""
    label_width = 0 if run.config.settings["unconditional"] else len(run.config.class_names)
    class_count = label_width or 1
    count = SAMPLES_PER_CLASS * (class_count if class_count > 1 else 10)
    z = sample_latents(np.random.RandomState(0), count, z_dim)
    y = np.eye(class_count, label_width)[np.arange(count) % class_count]
    samples = group_by_class(generate(z, y), class_count)

    column_count = SAMPLES_PER_CLASS * math.ceil(class_count / MAX_GRID_ROWS)
    size = [math.ceil(count / column_count), column_count]
    step_path = run.path / run_files.GRIDS / f"step_{step:06d}.png"
    for path in (step_path, run.path / run_files.LATEST_GRID):
        with skip_if_locked(path), write_atomically(path) as temp_path:
            save_images(np.concatenate(samples), size, temp_path, (0, 255))
    log.add_image(step, "samples", step_path)
    return samples


def _is_earlier_step_better(distances: Dict[int, float]) -> bool:
    values = list(distances.values())
    return any(value <= MAX_BEST_DISTANCE_RATIO * values[-1] for value in values[:-1])


def describe_trend(distances: Dict[int, float]) -> str:
    """One sentence on the end of the quality curve, from its `distances` by step."""
    if len(distances) < 2:
        return "The run is too short to have a quality curve."
    *earlier_steps, last_step = distances
    best_step = min(earlier_steps, key=distances.__getitem__)
    lowest = distances[best_step]
    if _is_earlier_step_better(distances):
        return f"Step {best_step:,} was better, at {lowest:.2f}: use it with --checkpoint best."
    # The learning rate decays, so every curve is flat at its very end.
    step = min(earlier_steps, key=lambda step: abs(step - TREND_START_FRACTION * last_step))
    is_improving = distances[last_step] < IMPROVEMENT_RATIO * distances[step]
    trend = "was still" if is_improving else "had stopped"
    return f"It {trend} improving: the distance was {distances[step]:.2f} at step {step:,}."


def diagnose_failures(quality: Quality, stddev_ratio: float) -> List[str]:
    """Warnings for the user. `stddev_ratio` compares the samples' diversity with the data's."""
    ratios = {name: pair["generated"] / (pair["real"] or np.nan) for name, pair in quality.items()}
    warnings = []
    if ratios.get("frechet_distance", 1) > MAX_DISTANCE_RATIO:
        warnings.append(
            f"The samples are poor: their Fréchet distance is {ratios['frechet_distance']:.0f} "
            "times that of real images. Try more steps, another --seed or a lower --lr."
        )
    if ratios.get("label_agreement", 1) < MIN_AGREEMENT_RATIO:
        warnings.append(
            "Many samples do not match their labels. "
            "Try more steps, or a larger weight for --wrong-labels."
        )
    if stddev_ratio < MIN_STDDEV_RATIO:
        warnings.append(
            f"Mode collapse: within a class the samples vary only {stddev_ratio:.0%} as much as "
            "real images. That is usual after very few steps."
        )
    return warnings


def print_results(run: Run) -> None:
    results = run.read_results()
    for warning in results["warnings"]:
        logger.warning(warning)
    print(f"Trained for {results['steps']:,} steps in {results['train_seconds']:.0f} s")
    for name, pair in results.get("quality", {}).items():
        print(f"{plots.PANEL_TITLES[name]}: {pair['generated']:.3f}; real {pair['real']:.3f}")
    print(results.get("trend", "The run has no quality curve."))
    print(f"See the sample grids, progress.gif and curves.png in {run.path}")
