"""Progress bars on standard error."""

import sys
import threading
from collections.abc import Iterable

TERMINAL_REFRESH_INTERVAL_S = 0.1
LOG_REFRESH_INTERVAL_S = 30.0
ERASE_LINE = "\r\x1b[K"


def track_progress[Item](items: Iterable[Item], total: int | None, unit: str) -> Iterable[Item]:
    """Yield `items` while drawing a progress bar. A `total` of 0 or None means unknown."""
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # the default lock starts a multiprocessing resource tracker
    interval_s = TERMINAL_REFRESH_INTERVAL_S if sys.stderr.isatty() else LOG_REFRESH_INTERVAL_S
    progress_bar: Iterable[Item] = tqdm(
        items,
        total=total or None,
        unit=unit,
        delay=interval_s,
        mininterval=interval_s,
        maxinterval=LOG_REFRESH_INTERVAL_S,
        leave=False,
    )
    return progress_bar


def print_above_progress(message: str) -> None:
    """Print a line on standard error without corrupting the active progress bar."""
    # On a terminal, return to the first column and erase the bar; its next refresh redraws it.
    print(ERASE_LINE * sys.stderr.isatty() + message, file=sys.stderr)
