"""The two entry points of a training script: `train` for Python, and `main` for the shell."""

from typing import Any, Callable, Mapping, Optional

from harness import cli, fast_ops
from harness.runs.directory import State
from harness.runs.loading import TrainedNetwork
from harness.training.network import Network, TrainingRun
from harness.training.options import parse_flags
from harness.training.recipe import RecipeT
from harness.training.startup import open_run, print_summary


def complete_run(
    network: Network[RecipeT],
    run_training_loop: Callable[[TrainingRun[RecipeT]], None],
    options: Mapping[str, object],
) -> Any:
    """Takes a run from its current state to FINISHED, and returns its trained network."""
    with open_run(network, options) as run:
        if run.stored.state < State.TRAINED:
            run_training_loop(run)
        trained = network.trained_class(run.stored)
        if run.stored.state < State.FINISHED:
            network.write_report(trained, run.dataset)
    return trained


def create_main(
    network: Network, train: Callable[..., TrainedNetwork], description: Optional[str]
) -> Callable[..., None]:
    @cli.wrap_entry_point
    def main(argv: cli.Arguments) -> None:
        options = parse_flags(argv, description, network)
        if options.pop("summary", False):
            return print_summary(network, options)
        fast_ops.configure_allocator()
        with train(**options) as trained:
            network.print_results(trained.run)

    return main
