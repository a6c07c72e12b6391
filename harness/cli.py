"""The command-line layer of every program: validated flags, one-line errors and exit statuses."""

import argparse
import atexit
import difflib
import functools
import gc
import io
import logging
import math
import os
import sys
from typing import Any, Callable, Collection, NoReturn, Optional, Sequence, Set

from harness import __version__
from harness.errors import UserError
from harness.interrupts import SignalInterrupt, raise_on_signals
from harness.logs import logger, set_quiet

Arguments = Optional[Sequence[str]]  # None stands for sys.argv[1:]
MAX_FLOAT32 = 1e38


class StoreOnce(argparse.Action):
    """Rejects a repeated flag. argparse would keep the last value and drop the others."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: Optional[str] = None) -> None:
        if self.dest in parser.seen_flags:
            parser.error(f"{flag} is specified twice, and takes one value")
        parser.seen_flags.add(self.dest)
        setattr(args, self.dest, value)


class BooleanFlag(StoreOnce):
    """`--name` stores True, and `--no-name` stores False."""

    def __init__(self, option_strings: Sequence[str], **kwargs: Any) -> None:
        (name,) = option_strings
        super().__init__([name, f"--no-{name[2:]}"], nargs=0, **kwargs)

    def __call__(self, parser: Any, args: Any, value: Any, flag: Optional[str] = None) -> None:
        super().__call__(parser, args, flag == self.option_strings[0], flag)


class QuietFlag(argparse.Action):
    def __call__(self, *_: Any) -> None:
        logger.setLevel(logging.WARNING)  # `wrap_entry_point` restores the level


class Parser(argparse.ArgumentParser):
    """Adds --quiet and --version, and raises UserError instead of printing the usage."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(allow_abbrev=False, **kwargs)
        self.seen_flags: Set[str] = set()
        self.register("action", None, StoreOnce)
        self.add_argument("--version", action="version", version=f"mnist-cnn-dcgan {__version__}")
        help_text = "print only results, warnings and errors"
        self.add_argument("--quiet", action=QuietFlag, nargs=0, help=help_text)

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        """Rejects an unknown flag here, where a subcommand's own flags can be suggested."""
        namespace, unknown = super().parse_known_args(*args, **kwargs)
        for argument in unknown:
            if argument.startswith("--"):
                flag = argument.partition("=")[0]
                self.error(
                    f"unknown flag {flag}{suggest_matches(flag, self._option_string_actions)}"
                )
        return namespace, unknown

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see --help")


def suggest_matches(name: str, known_names: Collection[str]) -> str:
    """The end of an error message, with the `known_names` that are closest to `name`."""
    matches = difflib.get_close_matches(name, known_names, cutoff=0.5)
    return f" (closest: {', '.join(matches)})" if matches else ""


def make_integer_parser(minimum: int, maximum: int = 10**9) -> Callable[[str], int]:
    """An argparse `type` for integers from `minimum` to `maximum`."""

    def parse_integer(text: str) -> int:
        if not text.isdecimal() or not minimum <= int(text) <= maximum:
            message = f"{text!r} is not an integer from {minimum} to {maximum}"
            raise argparse.ArgumentTypeError(message)
        return int(text)

    return parse_integer


def make_float_parser(
    minimum: float = -MAX_FLOAT32, maximum: float = MAX_FLOAT32, above: bool = False
) -> Callable[[str], float]:
    """An argparse `type` for numbers from `minimum` to `maximum`. `above` excludes `minimum`."""

    def parse_float(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not minimum <= value <= maximum or (above and value == minimum):
            message = f"{text!r} is not a number"
            if minimum > -MAX_FLOAT32:
                message += f" {'above' if above else 'from'} {minimum:g}"
            if maximum < MAX_FLOAT32:
                message += f" up to {maximum:g}"
            raise argparse.ArgumentTypeError(message)
        return value

    return parse_float


def make_choice_parser(choices: Collection[str]) -> Callable[[str], str]:
    """An argparse `type` for the names in `choices`, which may grow after this call."""

    def parse_choice(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return parse_choice


parse_count = make_integer_parser(1)
parse_seed = make_integer_parser(0, 2**31 - 2)
parse_positive = make_float_parser(0, above=True)
parse_non_negative = make_float_parser(0)
parse_fraction = make_float_parser(0, 1)
parse_decay_rate = make_float_parser(0, 0.99999)


def wrap_entry_point(main: Callable[[Arguments], None]) -> Callable[..., None]:
    """Decorates `main`, so that a UserError ends it with one line and exit status 2."""

    @functools.wraps(main)
    def run_main(argv: Arguments = None) -> None:
        os.environ["MPLBACKEND"] = "agg"  # the caller's may not be installed here
        atexit.register(gc.freeze)  # skips the slow collection of TensorFlow's objects at exit
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a class name may be any Unicode
        try:
            with set_quiet(False), raise_on_signals():
                main(argv)
            sys.stdout.flush()
        except KeyboardInterrupt as stop:
            sys.exit(stop.exit_status if isinstance(stop, SignalInterrupt) else 130)
        except BrokenPipeError:  # a reader such as `head` has closed standard output
            discard_output()
            sys.exit(141)
        except MemoryError:
            report_error(UserError("out of memory; use fewer images, or close other programs"))
            sys.exit(2)
        except (UserError, OSError) as error:
            report_error(error)
            sys.exit(2)

    return run_main


def discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def report_error(error: Exception) -> None:
    """Logs `error` as one line."""
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    logger.error("error: " + " ".join(message.splitlines()))
