"""Figures of a classifier's errors."""

import math
from pathlib import Path
from typing import List, Sequence

import numpy as np

from harness.filesystem import skip_if_locked
from harness.runs.plots import create_figure, find_font, format_label, set_class_ticks

MAX_MISCLASSIFIED_IMAGES = 60
MAX_TICK_COUNT = 64
ROW_HEIGHT = 1.3  # inches, for an image and its two labels


def save_confusion(path: Path, confusion: np.ndarray, class_names: Sequence[str]) -> None:
    """Plots `confusion[label, prediction]`. The color scale is logarithmic, so errors show."""
    count = len(class_names)
    size = 3 + 0.3 * min(count, MAX_TICK_COUNT)
    shades = np.log1p(confusion)
    with skip_if_locked(path), create_figure(path, size, size) as figure:
        axes = figure.subplots()
        axes.imshow(shades, cmap="Blues", vmin=0)
        axes.set(xlabel="predicted class", ylabel="true class")
        stride = math.ceil(count / MAX_TICK_COUNT)
        names = class_names[::stride]
        for axis in (axes.xaxis, axes.yaxis):
            set_class_ticks(axis, range(0, count, stride), names)
        axes.tick_params(
            "x", labelrotation=90 if max(map(len, map(format_label, names))) > 2 else 0
        )
        for row, column in np.argwhere(confusion) if stride == 1 else []:
            color = "white" if shades[row, column] > 0.6 * shades.max() else "black"
            axes.text(
                column, row, confusion[row, column], c=color, ha="center", va="center", size=8
            )


def save_misclassified(
    path: Path, images: np.ndarray, labels: List[str], predictions: List[str]
) -> None:
    """Plots the first of `images`, each under its true and its predicted class."""
    count = min(len(images), MAX_MISCLASSIFIED_IMAGES)
    height = ROW_HEIGHT * max(1, math.ceil(count / 10))
    with skip_if_locked(path), create_figure(path, 11, 0.6 + height) as figure:
        axes = figure.subplots()
        for index in range(count):
            row, x = divmod(index, 10)
            y = ROW_HEIGHT * row
            extent = (x, x + 0.8, y + 1.2, y + 0.4)
            axes.imshow(images[index], "gray", vmin=0, vmax=255, extent=extent)
            for offset, names, color in [(0.17, labels, "black"), (0.34, predictions, "red")]:
                label = format_label(names[index], 12)
                axes.text(x + 0.4, y + offset, label, font=find_font(label), c=color, ha="center")
        axes.set(xlim=(-0.1, 9.9), ylim=(height, 0))
        axes.set_axis_off()
        figure.suptitle(
            f"{count} of {len(images):,} misclassified images: true class (black), prediction (red)"
        )
