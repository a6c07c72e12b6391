"""The options of a training script, as command-line flags and as keywords of `train`."""

import argparse
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Callable, Dict, List, Mapping, Optional

from harness import cli
from harness.errors import UserError
from harness.runs.config import Settings
from harness.training.network import Network
from harness.training.recipe import AUTO, BaseRecipe

DEFAULT_PARSERS: Dict[Any, Callable[[str], Any]] = {
    int: cli.make_integer_parser(0),
    float: cli.make_float_parser(),
}


def parse_flags(argv: cli.Arguments, description: Optional[str], network: Network) -> Settings:
    """The flags in `argv`, as keywords for `train`. A flag that was not given is left out."""
    parser = cli.Parser(description=description, argument_default=argparse.SUPPRESS)
    parser.add_argument(
        "--summary", action="store_true", help="print each layer's shape and parameters, and exit"
    )
    run_group = parser.add_argument_group("data and run directory")
    optimization_group = parser.add_argument_group("length and optimization (defaults: `tuned`)")
    network_group = parser.add_argument_group("model, loss and augmentation (defaults: `tuned`)")
    for field in _list_fields(network):
        if hasattr(network.options_class, field.name):
            group = run_group
        else:
            group = optimization_group if hasattr(BaseRecipe, field.name) else network_group
        default = _get_default(field, network)
        choices = f": {', '.join(network.recipes)}" if field.name == "recipe" else ""
        help_text = f"{field.metadata.get('help', '')}{choices} (default: {default})"
        argument: Settings = {"action": cli.BooleanFlag}
        if field.type is not bool:
            metavar = {str: "NAME", Path: "PATH"}.get(field.type, "N")  # type: ignore[arg-type]
            argument = {"type": _get_parser(field, network), "metavar": metavar}
        flags = map(format_flag, _get_names(field))
        group.add_argument(*flags, help=help_text.replace("%", "%%"), **argument)
    return vars(parser.parse_args(argv))


def validate_options(keywords: Mapping[str, object], network: Network) -> Settings:
    """The keywords that are not None, converted and validated as their flags are."""
    known = {name: field for field in _list_fields(network) for name in _get_names(field)}
    options = {}
    for name, value in keywords.items():
        if name not in known:
            raise UserError(f"unknown keyword {name}{cli.suggest_matches(name, known)}")
        field = known[name]
        if value is None:
            continue
        if field.name in options:
            raise UserError(f"{field.name} is specified twice, and takes one value")
        try:
            options[field.name] = _get_parser(field, network)(str(value))
        except argparse.ArgumentTypeError as error:
            raise UserError(f"{format_flag(name)}: {error}") from None
    return {
        name: value
        for name, value in options.items()
        if value != AUTO or not hasattr(network.options_class, name)
    }


def get_runtime_options(options: Settings, network: Network) -> Settings:
    names = [field.name for field in fields(network.options_class) if "runtime" in field.metadata]
    return {name: options[name] for name in names if name in options}


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _list_fields(network: Network) -> List[Field]:
    return [*fields(network.options_class), *fields(network.recipes["tuned"])]


def _get_default(field: Field, network: Network) -> object:
    return getattr(network.recipes["tuned"], field.name, field.default)


def _get_names(field: Field) -> List[str]:
    return list(filter(None, [field.name, field.metadata.get("short_name")]))


def _get_parser(field: Field, network: Network) -> Callable[[str], Any]:
    if field.type is bool:
        return lambda text: cli.make_choice_parser(["True", "False"])(text) == "True"
    parse = field.metadata.get("parse") or DEFAULT_PARSERS.get(field.type, str)
    if _get_default(field, network) == AUTO:
        return lambda text: AUTO if text == AUTO else parse(text)
    return parse
