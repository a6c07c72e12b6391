"""Defers Ctrl-C and other stop signals during work that must not be interrupted."""

import signal
import threading
from contextlib import contextmanager
from typing import Callable, ContextManager, Iterator, List

# Ctrl-C, kill, a closed terminal, and Windows' Ctrl-Break.
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


class SignalInterrupt(KeyboardInterrupt):
    """A stop signal, raised once it is safe to stop."""

    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


@contextmanager
def defer_signals() -> Iterator[List[int]]:
    """Yields the list of stop signals received so far. Afterwards it raises the first."""
    received: List[int] = []
    with _handle_signals(received.append):
        yield received
    if received:
        raise SignalInterrupt(received[0])


def raise_on_signals() -> ContextManager[None]:
    """Makes every stop signal an exception, as Ctrl-C is, so that temporary files are removed."""

    def raise_interrupt(signal_number: int) -> None:
        raise SignalInterrupt(signal_number)

    return _handle_signals(raise_interrupt)


@contextmanager
def _handle_signals(handle: Callable[[int], None]) -> Iterator[None]:
    previous = {}
    if threading.current_thread() is threading.main_thread():  # others cannot set handlers
        for number in (getattr(signal, name) for name in STOP_SIGNALS if hasattr(signal, name)):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                previous[number] = signal.signal(number, lambda number, _: handle(number))
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
