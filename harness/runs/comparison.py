"""`compare`: tables of the groups' scores, the diffs between their code, and a figure."""

import math
from pathlib import Path
from typing import Callable, Dict, Iterable, List, Optional, Sequence

import pandas as pd

from harness import outputs
from harness.logs import logger
from harness.runs.comparison_figure import save_comparison_figure
from harness.runs.directory import Run
from harness.runs.evaluations import Score
from harness.runs.grouping import Group, Runs, find_runs, format_cells, group_runs, unify_names
from harness.runs.source import iterate_diffs, read_stored_source

STATISTIC_SUFFIXES = {"mean": "", "std": " (std)", "count": " (runs)"}  # of the CSV's columns


def compare_runs(
    network: str,
    iterate_scores: Callable[[Run], Iterable[Score]],
    paths: Sequence[Path],
    out: Path,
    csv: Optional[Path],
) -> None:
    """Compares the runs at or below `paths`. Prints the tables, and writes `out` and `csv`."""
    outputs.check_suffix(out, ".png", ".pdf")
    if csv:
        outputs.check_suffix(csv, ".csv")
    runs, errors = find_runs(network, paths)
    groups, baseline = group_runs(runs)
    scores = _tabulate_scores(runs, iterate_scores)
    group_names = {name: group.name for group in groups for name in group.runs}
    statistics = {name: scores.groupby(group_names).agg(name) for name in STATISTIC_SUFFIXES}
    table = pd.DataFrame(
        [[group.name, len(group.runs), " ".join(group.runs)] for group in groups],
        [group.name for group in groups],
        ["settings", "seeds", "runs"],
    )

    if baseline:
        print("Baseline:", format_cells(baseline))
    _print_tables(table, statistics)
    for name, run in runs.items():
        if not run.finished:
            state = "diverged" if run.has_diverged else "is unfinished"
            print(f"{name} {state}, so it has no scores in the row {group_names[name]}")
    for error in errors:
        print(f"Not compared: {error}")
    if "code" in baseline:
        _print_diffs(groups, runs, baseline["code"])

    if csv:
        for name, suffix in STATISTIC_SUFFIXES.items():
            table = table.join(statistics[name].add_suffix(suffix))
        rows = [["" if pd.isna(cell) else cell for cell in row] for row in table.values]
        outputs.save_csv(csv, [list(table), *rows])
    save_comparison_figure(out, groups)
    logger.info(f"The figure is in {out}")


def _tabulate_scores(runs: Runs, iterate_scores: Callable[[Run], Iterable[Score]]) -> pd.DataFrame:
    """A row per run, and a column per metric and setup, named "METRIC, SETUP".

    A score from the end of training is named "METRIC" alone if its setup is the same in all runs.
    """
    scores = {name: list(iterate_scores(run)) for name, run in runs.items() if run.finished}
    training_scores = [score for row in scores.values() for score in row if not score.is_evaluation]
    all_setups = [score.setup for row in scores.values() for score in row]
    setup_names = dict(zip(all_setups, unify_names(all_setups)))
    rows = []
    for name, run in runs.items():
        row = {}
        for metric, setup, value, is_evaluation in scores.get(name, []):
            setups = {score.setup for score in training_scores if score.metric == metric}
            is_shared = len(setups) == 1 and not is_evaluation
            row[metric if is_shared else f"{metric}, {setup_names[setup]}"] = value
        row["seconds"] = run.read_results()["train_seconds"] if run.finished else math.nan
        rows.append(row)
    table = pd.DataFrame(rows, list(runs))
    return table[sorted(table, key=lambda column: column == "seconds")]


def _print_tables(table: pd.DataFrame, statistics: Dict[str, pd.DataFrame]) -> None:
    """The main table, and one for each setup that not every score shares."""
    sections = {"": table.copy()}
    for column in statistics["mean"]:
        metric, _, setup = column.partition(", ")
        section = sections.setdefault(setup, table[["settings", "seeds"]].copy())
        values = (statistic.loc[table.index, column] for statistic in statistics.values())
        section[metric] = list(map(_format_score, *values, table["seeds"]))
    for setup, section in sections.items():
        if setup:
            section = section[(section.iloc[:, 2:] != "-").any(axis=1)]
        print(f"\nEvaluated {setup}\n" * bool(setup) + section.to_string(index=False))


def _format_score(mean: float, stddev: float, run_count: int, seed_count: int) -> str:
    if not run_count:
        return "-"
    digits = 4 if mean < 10 else 1
    text = f"{mean:.{digits}f}" + f" ± {stddev:.{digits}f}" * int(run_count > 1)
    return text if run_count == seed_count else f"{text} ({run_count} of {seed_count})"


def _print_diffs(groups: List[Group], runs: Runs, baseline_name: str) -> None:
    baseline = read_stored_source(runs[baseline_name].path)
    for name in dict.fromkeys(group.cells["code"] for group in groups):
        if name == baseline_name:
            continue
        variant = read_stored_source(runs[name].path)
        diffs = list(iterate_diffs(baseline, variant)) if baseline and variant else []
        for file, diff in diffs:
            print(f"\ncode={name}, in {file}:\n{diff}")
        if not diffs:
            print(f"\ncode={name} may differ from code={baseline_name}; no stored source shows how")
