"""Deferring termination signals, so that no output is written without its report line."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TERMINATION_SIGNALS = [
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
]


@contextmanager
def defer_termination() -> Iterator[threading.Event]:
    """Yield an event that a termination signal sets. The signal is re-raised after the block."""
    event, received = threading.Event(), list[int]()

    def record_signal(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # Event.set is not reentrant
            event.set()

    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, record_signal)
        for number in TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield event
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
