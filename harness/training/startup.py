"""From a script's options to a run directory that is ready for training."""

import platform
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Mapping, Tuple

import numpy as np

from harness import compat, fast_ops, outputs
from harness.data.dataset import Dataset, load_dataset
from harness.errors import UserError, format_command, format_training_command
from harness.filesystem import write_json
from harness.logs import logger, set_quiet
from harness.preprocessing.config import PreprocessingOptions
from harness.runs.checkpoints import Checkpoints, DivergenceError, Weights
from harness.runs.config import Config, DataSource, Settings
from harness.runs.datasets import RETAINED_FILE, add_examples, load_run_dataset, match_run_dataset
from harness.runs.directory import Run, resolve_run
from harness.runs.serialized_graph import Signature, serialize_graph
from harness.tensorflow import tf
from harness.training import settings
from harness.training.dataset_summary import describe_dataset
from harness.training.model_checks import check_model, check_model_unchanged, reject_keras_layers
from harness.training.model_summary import print_layers
from harness.training.options import Recipes, validate_options
from harness.training.output_directory import (
    clear_directory,
    create_run_directory,
    find_existing_run,
    lock_directory,
)
from harness.training.recipe import RecipeT
from harness.training.retained_classes import select_retained_examples
from harness.training.training_run import TrainingRun
from harness.training.warm_start import load_pretrained_weights

RUNTIME_OPTIONS = ("plain_ops", "sample_every")  # these may change when a run resumes


@contextmanager
def open_run(
    network: str,
    recipes: Mapping[str, RecipeT],
    build_signature: Callable[[RecipeT, int], Signature],
    quiet: object = False,
    **keywords: object,
) -> Iterator[TrainingRun[RecipeT]]:
    """Creates or resumes the run that `keywords`, the flags of a training script, describe.

    `network` is "cnn" or "dcgan". `build_signature(recipe, class_count)` builds the inference
    graph that the run stores. Inside the block the run directory is locked, and the default graph
    is new and seeded. A finished run is yielded unchanged, with nothing left to train.
    """
    with set_quiet(bool(quiet)):
        options = validate_options(keywords, network, recipes)
        existing_run = find_existing_run(options["out"]) if "out" in options else None
        if existing_run:
            dataset, config = _resume_config(existing_run, network, recipes, options)
        else:
            dataset, config, retained = _create_config(network, recipes, options)
        runtime = {name: options[name] for name in RUNTIME_OPTIONS if name in options}
        runtime["device"] = fast_ops.get_device_name()
        config = replace(config, runtime={**config.runtime, **runtime})
        optimize = not config.runtime.get("plain_ops")

        is_finished = existing_run and existing_run.finished
        stored = config.settings
        if is_finished:  # it may have settings that have been removed since
            stored = settings.get_overrides(stored, recipes)
        recipe = settings.read_recipe(stored, recipes)
        recipe = recipe.resolve(dataset, config.data.from_mnist)  # for settings newer than the run
        build = reject_keras_layers()(partial(build_signature, recipe))
        graph = serialize_graph(partial(build, len(dataset.class_names)), optimize)
        if existing_run and is_finished:
            if existing_run.config.has_graph:
                check_model_unchanged(existing_run, graph)
            logger.info(f"{existing_run.path} is already finished; to retrain, give another --out")
            yield TrainingRun(existing_run, recipe, dataset, graph, {})
            return

        pretrained_weights: Weights = {}
        if existing_run and Checkpoints(existing_run.path).find_latest():
            check_model_unchanged(existing_run, graph)
        else:
            check_model(graph)
            if config.settings.get("init_from"):
                source = resolve_run(options.get("init_from", stored["init_from"]), network)
                pretrained_weights = load_pretrained_weights(source, build, dataset.class_names)
            is_complete = len(pretrained_weights) == len(graph.weight_shapes) and not any(
                np.isnan(value).any() for value in pretrained_weights.values()
            )
            settings.reject_unused_overrides(recipe, options, dataset, is_complete)

        run = Run(options.get("out") or create_run_directory(network), config)
        with lock_directory(run.path, existing_run):
            # config.json marks a new directory as a run's, so it comes first. In an existing one
            # it comes last, because it declares that the graph is there.
            if existing_run:
                graph.write(run.path / "network")
            write_json(run.path / "config.json", config.to_json())
            if not existing_run:
                if retained:
                    outputs.save_npz(run.path / RETAINED_FILE, **retained)
                graph.write(run.path / "network")
            _log_summary(run, dataset, recipes)
            try:
                with tf.Graph().as_default(), fast_ops.enabled(optimize):
                    tf.set_random_seed(config.settings["seed"])  # for the initial weights
                    yield TrainingRun(run, recipe, dataset, graph, pretrained_weights)
            except KeyboardInterrupt:
                logger.warning(f"To resume:\n{_format_resume_command(run)}")
                raise
            except DivergenceError as error:
                if not Checkpoints(run.path).find_latest():
                    clear_directory(run.path)  # it cannot resume, so --out can be used again
                overrides = settings.format_overrides(config, recipes)
                remedy = f"check {overrides}, or " if overrides else ""
                raise UserError(f"the run diverged: {error}; {remedy}lower --lr") from error


def print_summary(
    network: str, recipes: Recipes, build_signature: Callable[..., Signature], options: Settings
) -> None:
    """Prints the layers of the model that a new run with `options` would train."""
    dataset, config, _ = _create_config(network, recipes, options)
    recipe = settings.read_recipe(config.settings, recipes)
    print_layers(partial(build_signature, recipe, len(dataset.class_names)))


def _create_config(
    network: str, recipes: Recipes, options: Settings
) -> Tuple[Dataset, Config, Weights]:
    """The data and the config of a new run, and the examples that it retains from its source."""
    source = resolve_run(options["init_from"], network) if "init_from" in options else None
    path = source.config.data.path if source else None
    if "data" in options:
        path = str(options["data"].resolve())
    if source and not options.keys() & {"data", "pictures", "split_characters"}:
        dataset = load_run_dataset(source, with_retained=False)
    else:
        one_class = recipes["tuned"].supports_one_class or bool(source)
        flags = PreprocessingOptions(
            options.get("pictures"), options.get("split_characters", False)
        )
        dataset = load_dataset(options.get("data", path), flags, one_class)
    fingerprint = dataset.compute_fingerprint()
    retained = {}
    from_mnist = path is None
    if source:
        options = {**settings.get_inherited_settings(source, options, recipes), **options}
        retained = select_retained_examples(source, dataset, options.get("keep_classes"))
        dataset = add_examples(dataset, retained)
        from_mnist = from_mnist or (
            source.config.data.from_mnist
            and set(dataset.class_names) <= set(source.config.class_names)
            and dataset.preprocessing.kind == source.config.preprocessing.kind
        )
    elif "keep_classes" in options:
        raise UserError("--keep-classes has no effect without --init-from; leave it out")
    if len(dataset.class_names) < 2 and not recipes["tuned"].supports_one_class:
        raise UserError(f"{path} has a single class; give more, or --keep-classes")
    config = Config(
        network=network,
        settings=settings.resolve_settings(options, recipes, dataset, from_mnist),
        overrides=sorted(settings.get_overrides(options, recipes)),
        runtime={},
        class_names=dataset.class_names,
        data=DataSource(path, fingerprint, from_mnist),
        preprocessing=dataset.preprocessing,
        versions={
            "tensorflow": tf.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
    )
    return dataset, config, retained


def _resume_config(
    run: Run, network: str, recipes: Recipes, options: Settings
) -> Tuple[Dataset, Config]:
    """The data and the config of an existing run. `options["data"]` is where its data has moved."""
    config = run.config
    if config.network != network:
        raise UserError(f"{run.path} is a {config.network} run; give another --out")
    path = config.data.path
    if "data" in options:
        moved = load_dataset(options["data"], config.preprocessing, allow_single_class=True)
        dataset = match_run_dataset(run, moved)
        if dataset is None:
            raise UserError(f"{run.path} was not trained on {options['data']}; give another --out")
        path = path and str(options["data"].resolve())
    else:
        dataset = load_run_dataset(run)
    fingerprint = config.data.fingerprint
    if not config.data.is_reproducible:
        fingerprint = dataset.compute_fingerprint()
    config = replace(
        config,
        settings=compat.resolve_translation(config.settings, dataset.train.labels),
        data=DataSource(path, fingerprint, config.data.from_mnist),
        has_graph=True,
    )
    settings.check_same_settings(Run(run.path, config), options, recipes, dataset)
    if config.replaced_recipe and not run.finished:
        logger.warning(f"The original recipe of {run.path} no longer exists, and has been replaced")
    return dataset, config


def _log_summary(run: Run, dataset: Dataset, recipes: Recipes) -> None:
    stored = run.config.settings
    logger.info(f"{run.config.data.path or 'MNIST'}: " + "\n".join(describe_dataset(dataset)))
    logger.info(
        f"TensorFlow {tf.__version__} on {run.config.runtime['device']}, "
        f"{stored['recipe']} recipe, {run.steps:,} steps with batch "
        f"size {stored['batch_size']}, writing to {run.path}"
    )
    differences = settings.format_overrides(run.config, recipes)
    if differences:
        logger.info(f"Differences from the recipe: {differences}")


def _format_resume_command(run: Run) -> str:
    """The run stores its settings, so the command needs only its directory."""
    if Path(sys.argv[0]).name == f"train_{run.config.network}.py":
        return format_command(sys.argv[0], "--out", str(run.path))
    return format_training_command(run.config.network, "--out", str(run.path))
