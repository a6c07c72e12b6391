"""Finds runs, and groups those that differ only by seed."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterable, Iterator, List, Sequence, Tuple

import pandas as pd

from harness import run_files
from harness.errors import UserError, format_training_command
from harness.filesystem import get_natural_sort_key, is_run_directory, is_symlink_cycle
from harness.runs.directory import RUNS_DIRECTORY, Run, read_run
from harness.runs.evaluations import format_identifier
from harness.runs.serialized_graph import read_graph_key
from harness.runs.source import get_source_key, read_stored_source

Runs = Dict[str, Run]  # by their path below the directory that they all share
Cells = Dict[str, str]  # the settings, the data and the code, as text


@dataclass(frozen=True)
class Group:
    runs: Runs
    cells: Cells  # those that vary between the groups
    name: str  # those that differ from the baseline


def find_runs(network: str, paths: Sequence[Path]) -> Tuple[Runs, List[str]]:
    """The runs of `network` at or below `paths`, and an error for each that cannot be read."""
    runs = {}
    errors = []
    for path in paths or [RUNS_DIRECTORY]:
        found = []
        for directory in _iterate_run_directories(path):
            try:
                run = read_run(directory)
                if run.finished:
                    run.read_results()
                found += [run] * (run.config.network == network)
            except UserError as error:
                errors.append(str(error))
        if not found:
            remedy = errors[-1] if errors else f"run `{format_training_command(network)}`"
            raise UserError(f"{path} is not a {network} run, and does not contain one; {remedy}")
        runs.update({run.path.resolve(): run for run in found})
    absolute_paths = {Path(os.path.abspath(run.path)): run for run in runs.values()}
    parent = os.path.commonpath([path.parent for path in absolute_paths])
    ordered = sorted(absolute_paths, key=get_natural_sort_key)
    return {path.relative_to(parent).as_posix(): absolute_paths[path] for path in ordered}, errors


def group_runs(runs: Runs) -> Tuple[List[Group], Cells]:
    """The groups, and the baseline: the most common value of each cell that varies."""
    table = pd.DataFrame(map(_format_settings, runs.values()), list(runs)).fillna("-")
    for column in table.columns.intersection(["data", "init_from"]):
        table[column] = unify_names(table[column])
    table["code"] = _name_code_variants(runs, table)
    # A seed that occurs again, as in a copy of a run, is no new sample. Finished runs count first.
    counts: Counter = Counter()
    repeats = {}
    for name in sorted(runs, key=lambda name: not runs[name].finished):
        key = (*table.loc[name], runs[name].config.settings["seed"])
        counts[key] += 1
        repeats[name] = str(counts[key])
    table["repeat"] = pd.Series(repeats)

    table = table.loc[:, table.nunique() > 1]
    baseline = {name: Counter(table[name]).most_common(1)[0][0] for name in table}
    groups: Dict[str, Group] = {}
    for name, run in runs.items():
        cells = table.loc[name].to_dict()
        differences = {key: value for key, value in cells.items() if value != baseline[key]}
        label = format_cells(differences) or "(baseline)"
        groups.setdefault(label, Group({}, cells, label)).runs[name] = run
    return list(groups.values()), baseline


def unify_names(texts: Iterable[str]) -> List[str]:
    """Gives each `NAME#CHECKSUM` the first name with that checksum, since files may be renamed."""
    names: Dict[str, str] = {}
    return [
        re.sub(r"\S+#([0-9a-f]{6,})", lambda match: names.setdefault(match[1], match[0]), text)
        for text in texts
    ]


def format_cells(cells: Cells) -> str:
    return " ".join(f"{name}={value}" for name, value in cells.items())


def _iterate_run_directories(path: Path) -> Iterator[Path]:
    if is_run_directory(path):
        yield path
    for child in path.glob("[!.]*/"):
        if child.is_dir() and not is_symlink_cycle(child):
            yield from _iterate_run_directories(child)


def _format_settings(run: Run) -> Cells:
    config = run.config
    cells = {name: str(value) for name, value in config.settings.items() if value is not None}
    del cells["seed"]
    if "init_checksum" in cells:
        cells["init_from"] = format_identifier(cells["init_from"], cells.pop("init_checksum"))
    cells["data"] = format_identifier(config.data.path or "MNIST", run.compute_data_checksum())
    cells["plain_ops"] = str(config.runtime.get("plain_ops", False))  # it changes `seconds`
    cells["pictures"] = config.preprocessing.kind
    cells["image_shape"] = "x".join(map(str, config.preprocessing.image_shape))
    return cells


def _name_code_variants(runs: Runs, settings: pd.DataFrame) -> List[str]:
    """For each run, the name of the first run that has the same code.

    It compares the stored source or, for a legacy format without one, the graphs. A model that was
    replaced in a notebook is not in the source, so equal settings must also give equal graphs.
    """
    first_names: dict = {}
    first_graphs: dict = {}
    names = []
    for name, run in runs.items():
        source_key = get_source_key(read_stored_source(run.path))
        version, graph_key = read_graph_key(run.path / run_files.GRAPH)
        # The same code gives another graph under another TensorFlow.
        first_graph = first_graphs.setdefault((source_key, version, *settings.loc[name]), graph_key)
        is_source_enough = source_key and graph_key == first_graph
        key = source_key, None if is_source_enough else graph_key
        names.append(first_names.setdefault(key, name))
    return names
