"""The project's logger. `logging.getLogger("harness").setLevel("WARNING")` silences progress."""

import logging
import sys
from contextlib import contextmanager, suppress
from typing import Iterator

from tqdm import tqdm


class ProgressBarHandler(logging.Handler):
    """Writes each message to standard error, above the progress bar if there is one."""

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record).encode("utf-8", "backslashreplace").decode()
        with suppress(OSError):  # the terminal has closed
            tqdm.write(message, sys.stderr)


logger = logging.getLogger("harness")
logger.setLevel(logging.INFO)
logger.addHandler(ProgressBarHandler())
logger.propagate = False  # the root logger's handlers would print each message again


def is_quiet() -> bool:
    """Whether progress bars and informational messages are disabled."""
    return not logger.isEnabledFor(logging.INFO)


@contextmanager
def set_quiet(quiet: bool) -> Iterator[None]:
    """If `quiet`, logs only warnings and errors. Restores the logger's level after the block."""
    previous_level = logger.level
    if quiet:
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
