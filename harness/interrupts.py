"""Defers Ctrl-C and other stop signals during work that must not be interrupted."""

import signal
import threading
from contextlib import contextmanager
from typing import Iterator, List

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
    previous = {}
    if threading.current_thread() is threading.main_thread():  # others cannot set handlers
        for number in (getattr(signal, name) for name in STOP_SIGNALS if hasattr(signal, name)):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                previous[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise SignalInterrupt(received[0])
