"""Compares runs in a table and a figure. Runs that differ only by seed form one group."""

import math
from pathlib import Path
from typing import Dict, List, Optional, Sequence

import numpy as np
import pandas as pd
from PIL import Image

from harness import outputs
from harness.errors import UserError, format_training_command
from harness.filesystem import get_natural_sort_key, read_json
from harness.logs import logger
from harness.runs import plots
from harness.runs.directory import EVALUATION_FILE, Run, list_finished_runs, read_run

Groups = Dict[str, List[Run]]  # by the settings that distinguish them
MAX_COLUMNS = 6  # of sample grids


def compare_runs(network: str, paths: Sequence[Path], out: Path, csv: Optional[Path]) -> None:
    """Compares the runs at or in `paths`. Prints the table, and writes `out` and `csv`."""
    outputs.check_suffix(out, ".png")
    if csv:
        outputs.check_suffix(csv, ".csv")
    groups = _group_runs(_find_runs(network, paths))
    scores = pd.DataFrame(_read_scores(run) for runs in groups.values() for run in runs)
    grouped = scores.groupby(np.repeat(list(groups), list(map(len, groups.values()))), sort=False)
    means = grouped.mean()
    stddevs = grouped.std()
    table = pd.DataFrame(
        {
            "settings": list(groups),
            "seeds": list(map(len, groups.values())),
            "runs": [" ".join(run.path.name for run in runs) for runs in groups.values()],
        },
        means.index,
    )

    # A column's name is "metric" or "metric, by CLASSIFIER". Each classifier gets its own table.
    sections: Dict[str, pd.DataFrame] = {}
    for column in scores:
        metric, _, source = column.partition(", ")
        section = sections.setdefault(source, table.iloc[:, : 1 if source else None].copy())
        section[metric] = list(map(_format_score, means[column], stddevs[column]))
    for source, section in sections.items():
        print(f"\nEvaluated {source}\n" * bool(source) + section.to_string(index=False))

    if csv:
        table = table.join(means).join(stddevs.add_suffix(" (std)"))
        outputs.save_csv(csv, [list(table), *table.fillna("").values])
    _save_figure(out, groups)
    logger.info(f"The figure is in {out}")


def _find_runs(network: str, paths: Sequence[Path]) -> List[Run]:
    runs = [] if paths else list_finished_runs(network)
    for path in paths:
        is_parent = path.is_dir() and not (path / "config.json").exists()
        found = list_finished_runs(network, path) if is_parent else [read_run(path)]
        if not found or found[0].config.network != network or not found[0].finished:
            raise UserError(f"{path} is not a finished {network} run, and does not contain one")
        runs += found
    if not runs:
        raise UserError(f"no finished run to compare; run `{format_training_command(network)}`")
    unique = {run.path.resolve(): run for run in runs}
    return sorted(unique.values(), key=lambda run: get_natural_sort_key(run.path))


def _group_runs(runs: List[Run]) -> Groups:
    """Names each group by its settings that differ from the most common value."""
    settings = pd.DataFrame(map(_format_settings, runs)).fillna("-")
    common = settings.apply(lambda column: max(column, key=list(column).count))
    groups: Groups = {}
    for run, (_, row) in zip(runs, settings.iterrows()):
        differences = [f"{name}={value}" for name, value in row[row != common].items()]
        groups.setdefault(" ".join(differences) or "(baseline)", []).append(run)
    varied = common[settings.nunique() > 1]
    if len(varied):
        print("Baseline:", *(f"{name}={value}" for name, value in varied.items()))
    return groups


def _format_settings(run: Run) -> Dict[str, str]:
    """Includes the data's fingerprint, and the number of weights, which reveals most edits."""
    config = run.config
    cells = {name: str(value) for name, value in config.settings.items() if value is not None}
    del cells["seed"]
    cells["data"] = f"{Path(config.data.path or 'MNIST').name}#{config.data.fingerprint[:6]}"
    cells["pictures"] = config.preprocessing.kind
    cells["weights"] = f"{sum(map(np.prod, run.read_graph().weight_shapes.values())):.0f}"
    return cells


def _read_scores(run: Run) -> Dict[str, float]:
    results = run.read_results()
    scores = {name: pair["generated"] for name, pair in results.get("quality", {}).items()}
    if "test_accuracy" in results:
        scores["test_accuracy"] = results["test_accuracy"]
    scores["seconds"] = results["train_seconds"]
    if (run.path / EVALUATION_FILE).exists():
        for source, evaluation in read_json(run.path / EVALUATION_FILE).items():
            if evaluation["step"] == run.steps:
                for name, pair in evaluation["scores"].items():
                    scores[f"{name}, {source}"] = pair["generated"]
    return scores


def _format_score(mean: float, stddev: float) -> str:
    if math.isnan(mean):
        return "-"
    digits = 4 if mean < 10 else 1
    return f"{mean:.{digits}f}" + ("" if math.isnan(stddev) else f" ± {stddev:.{digits}f}")


def _read_metrics(run: Run) -> pd.DataFrame:
    path = run.path / "metrics.csv"
    try:
        return pd.read_csv(path, dtype=float).dropna(subset=["step"])
    except (ValueError, KeyError) as error:
        raise UserError(f"{path} has been modified; restore it from a copy") from error


def _save_figure(path: Path, groups: Groups) -> None:
    """Each group's first sample grid, and a panel per metric with the mean over its seeds."""
    frames = [
        pd.concat(map(_read_metrics, runs)).groupby("step").mean() for runs in groups.values()
    ]
    metrics = [name for name in pd.concat(frames) if not name.startswith("real_")]
    grids = [runs[0].path / "samples.png" for runs in groups.values()]
    heights = [
        3 * math.ceil(len(grids) / MAX_COLUMNS) * grids[0].exists() + 0.01,
        3 * math.ceil(len(metrics) / 3),
        0.3 + 0.25 * len(groups),
    ]
    with plots.create_figure(path, 14, sum(heights)) as figure:
        top, middle, bottom = figure.subfigures(3, height_ratios=heights)
        panels = {
            metric: middle.add_subplot(math.ceil(len(metrics) / 3), 3, index)
            for index, metric in enumerate(metrics, 1)
        }
        legend = bottom.subplots()
        for index, (name, frame, grid) in enumerate(zip(groups, frames, grids)):
            style = {"color": f"C{index}", "linestyle": ["-", "--", ":"][index // 10 % 3]}
            legend.plot([], label=f"{index + 1}: {plots.format_label(name, 150)}", **style)
            for metric in frame.columns.intersection(metrics):
                series = frame[metric].dropna()
                plots.plot_curve(
                    panels[metric], metric, series.index.values, series.values, **style
                )
                panels[metric].set_title(plots.PANEL_TITLES.get(metric, metric))
            if grid.exists():
                axes = top.add_subplot(math.ceil(len(grids) / MAX_COLUMNS), MAX_COLUMNS, index + 1)
                axes.imshow(Image.open(grid))
                axes.set_title(index + 1, color=style["color"], weight="bold")
                axes.set_axis_off()
        legend.legend(loc="center", prop=plots.find_font("".join(groups)), frameon=False)
        legend.set_axis_off()
