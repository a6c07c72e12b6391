"""User-facing errors, and helpers that format their messages."""

import re
import shlex
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence


class UserError(Exception):
    """An error that the user can fix. Its message is one line: the cause, then the remedy."""


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Prefixes the message of a UserError with `source`, such as a file's path."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{source}: {error}") from error


def format_list(names: Sequence[object], max_count: int = 12) -> str:
    rest = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(map(str, names[:max_count])) + rest


def format_command(program: str, *flags: str) -> str:
    """A command that the user can paste, even if `make` chose this Python and not their shell."""
    is_on_path = Path(shutil.which("python") or "") == Path(sys.executable)
    python = "python" if is_on_path else sys.executable
    first, *rest = [python, program, *flags] if program.endswith(".py") else [program, *flags]
    if sys.platform != "win32":
        return " ".join(map(shlex.quote, [first, *rest]))
    # PowerShell parses a line that starts with a quote as a string, so each component is quoted.
    first = "\\".join(map(_quote_for_windows, first.split("\\")))
    return " ".join([first, *map(_quote_for_windows, rest)])


def format_training_command(network: str, *flags: str) -> str:
    """The command that trains a network: a script in a clone, and otherwise an installed one."""
    script = f"train_{network}.py"
    return format_command(script if Path(script).exists() else f"train-{network}", *flags)


def _quote_for_windows(word: str) -> str:
    """Works in cmd and PowerShell. A trailing backslash would escape the closing quote."""
    return word if re.fullmatch(r"[\w.:=+/\\-]*", word) else '"' + word.rstrip("\\") + '"'
