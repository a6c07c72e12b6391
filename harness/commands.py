"""The parser of `python -m mnist_cnn` and `python -m dcgan`, and the commands that both have."""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from typing import Callable, Iterable, Optional

from harness import cli, fast_ops
from harness.runs.directory import Run
from harness.runs.evaluations import Score
from harness.runs.loading import TrainedNetwork


class CommandParser:
    """A program of subcommands for the runs of `network`.

    `load(args)` opens the run that the flags select, and `add_run_flags` adds any such flags
    besides --run. `iterate_scores` yields a finished run's scores for `compare`.
    """

    def __init__(
        self,
        package: str,
        description: Optional[str],
        network: str,
        load: Callable[[argparse.Namespace], TrainedNetwork],
        iterate_scores: Callable[[Run], Iterable[Score]],
        add_run_flags: Callable[[argparse.ArgumentParser], None] = lambda parser: None,
    ) -> None:
        self._package = package
        self._network = network
        self._load = load
        self._iterate_scores = iterate_scores
        self._add_run_flags = add_run_flags
        is_module = sys.argv[0].endswith("__main__.py")
        program = f"python -m {package}" if is_module else None
        self._parser = cli.Parser(prog=program, description=description)
        self._subparsers = self._parser.add_subparsers(dest="command", required=True)

    def add_command(
        self, name: str, function: Callable[[argparse.Namespace], None]
    ) -> argparse.ArgumentParser:
        """Adds a subcommand, with the docstring of `function` as its help."""
        help_text = function.__doc__
        parser = self._subparsers.add_parser(name, help=help_text, description=help_text)
        parser.set_defaults(function=function)
        if name != "compare":
            parser.add_argument(
                "--run", metavar="DIR", help="the run (default: the newest finished one)"
            )
            self._add_run_flags(parser)
        return parser

    def run_command(self, argv: cli.Arguments) -> None:
        """Adds the shared subcommands, and runs the one that `argv` names."""
        add = self.add_command("compare", self._compare_runs).add_argument
        add("runs", type=Path, nargs="*", metavar="DIR", help="runs or parents (default: runs/)")
        add("--csv", type=Path, metavar="FILE", help="also write the table to this file")
        add("--out", type=Path, default="curves.png", help="a .png or .pdf (default: %(default)s)")

        add = self.add_command("export", self._export_model).add_argument
        add("--out", type=Path, required=True, metavar="DIR", help="a new directory")

        add = self.add_command("explore", self._serve_page).add_argument
        parse_port = cli.make_integer_parser(0, 65535)
        add("--port", type=parse_port, help="the port (default: a fixed one, if it is free)")
        add("--no-browser", action="store_true", help="only print the address")

        args = self._parser.parse_args(argv)
        fast_ops.configure_allocator()
        args.function(args)

    def _compare_runs(self, args: argparse.Namespace) -> None:
        """Tabulate the scores of runs, show how their settings and code differ, and plot curves."""
        from harness.runs.comparison import compare_runs  # pandas is slow to import

        compare_runs(self._network, self._iterate_scores, args.runs, args.out, args.csv)

    def _export_model(self, args: argparse.Namespace) -> None:
        """Write a TensorFlow SavedModel."""
        self._load(args).export(args.out)
        print(f"Wrote {args.out}")

    def _serve_page(self, args: argparse.Namespace) -> None:
        """Open an interactive page that shows the output of every layer."""
        from harness.web.server import serve_app  # Flask is slow to import

        app = import_module(f"{self._package}.explore").create_app(self._load(args))
        serve_app(app, args.port, not args.no_browser)


def add_evaluation_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", metavar="PATH", help="the real images (default: the run's)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
