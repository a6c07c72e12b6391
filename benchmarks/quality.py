"""Trains and evaluates the runs of the quality table. Finished runs in runs/quality/ are reused."""

import argparse
import json
import sys
import time
from pathlib import Path
from subprocess import check_output
from typing import Dict

import pandas as pd

RUNS_DIRECTORY = Path("runs/quality")
# Each row's network, flags and seed count. The recipe is explicit, so that an existing run with
# other settings is rejected and not reused.
ROWS = {
    "cnn-default": ("cnn", "--recipe tuned", 1),
    "cnn-no-validation": ("cnn", "--recipe tuned --validation-fraction 0", 5),
    "cnn-1-epoch": ("cnn", "--recipe tuned --validation-fraction 0 --epochs 1", 3),
    "cnn-original": ("cnn", "--recipe original --validation-fraction 0", 1),
    "dcgan-default": ("dcgan", "--recipe tuned", 3),
    "dcgan-short": ("dcgan", "--recipe tuned --steps 1500", 1),
    "dcgan-original": ("dcgan", "--recipe original", 1),
}


def measure_run(row: str, seed: int) -> Dict[str, float]:
    """Trains one run of `row`, and returns its metrics. A new run also has its wall-clock time."""
    network, flags, _ = ROWS[row]
    run = RUNS_DIRECTORY / f"{row}-{seed}"
    is_new = not run.exists()
    start = time.perf_counter()
    _run_python(f"train_{network}.py {flags} --seed {seed} --out {run}")
    metrics = {"seconds": time.perf_counter() - start} if is_new else {}
    if network == "cnn":
        metrics["accuracy"] = json.loads((run / "results.json").read_text())["test_accuracy"]
        return metrics

    measure_run("cnn-default", 0)  # trains the classifier for `evaluate`, unless it exists
    classifier = RUNS_DIRECTORY / "cnn-default-0"
    output = _run_python(f"-m dcgan evaluate --json --run {run} --classifier {classifier}")
    for name, values in json.loads(output).items():
        for source in ("generated", "real"):
            metrics[f"{source} {name}"] = values[source]
    return metrics


def _run_python(arguments: str) -> bytes:
    return check_output([sys.executable, *arguments.split()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS, help=f"default: all of {', '.join(ROWS)}")
    rows = parser.parse_args().rows
    if not set(rows) <= set(ROWS):
        parser.error(f"rows is {rows}; expected any of {', '.join(ROWS)}")
    for row in rows:
        by_seed = pd.DataFrame(measure_run(row, seed) for seed in range(ROWS[row][2]))
        table = pd.concat([by_seed.agg(["mean", "std"]), by_seed]).T
        print(row, table.round(5).to_string(na_rep=""), sep="\n", flush=True)


if __name__ == "__main__":
    main()
