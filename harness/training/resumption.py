"""Prepares an existing run for the rest of its training. Nothing is written here."""

from dataclasses import asdict, replace
from pathlib import Path

from harness import compat, run_files
from harness.data.dataset import Dataset
from harness.errors import UserError, format_list
from harness.logs import logger
from harness.runs.checkpoints import Checkpoints
from harness.runs.config import Settings
from harness.runs.datasets import load_run_dataset
from harness.runs.directory import Run, State, resolve_run
from harness.runs.source import find_changed_files, read_stored_source
from harness.training import settings
from harness.training.model_checks import check_model, check_model_unchanged
from harness.training.network import Network, TrainingRun
from harness.training.options import get_runtime_options
from harness.training.recipe import BaseRecipe, RecipeT
from harness.training.warm_start import load_pretrained_weights


def prepare_existing_run(
    run: Run, network: Network[RecipeT], options: Settings
) -> TrainingRun[RecipeT]:
    """Raises UserError if `options` or the model conflict with `run`. Its data may have moved."""
    config = run.config
    if config.network != network.name:
        raise UserError(f"{run.path} is a {config.network} run; pass another --out")
    dataset = load_run_dataset(run, options.get("data"))
    data = config.data
    if data.path and "data" in options:
        data = replace(data, path=str(options["data"].resolve()))
    if not data.is_reproducible:
        data = replace(data, fingerprint=dataset.compute_fingerprint(), is_reproducible=True)
    config = replace(
        config,
        settings=compat.resolve_translation(config.settings, dataset.train.labels),
        runtime={**config.runtime, **get_runtime_options(options, network)},
        data=data,
    )
    run = Run(run.path, config)

    stored_settings = config.settings
    if run.state >= State.TRAINED:  # it may have settings that have been removed since
        stored_settings = settings.get_overrides(stored_settings, network.recipes)
    recipe = settings.read_recipe(stored_settings, network.recipes)
    dataset = recipe.prepare_dataset(dataset)
    recipe = recipe.resolve(dataset, data.from_mnist)  # for settings that are newer than the run
    check_same_settings(run, recipe, options, network.recipes, dataset)

    weights = {}
    # The report needs only the run's own graph, so no edit can keep a trained run from finishing.
    uses_stored_graph = run.state == State.TRAINED or (run.finished and not config.has_graph)
    graph = run.read_graph() if uses_stored_graph else network.serialize_graph(recipe, config)
    if run.state == State.NEW:
        check_model(graph)
        if stored_settings.get("init_from"):
            source_run = resolve_run(
                options.get("init_from", stored_settings["init_from"]), network.name
            )
            check_same_settings(
                run, recipe, {"init_from": source_run.path}, network.recipes, dataset
            )
            weights = load_pretrained_weights(source_run, network, recipe, config)
    else:
        if not uses_stored_graph:
            check_model_unchanged(run, graph)
        _check_source(run, network)
    if config.replaced_recipe and not run.finished:
        logger.warning(f"The original recipe of {run.path} no longer exists, and has been replaced")
    return TrainingRun(run, recipe, dataset, graph, weights)


def check_same_settings(
    run: Run, recipe: BaseRecipe, options: Settings, recipes: settings.Recipes, dataset: Dataset
) -> None:
    """Raises UserError unless each of `options` resolves to the stored value.

    `recipe` is the stored one. If `options["recipe"]` is set, each setting that is not in
    `config.overrides` must also have that recipe's current value. A finished run is always checked
    that way, so that its results are not reported for an edited recipe.
    """
    config = run.config
    # A legacy run does not store `keep_classes`, which had no effect if no class was missing.
    keep_classes = bool(config.settings.get("init_from") and options.get("keep_classes"))
    actual = {
        "keep_classes": keep_classes or (run.path / run_files.RETAINED).exists(),
        **config.settings,
        **recipe.to_json(),
        **asdict(config.preprocessing),
        "pictures": config.preprocessing.kind,
    }
    if run.finished and actual["recipe"] in recipes:
        options = {"recipe": actual["recipe"], **options}
    hyperparameters = {
        name: value
        for name, value in recipe.to_json().items()
        if "recipe" not in options or name in config.overrides or name not in config.settings
    }
    if "epochs" in options or options.get("min_steps", 0) > run.steps:
        hyperparameters.pop("steps", None)
    elif "steps" in hyperparameters:  # the run already has any minimum length
        options = {name: value for name, value in options.items() if name != "min_steps"}
    name = options.get("recipe", "tuned")
    requested_recipe = settings.override_recipe(name, {**hyperparameters, **options}, recipes)
    requested = {**options, **requested_recipe.resolve(dataset, config.data.from_mnist).to_json()}
    if "init_from" in options and _is_source_run(options["init_from"], config.settings):
        del requested["init_from"]

    if run.finished and requested["steps"] > run.steps:
        raise UserError(
            f"{run.path} finished after {run.steps:,} steps; to train it further, "
            f"pass --init-from {run.path} instead of --out"
        )
    actual["init_from"] = (
        actual.get("init_from") and f"{actual['init_from']} with its former weights"
    )
    differences = [
        settings.format_setting(name, actual[name])
        + ("" if isinstance(value, bool) else f", not {value}")
        for name, value in requested.items()
        if actual.get(name, value) != value
    ]
    if differences:
        raise UserError(
            f"{run.path} is a run with {' and '.join(differences)}; "
            "use its settings, or pass another --out"
        )


def _is_source_run(path: Path, stored: Settings) -> bool:
    """Compares the weights, since a run may have moved. Without them, it compares the paths."""
    checksums = Checkpoints(path).compute_checksum(), stored.get("init_checksum")
    if all(checksums):
        return checksums[0] == checksums[1]
    return str(path.resolve()) == stored.get("init_from")


def _check_source(run: Run, network: Network) -> None:
    """An unfinished run must resume after an upgrade, so for it other code is only a warning."""
    stored_source = read_stored_source(run.path)
    names = format_list(list(find_changed_files(stored_source, network.source)))
    if stored_source and names:
        message = f"{run.path} was trained with other code in {names}"
        if run.finished:
            raise UserError(f"{message}; pass another --out, or open it with --run")
        logger.warning(message)
