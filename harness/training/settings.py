"""Resolves a run's settings from its recipe, the overrides and the data."""

from dataclasses import fields, replace
from typing import List, Mapping

from harness.data.dataset import Dataset
from harness.errors import UserError
from harness.runs.config import Config, Settings
from harness.runs.directory import Run
from harness.training.options import format_flag
from harness.training.recipe import BaseRecipe, RecipeT

Recipes = Mapping[str, BaseRecipe]  # by name
# Stored beside the hyperparameters. `init_checksum` identifies the weights of `init_from`.
RUN_SETTINGS = ("recipe", "seed", "init_from", "init_checksum", "keep_classes")
LENGTH_SETTINGS = {"epochs", "min_steps"}  # stored as the `steps` that they resolve to


def get_overrides(options: Settings, recipes: Recipes) -> Settings:
    """The options that are hyperparameters."""
    names = {field.name for field in fields(recipes["tuned"])}
    return {name: value for name, value in options.items() if name in names}


def list_override_names(options: Settings, recipes: Recipes) -> List[str]:
    names = get_overrides(options, recipes)
    return sorted({"steps" if name in LENGTH_SETTINGS else name for name in names})


def get_inherited_settings(source_run: Run, options: Settings, recipes: Recipes) -> Settings:
    """The settings of `source_run` that define its model and its loss, which fine-tuning keeps."""
    inherited = {}
    for field in fields(recipes["tuned"]):
        value = source_run.config.settings.get(field.name, field.default)
        if field.metadata.get("fixed") and options.get(field.name, value) != value:
            raise create_source_mismatch_error(source_run, field.name, value)
        is_stale = any(
            name in options and options[name] != source_run.config.settings.get(name)
            for name in field.metadata.get("depends_on", [])
        )
        if field.metadata.get("inherited") and not is_stale:
            inherited[field.name] = value
    return inherited


def create_source_mismatch_error(source_run: Run, name: str, value: object) -> UserError:
    return UserError(
        f"the weights of {source_run.path} need {format_setting(name, value)}; "
        "leave out that flag, or --init-from"
    )


def format_setting(name: str, value: object) -> str:
    if isinstance(value, bool):
        return format_flag(name if value else f"no_{name}")
    return f"{format_flag(name)} {value}"


def format_overrides(config: Config, recipes: Recipes) -> str:
    """The overrides in `config` that differ from its recipe, as flags."""
    recipe = recipes.get(config.settings["recipe"])
    return " ".join(
        format_setting(name, value)
        for name, value in config.settings.items()
        if name in config.overrides and value != getattr(recipe, name, value)
    )


def override_recipe(name: str, options: Settings, recipes: Mapping[str, RecipeT]) -> RecipeT:
    """The recipe `name`, with the hyperparameters among `options`."""
    if name not in recipes:
        raise UserError(f"--recipe: {name!r} is not one of {', '.join(recipes)}")
    overrides = get_overrides(options, recipes)
    if "steps" in overrides and overrides.keys() & LENGTH_SETTINGS:
        raise UserError("--steps is the exact length; pass it without --epochs or --min-steps")
    if "epochs" in overrides:  # the recipe's minimum would lengthen the requested run
        overrides.setdefault("min_steps", 1)
    return replace(recipes[name], **overrides)


def reject_unused_overrides(
    recipe: BaseRecipe, options: Settings, dataset: Dataset, is_fully_pretrained: bool
) -> None:
    """Raises UserError for an override that would have no effect. 0 and False are accepted."""
    unused = recipe.find_unused_settings(dataset)
    for field in fields(recipe):
        if is_fully_pretrained and field.metadata.get("initialization"):
            unused[field.name] = "when --init-from initializes every weight"
    for name in filter(options.get, unused):
        raise UserError(f"{format_flag(name)} has no effect {unused[name]}; leave it out")


def read_recipe(settings: Settings, recipes: Mapping[str, RecipeT]) -> RecipeT:
    """The recipe in a run's stored `settings`."""
    hyperparameters = {name: settings[name] for name in settings if name not in RUN_SETTINGS}
    return type(recipes["tuned"]).from_json(hyperparameters)
