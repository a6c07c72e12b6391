"""From a script's options to a run that is ready for training."""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Mapping

from harness import fast_ops, run_files
from harness.errors import UserError, format_command, format_training_command
from harness.filesystem import write_bytes
from harness.logs import logger, set_quiet
from harness.runs.checkpoints import DivergenceError
from harness.runs.config import Settings
from harness.runs.directory import Run, State
from harness.tensorflow import tf
from harness.training import output_directory
from harness.training.creation import prepare_new_run
from harness.training.dataset_summary import describe_dataset
from harness.training.model_summary import print_layers
from harness.training.network import Network, TrainingRun
from harness.training.options import validate_options
from harness.training.recipe import RecipeT
from harness.training.resumption import prepare_existing_run
from harness.training.settings import format_overrides


@contextmanager
def open_run(
    network: Network[RecipeT], keywords: Mapping[str, object]
) -> Iterator[TrainingRun[RecipeT]]:
    """Creates or resumes the run that `keywords`, the flags of a training script, describe.

    Inside the block an unfinished run's directory is locked, and the default graph is new.
    """
    keywords = dict(keywords)
    with set_quiet(bool(keywords.pop("quiet", False))), ExitStack() as stack:
        options = validate_options(keywords, network)
        existing = output_directory.find_existing_run(options["out"]) if "out" in options else None
        if existing:
            run = prepare_existing_run(existing, network, options)
        else:
            run = prepare_new_run(network, options)
            path = options.get("out") or output_directory.create_run_directory(network.name)
            run = replace(run, stored=Run(path, run.stored.config))

        if existing and existing.finished:
            logger.info(f"{existing.path} is already finished; to retrain, pass another --out")
        else:
            stack.enter_context(output_directory.lock_directory(run.stored.path, existing))
            if not existing:
                output_directory.create_run_files(run)
            stack.enter_context(_report_stop(run.stored, network))
        if run.stored.state < State.TRAINED:
            run = replace(run, stored=output_directory.update_run_files(run, network.source))
            _log_summary(run, network)
        use_rewrites = not run.stored.config.runtime.get("plain_ops")
        with tf.Graph().as_default(), fast_ops.enabled(use_rewrites):
            tf.set_random_seed(run.seed)  # for any stateful random op in an edited model
            yield run


def print_summary(network: Network, options: Settings) -> None:
    """Prints the layers of the existing or new run that `options` describe."""
    existing = output_directory.find_existing_run(options["out"]) if "out" in options else None
    options = validate_options(options, network)
    if existing and options.keys() == {"out"} and existing.config.network == network.name:
        print_layers(existing.read_graph())
    elif existing:
        print_layers(prepare_existing_run(existing, network, options).graph)
    else:
        print_layers(prepare_new_run(network, options).graph)


@contextmanager
def _report_stop(run: Run, network: Network) -> Iterator[None]:
    """Tells the user what to do if the run is interrupted or diverges."""
    try:
        yield
    except KeyboardInterrupt:
        logger.warning(f"To resume:\n{_format_resume_command(run, network)}")
        raise
    except DivergenceError as error:
        write_bytes(run.path / run_files.DIVERGENCE, f"{error}\n".encode())
        overrides = format_overrides(run.config, network.recipes)
        remedy = f"check {overrides}, or " if overrides else ""
        raise UserError(f"the run diverged: {error}; {remedy}lower --lr") from error


def _log_summary(run: TrainingRun, network: Network) -> None:
    config = run.stored.config
    logger.info(f"{config.data.path or 'MNIST'}: " + "\n".join(describe_dataset(run.dataset)))
    logger.info(
        f"TensorFlow {tf.__version__} on {fast_ops.get_device_name()}, "
        f"{config.settings['recipe']} recipe, {run.recipe.steps:,} steps with batch "
        f"size {run.recipe.batch_size} and learning rate {run.recipe.learning_rate:g}, "
        f"writing to {run.stored.path}"
    )
    differences = format_overrides(config, network.recipes)
    if differences:
        logger.info(f"Differences from the recipe: {differences}")


def _format_resume_command(run: Run, network: Network) -> str:
    """The run stores its settings, so the command needs only its directory."""
    if Path(sys.argv[0]).name in network.source:  # the script, which may be a user's copy
        return format_command(sys.argv[0], "--out", str(run.path))
    return format_training_command(run.config.network, "--out", str(run.path))
