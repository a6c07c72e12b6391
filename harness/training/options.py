"""The options of a training script, as command-line flags and as keywords of `train`."""

import argparse
from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any, Callable, Dict, List, Mapping, Optional

from harness import cli
from harness.errors import UserError
from harness.preprocessing.config import IMAGE_KINDS
from harness.runs.config import Settings
from harness.training.recipe import AUTO, BaseRecipe, define_setting

Recipes = Mapping[str, BaseRecipe]  # by name
DEFAULT_PARSERS: Dict[Any, Callable[[str], Any]] = {
    int: cli.make_integer_parser(0),
    float: cli.make_float_parser(),
}


@dataclass(frozen=True)
class RunOptions:
    """The flags that are not hyperparameters. Each default is the description in --help."""

    data: Path = define_setting("MNIST", "IDX, .npz or CSV files, or a directory of images", Path)
    pictures: str = define_setting(
        "inferred from the data",
        "preprocess images as handwriting (strokes), or only resize them (plain)",
        cli.make_choice_parser(IMAGE_KINDS),
    )
    split_characters: bool = define_setting(
        False, "make each character in an image file an example, instead of the whole file"
    )
    out: Path = define_setting(
        "the next free one under runs/", "the run directory; an unfinished run resumes", Path
    )
    recipe: str = define_setting("tuned, or fine-tune with --init-from", "the hyperparameter set")
    init_from: Path = define_setting("none", "a finished run whose weights to fine-tune", Path)
    keep_classes: bool = define_setting(
        "if --data has a subset of them", "with --init-from, keep the classes that --data lacks"
    )
    seed: int = define_setting(0, "the seed of every random number", cli.parse_seed)
    plain_ops: bool = define_setting(False, "train without the graph rewrites that speed it up")
    sample_every: int = define_setting(
        "100, and fewer early on", "steps between sample grids", cli.parse_count, network="dcgan"
    )


def parse_flags(
    argv: cli.Arguments, description: Optional[str], network: str, recipes: Recipes
) -> Settings:
    """The flags in `argv`, as keywords for `train`. A flag that was not given is left out."""
    parser = cli.Parser(description=description, argument_default=argparse.SUPPRESS)
    parser.add_argument(
        "--summary", action="store_true", help="print each layer's shape and parameters, and exit"
    )
    run_group = parser.add_argument_group("data and run directory")
    optimization_group = parser.add_argument_group("length and optimization (defaults: `tuned`)")
    network_group = parser.add_argument_group("model, loss and augmentation (defaults: `tuned`)")
    for field in _list_fields(network, recipes):
        if hasattr(RunOptions, field.name):
            group = run_group
        else:
            group = optimization_group if hasattr(BaseRecipe, field.name) else network_group
        default = getattr(recipes["tuned"], field.name, field.default)
        choices = f": {', '.join(recipes)}" if field.name == "recipe" else ""
        help_text = f"{field.metadata.get('help', '')}{choices} (default: {default})"
        argument: Settings = {"action": cli.BooleanFlag}
        if field.type is not bool:
            metavar = {str: "NAME", Path: "PATH"}.get(field.type, "N")  # type: ignore[arg-type]
            argument = {"type": _get_parser(field, recipes), "metavar": metavar}
        flags = map(format_flag, _get_names(field))
        group.add_argument(*flags, help=help_text.replace("%", "%%"), **argument)
    return vars(parser.parse_args(argv))


def validate_options(keywords: Mapping[str, object], network: str, recipes: Recipes) -> Settings:
    """The keywords that are not None, converted and validated as their flags are."""
    known = {name: field for field in _list_fields(network, recipes) for name in _get_names(field)}
    options = {}
    for name, value in keywords.items():
        if name not in known:
            raise UserError(f"unknown keyword {name}{cli.suggest_matches(name, known)}")
        field = known[name]
        if value is None:
            continue
        if field.name in options:
            raise UserError(f"{field.name} is given twice, and takes one value")
        try:
            options[field.name] = _get_parser(field, recipes)(str(value))
        except argparse.ArgumentTypeError as error:
            raise UserError(f"{format_flag(name)}: {error}") from None
    return options


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _list_fields(network: str, recipes: Recipes) -> List[Field]:
    candidates = [*fields(RunOptions), *fields(recipes["tuned"])]
    return [field for field in candidates if field.metadata.get("network", network) == network]


def _get_names(field: Field) -> List[str]:
    return list(filter(None, [field.name, field.metadata.get("short_name")]))


def _get_parser(field: Field, recipes: Recipes) -> Callable[[str], Any]:
    if field.type is bool:
        return lambda text: cli.make_choice_parser(["True", "False"])(text) == "True"
    parse = field.metadata.get("parse") or DEFAULT_PARSERS.get(field.type, str)
    if getattr(recipes["tuned"], field.name, None) == AUTO:
        return lambda text: AUTO if text == AUTO else parse(text)
    return parse
