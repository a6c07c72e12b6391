"""The figure of `compare`: each group's sample grid, and its mean curves."""

import math
import textwrap
from pathlib import Path
from typing import List

import pandas as pd
from PIL import Image

from harness import run_files
from harness.errors import UserError
from harness.runs import plots
from harness.runs.directory import Run
from harness.runs.grouping import Group, format_cells
from harness.runs.metrics import REAL_METRICS

GRIDS_PER_ROW = 6
PANELS_PER_ROW = 3
LEGEND_WIDTH = 150  # characters


def save_comparison_figure(path: Path, groups: List[Group]) -> None:
    """A group's curves are the mean of its finished runs or, without any, those of its first."""
    members = [
        [run for run in group.runs.values() if run.finished] or list(group.runs.values())[:1]
        for group in groups
    ]
    frames = [pd.concat(map(_read_metrics, runs)).groupby("step").mean() for runs in members]
    names = dict.fromkeys(name for frame in frames for name in frame)
    metrics = [name for name in names if name not in REAL_METRICS.values()]
    grids = [runs[0].path / run_files.LATEST_GRID for runs in members]
    labels = [
        textwrap.wrap(
            f"{number}: {format_cells(group.cells) or group.name}"
            + ("" if runs[0].finished else " (unfinished)"),
            LEGEND_WIDTH,
        )
        for number, (group, runs) in enumerate(zip(groups, members), 1)
    ]
    grid_row_count = math.ceil(len(grids) / GRIDS_PER_ROW)
    panel_row_count = math.ceil(len(metrics) / PANELS_PER_ROW)
    heights = [
        0.01 + 3 * grid_row_count * any(map(Path.exists, grids)),
        0.01 + 3 * panel_row_count,
        0.3 + 0.25 * sum(map(len, labels)),
    ]
    with plots.create_figure(path, 14, sum(heights)) as figure:
        top, middle, bottom = figure.subfigures(3, height_ratios=heights)
        panels = {
            metric: middle.add_subplot(panel_row_count, PANELS_PER_ROW, number)
            for number, metric in enumerate(metrics, 1)
        }
        legend = bottom.subplots()
        for index, (lines, frame, grid) in enumerate(zip(labels, frames, grids)):
            style = {"color": f"C{index}", "linestyle": ["-", "--", ":"][index // 10 % 3]}
            label = "\n".join(plots.format_label(line, LEGEND_WIDTH) for line in lines)
            legend.plot([], label=label, **style)
            for metric in frame.columns.intersection(metrics):
                series = frame[metric].dropna()
                plots.plot_curve(
                    panels[metric], metric, series.index.values, series.values, **style
                )
                panels[metric].set_title(plots.PANEL_TITLES.get(metric, metric))
            if grid.exists():
                axes = top.add_subplot(grid_row_count, GRIDS_PER_ROW, index + 1)
                axes.imshow(Image.open(grid))
                axes.set_title(index + 1, color=style["color"], weight="bold")
                axes.set_axis_off()
        font = plots.find_font("".join(sum(labels, [])))
        legend.legend(loc="center", prop=font, frameon=False)
        legend.set_axis_off()


def _read_metrics(run: Run) -> pd.DataFrame:
    path = run.path / run_files.METRICS
    try:
        return pd.read_csv(path, dtype=float).dropna(subset=["step"])
    except (ValueError, KeyError, FileNotFoundError) as error:
        if not run.finished:  # it has logged nothing yet
            return pd.DataFrame({"step": []})
        raise UserError(
            f"{path} is missing or has been modified; restore it from a copy"
        ) from error
