"""A worker process of `speed.py`. For each input line, it times its task and prints the result."""

import resource
import statistics
import sys
from timeit import timeit

MEASUREMENT_SECONDS = 0.3
MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


def main() -> None:
    implementation, task, batch_size, run = sys.argv[1:]
    if implementation == "torch":  # its environment has no TensorFlow, and ours has no PyTorch
        from benchmarks import torch_tasks

        run_task = torch_tasks.build_task(task, int(batch_size))
    else:
        from benchmarks import tensorflow_tasks

        run_task = tensorflow_tasks.build_task(
            task, int(batch_size), run, implementation != "unoptimized"
        )

    for _ in sys.stdin:
        durations: list = []
        while sum(durations) < MEASUREMENT_SECONDS:
            durations.append(timeit(run_task, number=1))
        # The median ignores a short task's first call, which finds the CPU caches cold.
        milliseconds = 1000 * statistics.median(durations)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MEGABYTE
        print([milliseconds, megabytes], flush=True)


if __name__ == "__main__":
    main()
