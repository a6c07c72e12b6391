"""Resolves a run's settings from its recipe, the overrides and the data."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Mapping

from harness.data.dataset import Dataset
from harness.errors import UserError
from harness.runs.config import Config, Settings
from harness.runs.directory import Run
from harness.training.input_pipeline import compute_oversampling_factors
from harness.training.options import Recipes, format_flag
from harness.training.recipe import BaseRecipe, RecipeT

RUN_SETTINGS = ("recipe", "seed", "init_from")  # stored beside the hyperparameters
LENGTH_SETTINGS = {"epochs", "min_steps"}  # stored as the `steps` that they resolve to


def get_overrides(options: Settings, recipes: Recipes) -> Settings:
    """The options that are hyperparameters."""
    names = {field.name for field in fields(recipes["tuned"])}
    return {name: value for name, value in options.items() if name in names}


def get_inherited_settings(source: Run, options: Settings, recipes: Recipes) -> Settings:
    """The settings of `source` that define its model and its loss, which fine-tuning keeps."""
    names = [field.name for field in fields(recipes["tuned"]) if field.metadata.get("inherited")]
    inherited = {name: value for name, value in source.config.settings.items() if name in names}
    if "loss" in options or not inherited.get("gradient_penalty"):
        inherited.pop("gradient_penalty", None)  # it is resolved again from --loss
    return inherited


def format_overrides(config: Config, recipes: Recipes) -> str:
    """The overrides in `config` that differ from its recipe, as flags."""
    recipe = recipes.get(config.settings["recipe"])
    return " ".join(
        format_flag(name if value else f"no_{name}")
        if isinstance(value, bool)
        else f"{format_flag(name)} {value}"
        for name, value in config.settings.items()
        if name in config.overrides and value != getattr(recipe, name, value)
    )


def resolve_settings(
    options: Settings, recipes: Recipes, dataset: Dataset, from_mnist: bool
) -> Settings:
    """The settings to store: the recipe in `options` with its overrides, and no AUTO value."""
    init_from = options.get("init_from")
    name = options.get("recipe", "fine-tune" if init_from else "tuned")
    if name not in recipes:
        raise UserError(f"--recipe: {name!r} is not one of {', '.join(recipes)}")
    overrides = get_overrides(options, recipes)
    if "steps" in overrides and overrides.keys() & LENGTH_SETTINGS:
        raise UserError("--steps is the exact length; give it without --epochs or --min-steps")
    if "epochs" in overrides:  # the recipe's minimum would lengthen the requested run
        overrides.setdefault("min_steps", 1)
    recipe = replace(recipes[name], **overrides).resolve(dataset, from_mnist)
    return {
        "recipe": name,
        "seed": options.get("seed", 0),
        "init_from": init_from and str(Path(init_from).resolve()),
        **recipe.to_json(),
    }


def reject_unused_overrides(
    recipe: BaseRecipe, options: Settings, dataset: Dataset, is_fully_pretrained: bool
) -> None:
    """Raises UserError for an override that would have no effect. 0 and False are accepted."""
    factors = compute_oversampling_factors(dataset.train)
    unused = recipe.find_unused_settings(recipe.repeat_rare_classes and factors.max() > 1)
    for field in fields(recipe):
        if is_fully_pretrained and field.metadata.get("initialization"):
            unused[field.name] = "when --init-from gives every weight"
    for name in filter(options.get, unused):
        raise UserError(f"{format_flag(name)} has no effect {unused[name]}; leave it out")


def read_recipe(settings: Settings, recipes: Mapping[str, RecipeT]) -> RecipeT:
    """The recipe in a run's stored `settings`."""
    hyperparameters = {name: settings[name] for name in settings if name not in RUN_SETTINGS}
    return type(recipes["tuned"]).from_json(hyperparameters)


def check_same_settings(run: Run, options: Settings, recipes: Recipes, dataset: Dataset) -> None:
    """Raises UserError if `options` conflict with the stored settings of `run`.

    An option that is left out keeps the run's value. If the run is finished or `options` names a
    recipe, an edit to that recipe is a difference too.
    """
    stored = run.config.settings
    kept = dict(stored)
    if stored["recipe"] not in recipes:
        recipes = {**recipes, stored["recipe"]: recipes["tuned"]}
    elif run.finished or "recipe" in options:
        names = {*RUN_SETTINGS, *run.config.overrides}
        if names & LENGTH_SETTINGS:
            names.add("steps")
        kept = {name: stored[name] for name in names & stored.keys()}
    if "epochs" in options or options.get("min_steps", 0) > run.steps:
        kept.pop("steps", None)
    elif "steps" not in options:  # a minimum that the run already meets changes nothing
        options = {name: options[name] for name in options if name != "min_steps"}
    requested = resolve_settings({**kept, **options}, recipes, dataset, run.config.data.from_mnist)

    actual = {**type(recipes["tuned"])().to_json(), "init_from": None, **stored}
    for settings in (requested, actual):  # compared by name, since both runs may have moved
        settings["init_from"] = settings["init_from"] and Path(settings["init_from"]).name
    actual["pictures"] = run.config.preprocessing.kind
    actual["split_characters"] = run.config.preprocessing.split_characters
    for name in ("pictures", "split_characters"):
        requested[name] = options.get(name, actual[name])
    differences = [
        f"{format_flag(name)} {actual[name]}, not {value}"
        for name, value in requested.items()
        if value != actual[name] and (name in stored or name in options)
    ]
    if run.finished and requested["steps"] > run.steps:
        raise UserError(
            f"{run.path} finished after {run.steps:,} steps; to train it further, "
            f"give --init-from {run.path} instead of --out"
        )
    if differences:
        raise UserError(
            f"{run.path} is a run with {' and '.join(differences)}; "
            "use its settings, or give another --out"
        )
