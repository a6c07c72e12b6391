"""Prepares a new run from a script's options. Nothing is written here."""

import platform
from dataclasses import fields
from pathlib import Path
from typing import Optional

import numpy as np

from harness.data.dataset import Dataset, load_dataset
from harness.data.examples import Examples
from harness.errors import UserError
from harness.logs import logger
from harness.preprocessing.config import MNIST_SHAPE, PreprocessingOptions
from harness.runs.config import Config, DataSource, Settings
from harness.runs.datasets import add_examples, compute_split_fingerprint, load_run_dataset
from harness.runs.directory import Run, resolve_run
from harness.tensorflow import tf
from harness.training import settings
from harness.training.model_checks import check_model
from harness.training.network import Network, TrainingRun
from harness.training.options import get_runtime_options
from harness.training.recipe import RecipeT
from harness.training.retained_classes import (
    has_subset_of_classes,
    merge_preprocessing,
    select_retained_examples,
)
from harness.training.warm_start import load_pretrained_weights

PREPROCESSING_FLAGS = {field.name for field in fields(PreprocessingOptions)}


def prepare_new_run(network: Network[RecipeT], options: Settings) -> TrainingRun[RecipeT]:
    """The run that `options` describe. Its path is a placeholder if they have no `out`."""
    source_run = resolve_run(options["init_from"], network.name) if "init_from" in options else None
    if not source_run and "keep_classes" in options:
        raise UserError("--keep-classes has no effect without --init-from; leave it out")
    inherited = (
        settings.get_inherited_settings(source_run, options, network.recipes) if source_run else {}
    )
    name = options.get("recipe", "fine-tune" if source_run else "tuned")
    recipe = settings.override_recipe(name, {**inherited, **options}, network.recipes)
    run_settings = {"recipe": name, "seed": options.get("seed", 0), "init_from": None}

    path = source_run.config.data.path if source_run else None
    if "data" in options:
        path = str(options["data"].resolve())
    dataset = _load_dataset(
        options.get("data", path), options, source_run, recipe.supports_single_class
    )
    from_mnist = path is None
    retained = {}
    if source_run:
        keep_classes = options.get(
            "keep_classes", recipe.uses_labels and has_subset_of_classes(dataset, source_run)
        )
        from_mnist |= source_run.config.data.from_mnist and has_subset_of_classes(
            dataset, source_run
        )
        if keep_classes or recipe.uses_labels:
            retained = select_retained_examples(source_run, dataset, keep_classes)
        preprocessing = merge_preprocessing(dataset.preprocessing, source_run)
        if retained and preprocessing != dataset.preprocessing:
            dataset = load_dataset(path, preprocessing, allow_single_class=True)
        run_settings["init_from"] = str(source_run.path.resolve())
        run_settings["init_checksum"] = source_run.checkpoints.compute_checksum()
        run_settings["keep_classes"] = keep_classes
    fingerprint = dataset.compute_fingerprint()
    dataset = add_examples(dataset, retained)
    if len(dataset.class_names) < 2 and not recipe.supports_single_class:
        raise UserError(f"{path} has a single class; add more, or pass --keep-classes")

    prepared_dataset = recipe.prepare_dataset(dataset)
    recipe = recipe.resolve(prepared_dataset, from_mnist)
    config = Config(
        network=network.name,
        settings={**run_settings, **recipe.to_json()},
        overrides=settings.list_override_names({**inherited, **options}, network.recipes),
        runtime=get_runtime_options(options, network),
        class_names=dataset.class_names,
        data=DataSource(path, fingerprint, compute_split_fingerprint(dataset.test), from_mnist),
        preprocessing=dataset.preprocessing,
        versions={
            "tensorflow": tf.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
    )
    graph = network.serialize_graph(recipe, config)
    check_model(graph)
    weights = load_pretrained_weights(source_run, network, recipe, config) if source_run else {}
    is_fully_pretrained = graph.weight_shapes.keys() <= weights.keys() and not any(
        np.isnan(value).any() for value in weights.values()
    )
    settings.reject_unused_overrides(recipe, options, dataset, is_fully_pretrained)
    stored = Run(options.get("out", Path()), config)
    if source_run and prepared_dataset.val and source_run.has_same_data(stored):
        _warn_of_trained_validation_images(source_run, prepared_dataset.val)
    return TrainingRun(stored, recipe, prepared_dataset, graph, weights, retained)


def _warn_of_trained_validation_images(source_run: Run, val: Examples) -> None:
    results = source_run.read_results() if source_run.finished else {}
    if results.get("val_fingerprint") != compute_split_fingerprint(val):
        logger.warning(
            f"{source_run.path} may have been trained on this run's validation images, "
            "which would inflate their accuracy"
        )


def _load_dataset(
    path: Optional[str], options: Settings, source_run: Optional[Run], allow_single_class: bool
) -> Dataset:
    flags = {name: options[name] for name in PREPROCESSING_FLAGS & options.keys()}
    if source_run:
        for name in ("image_size", "channels"):
            value = getattr(source_run.config.preprocessing, name)
            if flags.setdefault(name, value) != value:
                raise settings.create_source_mismatch_error(source_run, name, value)
        if source_run.config.preprocessing.image_shape != MNIST_SHAPE:  # which handwriting has
            flags.setdefault("pictures", "plain")
        if not options.keys() & {"data", "pictures", "split_characters"}:
            return load_run_dataset(source_run, with_retained=False)
    return load_dataset(path, PreprocessingOptions(**flags), allow_single_class or bool(source_run))
