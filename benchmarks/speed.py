"""Benchmarks this project, its unoptimized graphs, and PyTorch, interleaved within one run.

Prints a Markdown table. A ratio is the time in the column before it over the project's time.
"""

import argparse
import json
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen, check_output
from typing import Dict, Iterable, Iterator, Tuple

import numpy as np

ROUND_COUNT = 5
# A color task is the `tuned` recipe on 32×32×3 images.
BATCH_SIZES = {
    "cnn-original": [50],
    "cnn-tuned": [128],
    "cnn-color": [128],
    "dcgan-original": [64],
    "dcgan-tuned": [64],
    "dcgan-color": [64],
    "classify": [1, 1000],
    "sample": [1, 1000],
}
# An inference task loads a run of one step, from this script.
TRAINING_SCRIPTS = {"classify": "train_cnn.py", "sample": "train_dcgan.py"}
# For oneDNN, PyTorch's own kernels and its MKL. TensorFlow 1.15 has no such setting.
AVX2_LIMIT = ("ONEDNN_MAX_CPU_ISA=AVX2", "ATEN_CPU_CAPABILITY=avx2", "MKL_ENABLE_INSTRUCTIONS=AVX2")
CPU_INFO = Path("/proc/cpuinfo")
Command = Tuple[str, ...]  # the arguments of env(1): variables, and then a program
Measurement = Tuple[float, float]  # milliseconds per call, and peak memory in megabytes


def iterate_backends(python: str) -> Iterator[Tuple[str, Command, Command]]:
    """For the TensorFlow of `python`: each backend's name, its variables, and PyTorch's."""
    query = "from harness.tensorflow import tf; print(tf.__version__)"
    version = check_output([python, "-c", query], text=True).strip()
    if version.startswith("1."):
        yield version, (), ()
        return
    yield f"{version}, oneDNN off", ("TF_ENABLE_ONEDNN_OPTS=0",), ()
    yield f"{version}, oneDNN on", ("TF_ENABLE_ONEDNN_OPTS=1",), ()
    if CPU_INFO.exists() and re.search("avx512|avx_vnni", CPU_INFO.read_text()):
        yield f"{version}, oneDNN on, AVX2", ("TF_ENABLE_ONEDNN_OPTS=1", *AVX2_LIMIT), AVX2_LIMIT


def run_benchmark(commands: Iterable[Command], *task: str) -> Dict[Command, Measurement]:
    """The median measurement of each distinct worker command. The workers take turns."""
    with ExitStack() as stack:
        workers = {}
        for command in set(commands):
            arguments = ["env", "CUDA_VISIBLE_DEVICES=-1", *command, *task]
            workers[command] = stack.enter_context(
                Popen(arguments, stdin=PIPE, stdout=PIPE, text=True)
            )
        rounds = [[_read_measurement(w) for w in workers.values()] for _ in range(ROUND_COUNT + 1)]
    # The first round is a warm-up, which runs while other workers are still starting.
    return dict(zip(workers, np.median(rounds[1:], axis=0)))


def _read_measurement(worker: Popen) -> Measurement:
    assert worker.stdout
    print(file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="an interpreter with PyTorch")
    parser.add_argument(
        "--also", action="append", default=[], help="an interpreter with another TensorFlow"
    )
    parser.add_argument("--tasks", nargs="+", choices=BATCH_SIZES, default=BATCH_SIZES)
    args = parser.parse_args()

    rows = {}  # by backend: the worker of each column
    worker = ("-m", "benchmarks.worker")
    for python in [sys.executable, *args.also]:
        for backend, variables, torch_variables in iterate_backends(python):
            rows[backend] = [
                (*variables, python, *worker, name) for name in ("project", "unoptimized")
            ]
            if args.torch:
                rows[backend].append((*torch_variables, args.torch, *worker, "torch"))

    print("| Task | Batch | TensorFlow | Project | Unoptimized | Ratio | PyTorch | Ratio |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for task in args.tasks:
        with tempfile.TemporaryDirectory() as run:
            if task in TRAINING_SCRIPTS:
                check_output([sys.executable, TRAINING_SCRIPTS[task], "--steps=1", "--out", run])
            for batch_size in BATCH_SIZES[task]:
                results = run_benchmark(sum(rows.values(), []), task, str(batch_size), run)
                for backend, commands in rows.items():
                    project, *others = (results[command] for command in commands)
                    cells = [task, batch_size, backend, _format_measurement(*project)]
                    for other in others:
                        cells += [_format_measurement(*other), f"{other[0] / project[0]:.2f}"]
                    print("", *cells, "", sep=" | ", flush=True)


def _format_measurement(milliseconds: float, megabytes: float) -> str:
    return f"{milliseconds:.{2 if milliseconds < 10 else 1}f} ms, {megabytes:.0f} MB"


if __name__ == "__main__":
    main()
