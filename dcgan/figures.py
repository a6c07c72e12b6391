"""Figures of a generator's samples."""

from pathlib import Path
from typing import Dict, List

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from harness import outputs
from harness.data.examples import Examples
from harness.imaging.grids import make_grid
from harness.runs import plots

MAX_ROWS = 30
MAX_COLUMNS = 20
MAX_GIF_FRAMES = 60
CAPTION_HEIGHT = 16  # pixels


def save_annotated_grid(
    path: Path, samples: np.ndarray, class_names: List[str], real: Examples, step: int
) -> None:
    """Plots `samples`, `[rows, columns, ...]`, beside as many images from `real`.

    `class_names` has the class of each row, and is empty for an unconditional generator.
    """
    title = f"Generated, step {step:,}"
    if len(samples) > MAX_ROWS or samples.shape[1] > MAX_COLUMNS:
        title += " (cropped)"
    samples = samples[:MAX_ROWS, :MAX_COLUMNS]
    row_count, column_count = samples.shape[:2]
    real_images = np.resize(real.sample(row_count * column_count).images, samples.shape)
    names = class_names[:MAX_ROWS]
    class_indices = dict(zip(real.class_names, real.shuffle_classes()))
    for row, name in enumerate(names):
        start = names[:row].count(name) * column_count  # a class may have several rows
        indices = class_indices[name].take(range(start, start + column_count), mode="wrap")
        real_images[row] = real.images[indices]

    with plots.create_figure(path, 4 + 0.6 * column_count, 1 + 0.38 * row_count) as figure:
        for axes, images, heading in zip(
            figure.subplots(1, 2), [samples, real_images], [title, "Real"]
        ):
            axes.imshow(make_grid(np.concatenate(images), column_count), "gray", vmin=0, vmax=255)
            axes.set(title=heading, xticks=[])
            plots.set_class_ticks(
                axes.yaxis, samples.shape[2] * (np.arange(len(names)) + 0.5), names
            )


def save_progress_gif(path: Path, grids: Dict[int, Path]) -> None:
    """Animates the sample `grids`, which are keyed by step, with the step above each."""
    steps = list(grids)
    frames = []
    for position in np.linspace(0, len(steps) - 1, min(len(steps), MAX_GIF_FRAMES)):
        step = steps[int(position + 0.5)]
        frames.append(ImageOps.expand(Image.open(grids[step]), (0, CAPTION_HEIGHT, 0, 0)))
        ImageDraw.Draw(frames[-1]).text((4, 2), f"step {step:,}", "white")
    outputs.save_gif(path, frames, milliseconds=150)
