"""A GAN run's outputs: sample grids from fixed latent vectors, figures, results and warnings."""

import math
from typing import Dict, List

import numpy as np

from dcgan import figures
from dcgan.inference import Generator, list_saved_grids, sample_latents
from dcgan.metrics import compute_within_class_stddev
from dcgan.quality import CLEARLY_LOWER_RATIO, SampleFunction
from harness.filesystem import skip_if_locked, write_atomically
from harness.imaging.grids import MAX_GRID_ROWS, group_by_class
from harness.logs import logger
from harness.runs import plots
from harness.runs.directory import Run
from harness.training import TrainingRun
from utils import save_images

Quality = Dict[str, Dict[str, float]]  # by metric, and then by "generated" or "real"

SAMPLES_PER_CLASS = 10
MAX_DISTANCE_RATIO = 10  # the samples' Fréchet distance over that of real images
MIN_AGREEMENT_RATIO = 0.75  # the same for the label agreement
MIN_STDDEV_RATIO = 0.35  # the same for the within-class standard deviation
TREND_START_FRACTION = 0.6  # of the run
IMPROVEMENT_RATIO = 0.9  # the last distance over the one at that point
CURVES_NOTE = "A GAN's losses do not measure its quality. The Fréchet distance does."


def should_save_grid(run: TrainingRun) -> bool:
    """By default grids are more frequent early on. `write_report` saves the last step's."""
    default_interval = 5 if run.step < 50 else 25 if run.step < 300 else 100
    interval = run.stored_run.config.runtime.get("sample_every", default_interval)
    return run.step % interval == 0 and run.step < run.recipe.steps


def save_grid(run: TrainingRun, sample: SampleFunction) -> np.ndarray:
    """Saves samples with a row per class, and returns them as `[classes, count, 28, 28]`."""
    class_count = 1 if run.recipe.unconditional else len(run.dataset.class_names)
    count = SAMPLES_PER_CLASS * (class_count if class_count > 1 else 10)
    z = sample_latents(np.random.RandomState(0), count, run.recipe.z_dim)
    y = run.recipe.select_labels(np.eye(class_count)[np.arange(count) % class_count])
    samples = group_by_class(sample(z, y), class_count)

    column_count = SAMPLES_PER_CLASS * math.ceil(class_count / MAX_GRID_ROWS)
    size = [math.ceil(count / column_count), column_count]
    step_path = run.stored_run.path / "samples" / f"step_{run.step:06d}.png"
    for path in (step_path, run.stored_run.path / "samples.png"):
        with skip_if_locked(path), write_atomically(path) as temp_path:
            save_images(np.concatenate(samples), size, temp_path, (0, 255))
    run.metrics_log.add_image(run.step, "samples", step_path)
    return samples


def write_report(run: TrainingRun, generator: Generator) -> None:
    """Writes the last grid, from the saved `generator`, the figures and results.json."""
    directory = run.stored_run.path
    train = run.dataset.train
    samples = save_grid(run, generator.generate)
    rows = samples.reshape(-1, SAMPLES_PER_CLASS, 28, 28)
    row_names = np.resize(generator.class_names, len(rows) if generator.class_names else 0).tolist()
    with skip_if_locked(directory / "samples-annotated.png") as path:
        figures.save_annotated_grid(path, rows, row_names, train, run.step)
    with skip_if_locked(directory / "progress.gif") as path:
        figures.save_progress_gif(path, list_saved_grids(run.stored_run))
    plots.save_curves(directory / "curves.png", run.metrics_log.rows, CURVES_NOTE)

    last_row = run.metrics_log.rows[-1]
    quality = {
        name: {"generated": value, "real": last_row[f"real_{name}"]}
        for name, value in last_row.items()
        if f"real_{name}" in last_row
    }
    labels = np.arange(len(samples)).repeat(samples.shape[1])
    sample_stddev = compute_within_class_stddev(np.concatenate(samples), labels)
    real_stddev = compute_within_class_stddev(train.images, train.labels)
    run.write_results(
        last_metrics=run.metrics_log.compute_recent_means(),
        quality=quality,
        trend=describe_trend(run.metrics_log.get_series("frechet_distance")),
        warnings=diagnose_failures(quality, sample_stddev / (real_stddev or np.nan)),
    )


def describe_trend(distances: Dict[int, float]) -> str:
    """One sentence on the end of the quality curve, from its `distances` by step."""
    if len(distances) < 2:
        return "The run is too short to have a quality curve."
    *earlier_steps, last_step = distances
    best_step = min(earlier_steps, key=distances.__getitem__)
    lowest = distances[best_step]
    if lowest <= CLEARLY_LOWER_RATIO * distances[last_step]:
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
        warnings.append("Many samples do not match their labels. Try more steps or --wrong-labels.")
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
